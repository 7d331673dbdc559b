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
        (b"\x14\0\0\0ORTM" + bytes(64), ".ort file: use the .onnx model"),
        (b"\x1c\0\0\0TFL3" + bytes(64), "TensorFlow Lite"),
        (b"GGUF\3\0\0\0" + bytes(64), "GGUF"),
        # Their headers' lengths look like the starts of an ONNX model and of a web page.
        (b'\x08\1\0\0\0\0\0\0{"w":' + bytes(300), "safetensors"),
        (b'<\0\0\0\0\0\0\0{"w":' + bytes(64), "safetensors"),
        (b"\x89HDF\r\n\x1a\n" + bytes(64), "HDF5"),
        (b"PK\x03\x04" + bytes(64), "unpack it"),
        (b"<!DOCTYPE html>", "web page"),
        (b"", "empty"),
    ],
)
def test_a_foreign_file(tmp_path, content, found):
    (tmp_path / "m.onnx").write_bytes(content)
    message = message_of(lambda: tiercel.load(tmp_path / "m.onnx"), tiercel.InvalidModelError)
    assert "m.onnx" in message and found in message


@pytest.mark.parametrize(("start", "found"), [(b"GGUF", "GGUF"), (b"\x08\x0a", "external data")])
def test_a_file_too_large_for_onnx(tmp_path, start, found):
    with (tmp_path / "m.onnx").open("wb") as file:
        file.write(start)
        file.truncate(3 << 30)
    assert found in message_of(lambda: tiercel.load(tmp_path / "m.onnx"), tiercel.InvalidModelError)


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


# The Squeeze needs one row, and only folding the Cast shows that the Slice gives two.
CLASHING = """two = Constant<value = float[1] {2}>()
    zero = Constant<value = int64[1] {0}>()
    end = Cast<to = 7>(two)
    [cut] rows = Slice(x, zero, end)
    row = Squeeze(rows, zero)"""


def test_sizes_that_only_folding_shows_to_clash(models):
    model = models.parse(f"g (float[4, 3] x) => (float[] row) {{ {CLASHING} }}")
    message = message_of(lambda: models.load(model), tiercel.InvalidModelError)
    assert "'cut'" in message and "shape [1, 3]" in message and "found [2, 3]" in message


def test_such_a_clash_in_a_branch_fails_only_a_run_that_takes_it(models):
    model = models.load(
        models.parse(f"""g (float[4, 3] x, bool taken) => (float[] y) {{
            y = If(taken) <then_branch = a () => (float[] row) {{ {CLASHING} }},
                else_branch = b () => (float[] sums) {{
                    axes = Constant<value = int64[1] {{0}}>()
                    sums = ReduceSum<keepdims = 0>(x, axes) }}> }}""")
    )
    x = np.ones((4, 3), np.float32)
    np.testing.assert_array_equal(model.run({"x": x, "taken": False})["y"], [4, 4, 4])
    assert "[2, 3]" in message_of(lambda: model.run({"x": x, "taken": True}))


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


ROWS = np.ones((2, 4), np.float32)
# Each takes its indices as input `at`, and here they are all in range.
OTHER_INDEXING = [
    ("RoiAlign", [X, np.float32([[0, 0, 2, 2]]), np.array([0])], 2, {}),
    ("MaxUnpool", [X[:, :1, :1, :1], np.array([[[[0]]]])], 1, {"kernel_shape": [2, 2]}),
    ("NegativeLogLikelihoodLoss", [ROWS, np.array([0, 1])], 1, {}),
    ("SoftmaxCrossEntropyLoss", [ROWS, np.array([0, 1])], 1, {}),
    ("TensorScatter", [X, X[:, :, :1], np.array([0])], 2, {"opset": 24}),
    ("RotaryEmbedding", [X[:, :, :1], ROWS[:, :2], ROWS[:, :2], np.array([[0]])], 3, {"opset": 23}),
    ("ai.onnx.ml.ArrayFeatureExtractor", [ROWS, np.array([0])], 1, {}),
]


@pytest.mark.parametrize(("op", "inputs", "at", "attributes"), OTHER_INDEXING)
def test_an_index_out_of_range_in_a_larger_operator(models, op, inputs, at, attributes):
    source, feeds = models.node(op, inputs, fed=len(inputs), **attributes)
    model = models.load(source)
    message = message_of(lambda: model.run({**feeds, f"x{at}": feeds[f"x{at}"] + 1000}))
    assert "subject" in message and "index 1000 is out of range" in message
    assert np.isfinite(model.run(feeds)["y0"]).all()


def test_an_index_out_of_range_in_a_branch_that_is_not_always_taken(models):
    source = models.parse("""
        g (float[2] x, bool c) => (float y) { [choice] y = If(c) <
            then_branch = t () => (float a) <int64 i = {7}> { [far] a = Gather(x, i) },
            else_branch = e () => (float b) <int64 j = {1}> { b = Gather(x, j) }> }""")
    model, x = models.load(source), np.float32([3, 4])
    message = message_of(lambda: model.run({"x": x, "c": np.array(True)}))
    assert "'far'" in message and "index 7 is out of range" in message
    assert model.run({"x": x, "c": np.array(False)})["y"] == 4


def test_a_fault_inside_a_loop_names_both_nodes(models):
    source = models.parse("""
        g (float[2] x, int64 n) => (float[2] y) { [outer] y = Loop(n, , x) <
            body = b (int64 i, bool c, float[2] u) => (bool d, float[2] v) {
                d = Identity(c)
                [inner] v = Softmax<axis = 3>(u) }> }""")
    message = message_of(lambda: models.load(source), tiercel.InvalidModelError)
    for word in ["'outer' (Loop, opset 21)", "'inner' (Softmax, opset 21)", "found 3"]:
        assert word in message


def test_a_node_without_a_name_is_known_by_its_output(models):
    source = models.parse("g (float[2] x) => (float[2] odds) { odds = Softmax<axis = 3>(x) }", 13)
    message = message_of(lambda: models.load(source), tiercel.InvalidModelError)
    assert "'odds'" in message and "(Softmax, opset 13)" in message


@pytest.mark.parametrize(
    ("op", "inputs", "words"),
    [
        ("com.microsoft.BeamSearch", [X], ["(com.microsoft.BeamSearch, opset 1)", "the decoder"]),
        ("com.microsoft.nchwc.ReorderInput", [X], ["use the original model"]),
        ("ImageDecoder", [np.zeros(9, np.uint8)], ["(ImageDecoder, opset 21)"]),
    ],
)
def test_a_valid_node_that_is_not_supported(models, op, inputs, words):
    source = models.node(op, inputs)[0]
    message = message_of(lambda: models.load(source), tiercel.UnsupportedError)
    for word in ["node 'subject'", "unsupported operator", *words]:
        assert word in message
