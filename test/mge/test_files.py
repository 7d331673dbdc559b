"""Which sizes are left open, and files that are foreign, cut or altered."""

import contextlib
import pickle
import random

import numpy as np
import pytest

import tiercel


@pytest.mark.parametrize(
    ("network", "shape"),
    [
        ("resnet", ("batch", 3, "height", "width")),
        ("transformer", ("batch", "dim1", 8)),
        ("group_local", ("batch", 3, 8, 8)),
    ],
)
def test_sizes_are_open_where_the_graph_allows(recorded, network, shape):
    (x,) = tiercel.load(recorded(network).file("v2")).inputs
    assert tuple(x.shape) == shape


def test_sizes_past_the_first_128_stay_as_traced(recorded):
    sizes = [x.shape[0] for x in tiercel.load(recorded("many_inputs").file("v1")).inputs]
    assert all(isinstance(size, str) for size in sizes[:128])
    assert sizes[128:] == [2, 2]


def test_a_converted_file_gives_the_same_results(recorded, tmp_path):
    fixture = recorded("group_local")
    (tmp_path / "net.bin").write_bytes(fixture.file("v1"))
    tiercel.convert(tmp_path / "net.bin", tmp_path / "net.tier")
    found = tiercel.load(tmp_path / "net.tier").run(fixture.values("input", 1))
    np.testing.assert_allclose(found["y"], fixture.values("output", 1)["y"], atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("checkpoint", "a Python pickle.*jit.trace"),
        ("encrypted", "a package encrypted with 'AES_default'.*decrypt"),
        ("training_v1", r"a training graph, with ConvolutionBackwardFilter.*eval\(\)"),
        ("training_v2", r"a training graph, with ConvolutionBackwardFilter.*eval\(\)"),
        ("plugin", "ExternCOprRunner, a plug-in operator.*use the model from before"),
        ("unsupported", "expected a supported operator, found MatrixInverse"),
        ("unknown", "found the id 0000000000000abc"),
    ],
)
def test_refusals_name_the_cause(recorded, kind, message):
    with pytest.raises(tiercel.Error, match=message):
        tiercel.load(recorded("refused").file(kind))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"mgb0001\0" + bytes(64), "Megvii's closed in-house format.*dump it"),
        (b'{"conv.weight": [0.5]}', "JavaScript port.*dump"),
        (pickle.dumps({"conv.weight": [0.5]}, 4), "a Python pickle"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (bytes(range(16, 80)), "no known signature.*encrypted"),
        (b"", "an empty file"),
    ],
)
def test_other_files_named_mge_are_explained(tmp_path, contents, message):
    (tmp_path / "model.mge").write_bytes(contents)
    with pytest.raises(tiercel.Error, match=f"model.mge: .*{message}"):
        tiercel.load(tmp_path / "model.mge")


def test_a_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    with pytest.raises(tiercel.Error, match="a Python pickle"):
        tiercel.load(pickle.dumps({"megengine": Trap()}))
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("kind", ["tests_v1", "tests_v2", "package_v1", "model_version_1"])
def test_a_cut_file_is_an_error(recorded, kind):
    file = recorded("wrappers").file(kind)
    # Up to three bytes at the end of a package are padding.
    for size in range(0, len(file) - 3, 7):
        with pytest.raises(tiercel.Error):
            tiercel.load(file[:size])


@pytest.mark.parametrize(
    ("network", "kind"),
    [
        ("wrappers", "tests_v1"),
        ("wrappers", "package_v2"),
        ("convolutions", "v1_raw"),
        ("local_convolutions", "v1"),
        ("rare_operators", "v1"),
        ("rows", "v1_raw"),
        ("shapes", "v1_raw"),
        ("images", "v1"),
        ("int8_layouts", "nchw4"),
    ],
)
def test_an_altered_file_loads_or_is_refused(recorded, network, kind):
    file = recorded(network).file(kind)
    draw, refused = random.Random(1), 0
    for _ in range(60):
        altered = bytearray(file)
        for _ in range(2):
            altered[draw.randrange(len(file))] = draw.choice([0, 1, 2, 7, 127, 128, 255])
        refused += 1
        with contextlib.suppress(tiercel.InvalidModelError, tiercel.UnsupportedError):
            tiercel.load(altered, threads=1)
            refused -= 1
    assert 0 < refused < 60


def test_a_large_file_converts_as_its_bytes_do(recorded, tmp_path):
    """From 2 MiB on, the converter works on a copy of its own."""
    fixture = recorded("resnet")
    content = fixture.file(fixture.keys("file/")[0])
    (tmp_path / "m.mge").write_bytes(content + bytes(2 << 20))
    inputs = fixture.values("input")
    found = tiercel.load(tmp_path / "m.mge", threads=1).run(inputs)
    np.testing.assert_equal(found, tiercel.load(content, threads=1).run(inputs))
