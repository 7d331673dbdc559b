"""`run` on NumPy's files."""

import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import numpy_helper

A = np.float32([[1, 2, 3], [4, 5, 6]])
B = np.float32([[10, 30, 20], [0, 0, 0]])


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
)
def test_every_type_in_every_order(cli, identity, dtype):
    array = (np.arange(24).reshape(2, 3, 4) % 23).astype(dtype)
    model = identity([2, 3, 4], dtype)
    for saved in (array, np.asfortranarray(array.astype(array.dtype.newbyteorder(">")))):
        np.save("x.npy", saved)
        assert_array_equal(cli.output(model, "x.npy"), array, strict=True)


@pytest.mark.parametrize("shape", [(), (5,), (0, 3)])
def test_scalars_vectors_and_empty_arrays(cli, identity, shape):
    array = np.full(shape, 7, np.float32)
    np.save("x.npy", array)
    assert_array_equal(cli.output(identity(shape), "x.npy"), array, strict=True)


@pytest.mark.parametrize("version", [(2, 0), (3, 0)])
def test_later_npy_versions(cli, identity, version):
    with Path("x.npy").open("wb") as file:
        np.lib.format.write_array(file, A, version)
    assert_array_equal(cli.output(identity([2, 3]), "x.npy"), A)


@pytest.mark.parametrize(
    "arguments",
    [
        ["both.npz"],
        ["b=second.npy", "a=unnamed.npz"],
        ["b.npy", "split=test/a.npy"],
        ["a=both.npz", "b=second.npy"],
    ],
)
def test_files_find_their_inputs(cli, arithmetic, arguments):
    Path("split=test").mkdir()
    np.savez_compressed("both.npz", b=B, labels=np.array(["cat", "dog"]), a=A)
    np.savez("unnamed.npz", A)
    for path, array in {"second.npy": B, "b.npy": B, "split=test/a.npy": A}.items():
        np.save(path, array)
    cli("run", arithmetic, *arguments, "-o", "split=test/all.npz", "-o", "sum=sum.npy")
    with np.load("split=test/all.npz") as saved:
        assert list(saved) == ["sum", ".._difference"]
        assert_array_equal(saved[".._difference"], A - B)
    assert_array_equal(np.load("sum.npy"), A + B)


def test_several_files_make_several_runs(cli, arithmetic):
    np.save("a.npy", A)
    np.save("b.npy", B)
    cli("run", arithmetic, "-o", "sum=sum.npy", "a=a.npy", "a=b.npy", "b=b.npy")
    assert_array_equal(np.load("sum.npy"), np.stack([A + B, B + B]))


def test_prints_values_unless_asked_for_classes(cli, identity):
    np.save("x.npy", A)
    assert "y: float32 2x3 [1 2 3 4 5 6]" in cli("run", identity([2, 3]), "x.npy")


@pytest.mark.parametrize("softmax", [False, True])
def test_ranks_logits_and_probabilities_alike(cli, identity, softmax):
    probabilities = np.float32([[0.1, 0.7, 0.2], [0.5, 0.2, 0.3]])
    np.save("x.npy", np.log(probabilities) + 3 if softmax else probabilities)
    Path("labels.txt").write_text("ant\nbee\ncat\n")
    report = cli.json("run", identity([2, 3]), "x.npy", "--labels", "labels.txt", "--top", 2)
    output = report["runs"][0]["outputs"][0]
    assert output["softmax_applied"] == softmax
    assert [[(c["label"], round(c["probability"], 4)) for c in row] for row in output["top"]] == [
        [("bee", 0.7), ("cat", 0.2)],
        [("ant", 0.5), ("cat", 0.3)],
    ]


@pytest.mark.parametrize(
    ("arguments", "exit_code", "words"),
    [
        (["a=gone.npy", "b.npy"], 1, ["gone.npy", "No such file"]),
        (["a=cut.npy", "b.npy"], 1, ["cut.npy", "24 bytes", "found 20"]),
        (["a=labels.txt", "b.npy"], 1, ["labels.txt", "expected a .npy"]),
        (["a=webp.jpg", "b.npy"], 1, ["webp.jpg", "a WebP image: convert it"]),
        (["a=pointer.npy", "b.npy"], 1, ["pointer.npy", "Git LFS pointer"]),
        (["words.npz"], 1, ["words.npz", "entry 'a'", "expected an array of numbers"]),
        (["a=objects.npy", "b.npy"], 1, ["objects.npy", "pickled"]),
        (["a=double.npy", "b.npy"], 1, ["double.npy", "'a'", "float32", "float64"]),
        (["a=wide.npy", "b.npy"], 1, ["wide.npy", "'a'", "3", "6"]),
        (["other.npz"], 1, ["other.npz", "'a', 'b'", "'arr_0'"]),
        (["a.npy", "b.npy", "--labels", "labels.txt"], 1, ["labels.txt", "2 labels", "2x3"]),
        (["a.npy", "b.npy", "-o", "gone/out.npz"], 1, ["gone/out.npz", "no such folder"]),
        (["c=a.npy", "b.npy"], 2, ["'a', 'b'", "found 'c'"]),
        (["wide.npy"], 2, ["wide.npy", "'a', 'b'"]),
        (["a.npy"], 2, ["input 'b' (float32 batch x 3)"]),
        (["a.npy", "b.npy", "--mean", "0.5"], 2, ["no input is a PNG"]),
        (["a.npy", "b.npy", "-o", "out.npy"], 2, ["one output", "'sum'"]),
        (["a.npy", "b.npy", "-o", "sun=out.npy"], 2, ["'sum'", "found 'sun'"]),
        (["a.npy", "b.npy", "-o", "sum=./a.npy"], 2, ["overwrite a.npy"]),
    ],
)
def test_bad_input_is_named_and_loses_nothing(cli, arithmetic, arguments, exit_code, words):
    arrays = {"a": A, "b": B, "double": np.float64(A), "wide": A.reshape(1, 6), "objects": [None]}
    for name, array in arrays.items():
        np.save(name, array)
    np.savez("other.npz", A, B)
    np.savez("words.npz", a=np.array(["cat"]), b=B)
    Path("webp.jpg").write_bytes(b"RIFF\x24\0\0\0WEBPVP8 " + bytes(28))
    Path("pointer.npy").write_text("version https://git-lfs.github.com/spec/v1\n")
    Path("cut.npy").write_bytes(Path("a.npy").read_bytes()[:-4])
    Path("labels.txt").write_text("ant\nbee\n")
    np.savez("kept.npz", earlier=A)
    kept = Path("kept.npz").read_bytes()
    before = sorted(os.listdir())
    message = cli("run", arithmetic, *arguments, "-o", "kept.npz", exit_code=exit_code)
    assert [word for word in words if word not in message] == [], message
    assert sorted(os.listdir()) == before
    assert Path("kept.npz").read_bytes() == kept


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["x.npy"], 6),
        (["both.npz"], 15),
        (["x.npy", "scale.npy"], 15),
        (["x.npy", "scale=x.npy"], 9),
    ],
)
def test_an_array_named_like_an_input_overrides_its_default(cli, network, arguments, expected):
    network.add("Mul", "y", network.input("x", [1]), network.input("scale", [1]))
    network.weights.append(numpy_helper.from_array(np.float32([2]), "scale"))
    arrays = {"x": np.float32([3]), "scale": np.float32([5])}
    np.savez("both.npz", **arrays)
    for name, array in arrays.items():
        np.save(name, array)
    assert cli.output(network.save("m.onnx", "y"), *arguments) == [expected]
