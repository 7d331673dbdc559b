"""A refusal names the file, node or input, what was expected and what was found."""

import numpy as np
import pytest

import tiercel

X = np.ones((1, 2, 4, 4), np.float32)
W = np.ones((3, 2, 1, 1), np.float32)


def message_of(action, kind=tiercel.Error):
    with pytest.raises(kind) as caught:
        action()
    return str(caught.value)


def test_a_missing_file(tmp_path):
    assert "gone.onnx" in message_of(lambda: tiercel.load(tmp_path / "gone.onnx"), OSError)


@pytest.mark.parametrize(
    ("content", "found"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"PK\x03\x04" + bytes(64), "PyTorch checkpoint"),
        (b"<!DOCTYPE html>", "web page"),
        (b"", "empty"),
    ],
)
def test_a_foreign_file(tmp_path, content, found):
    (tmp_path / "m.onnx").write_bytes(content)
    message = message_of(lambda: tiercel.load(tmp_path / "m.onnx"), tiercel.InvalidModelError)
    assert "m.onnx" in message and found in message


def test_a_file_cut_anywhere(models):
    model = models.node("Conv", [X, W])[0]
    del model.opset_import[1:]
    whole = model.SerializeToString()
    for size in range(1, len(whole)):
        with pytest.raises(tiercel.InvalidModelError, match="cut short"):
            tiercel.load(whole[:size])


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "words"),
    [
        ("Frobnicate", [X], {}, ["unsupported operator"]),
        ("Conv", [X, W, np.ones(5, np.float32)], {}, ["bias of shape [3]", "'x2'", "[5]"]),
        ("Conv", [X, W[:, :1]], {}, ["weights of shape [?, 2, ?, ?]", "[3, 1, 1, 1]"]),
        ("Conv", [X, W], {"strides": [1, 0]}, ["strides", "found 0"]),
        ("Conv", [X, W], {"group": 1.5}, ["'group' to be an integer", "a float"]),
        ("Conv", [X], {}, ["input 1", "missing"]),
        ("Relu", [X], {"leak": 1}, ["attribute 'leak'"]),
        ("Add", [X, X.astype(np.int32)], {}, ["float32", "int32"]),
        ("Add", [X, np.ones(3, np.float32)], {}, ["broadcast", "[3]"]),
        ("Softmax", [X], {"axis": 4}, ["axis", "found 4"]),
        ("Resize", [X], {}, ["scales or sizes", "neither"]),
        ("Resize", [X, None, np.float32([1, 1, 2, 2])], {"mode": "sinc"}, ["cubic", "'sinc'"]),
        ("TopK", [X, [9]], {}, ["cannot take [9]"]),
    ],
)
def test_a_bad_node(models, op, inputs, attributes, words):
    message = message_of(lambda: models.load(models.node(op, inputs, **attributes)[0]))
    for word in [f"node 'subject' ({op}, opset 21)", *words]:
        assert word in message


def test_a_weight_with_too_few_bytes(models):
    model = models.node("Conv", [X, W])[0]
    model.graph.initializer[0].raw_data = bytes(20)
    message = message_of(lambda: models.load(model), tiercel.InvalidModelError)
    assert "'x1'" in message and "expected 24 bytes" in message and "found 20" in message


def test_a_fault_inside_a_function_names_both_nodes(models):
    model = models.parse("""
        g (float[2] x) => (float[2] y) { [outer] y = local.F(x) }
        <domain: "local", opset_import: ["": 21]>
        F (a) => (b) { [inner] b = Add(a, nowhere) }""")
    message = message_of(lambda: models.load(model), tiercel.InvalidModelError)
    assert "'outer'" in message and "'inner'" in message and "'nowhere'" in message


def test_a_function_that_calls_itself(models):
    model = models.parse("""
        g (float[2] x) => (float[2] y) { y = local.F(x) }
        <domain: "local", opset_import: ["local": 1]>
        F (a) => (b) { b = local.F(a) }""")
    assert "calls itself" in message_of(lambda: models.load(model))


@pytest.mark.parametrize(
    ("feeds", "words"),
    [
        ({"image": X}, ["'image'", "x0"]),
        ({}, ["x0"]),
        ({"x0": X.astype(np.int64)}, ["x0", "float32", "int64"]),
        ({"x0": X[:, :1]}, ["x0", "2, 4, 4]", "[1, 1, 4, 4]"]),
    ],
)
def test_the_model_works_after_a_bad_input(models, feeds, words):
    model = models.load(models.node("Conv", [X, W])[0])
    message = message_of(lambda: model.run(feeds), tiercel.InvalidArgumentError)
    for word in words:
        assert word in message
    assert (model.run({"x0": X})["y0"] == 2).all()


@pytest.mark.parametrize("index", [4, -5, 2**40])
@pytest.mark.parametrize(
    "op", ["Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"]
)
def test_an_index_out_of_range(models, op, index):
    inputs = [np.arange(4, dtype=np.float32), np.array([[1]] if op.endswith("ND") else [1])]
    updates = [np.float32([7])] if op.startswith("Scatter") else []
    source, feeds = models.node(op, inputs + updates, fed=2)
    model = models.load(source)
    message = message_of(lambda: model.run({**feeds, "x1": feeds["x1"] * index}))
    assert "subject" in message and f"index {index} is out of range" in message
    assert model.run(feeds)["y0"].tolist() == ([0, 7, 2, 3] if updates else [1])
