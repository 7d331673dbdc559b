"""Control flow, functions, and the ways in which a file can hold its weights."""

import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tiercel


@pytest.mark.parametrize("limit", [0.0, 3.0, 100.0])
def test_a_loop_that_grows_and_branches(models, limit):
    model = models.parse("""
        g (float[n] x, float limit) => (float[?] grown, float[?] sums) <int64 trips = {5}> {
            first = ReduceSum<keepdims = 0>(x)
            go = Less(first, limit)
            grown, sums = Loop(trips, go, x) <body = b (int64 i, bool c, float[?] v)
                    => (bool more, float[?] next, float sum) <int64 two = {2}> {
                rest = Mod(i, two)
                odd = Cast<to = 9>(rest)
                part = If(odd) <then_branch = t () => (float[?] p) { p = Abs(v) },
                                else_branch = e () => (float[?] q) { q = Mul(x, x) }>
                next = Concat<axis = 0>(v, part)
                sum = ReduceSum<keepdims = 0>(next)
                more = Less(sum, limit)
            }>
        }""")
    models.compare(model, {"x": np.float32([1, -0.5]), "limit": np.array(limit, np.float32)})


def test_a_scan_along_other_axes_and_backward(models):
    model = models.parse("""
        g (float[2] start, float[2, n] x) => (float[2] last, float[2, n] all) {
            last, all = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1],
                scan_input_directions = [1], scan_output_axes = [1], scan_output_directions = [1],
                body = b (float[2] s, float[2] v) => (float[2] next, float[2] out) {
                    next = Add(s, v)
                    out = Mul(next, v)
                }>
        }""")
    models.compare(model, {"start": models.floats(2), "x": models.floats(2, 5)})


def test_functions_pass_attributes_on_and_have_defaults(models):
    model = models.parse("""
        g (float[2] x) => (float[2] given, float[2] absent) {
            given = local.Outer<slope = 0.25>(x)
            absent = local.Outer(x)
        }
        <domain: "local", opset_import: ["local": 1]>
        Outer <slope: float = 0.5> (a) => (b) { b = local.Inner<k: float = @slope>(a) }
        <domain: "local", opset_import: ["": 21]>
        Inner <k> (a) => (b) { b = LeakyRelu<alpha: float = @k>(a) }""")
    models.expect(model, {"x": np.float32([-4, 4])}, np.float32([[-1, 4], [-2, 4]]))


def test_a_newer_ir_version_is_no_reason_to_refuse(models):
    model, feeds = models.node("Neg", [np.float32([1])])
    model.ir_version = 99
    models.expect(model, feeds, [np.float32([-1])])


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initializer(models, indices):
    model = models.parse("g (float[2, 3] x) => (float[2, 3] y) { y = Add(x, w) }")
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    model.graph.sparse_initializer.append(sparse)
    models.expect(model, {"x": np.ones((2, 3), np.float32)}, [np.float32([[1, 6, 1], [1, 1, 8]])])


def test_an_initializer_that_is_an_input_is_its_default(models):
    model = models.parse("g (float[1] x, float[1] k = {3}) => (float[1] y) { y = Mul(x, k) }")
    x = np.float32([2])
    models.expect(model, {"x": x}, [3 * x])
    models.expect(model, {"x": x, "k": np.float32([5])}, [5 * x])


@pytest.fixture
def external(models, tmp_path):
    """A model whose weights are in another file."""
    x, w = models.floats(2, 8), models.floats(8, 4)
    model, feeds = models.node("MatMul", [x, w])
    (tmp_path / "model").mkdir()
    path = tmp_path / "model/m.onnx"
    onnx.save(model, path, save_as_external_data=True, location="w.bin", size_threshold=0)
    return path, feeds, x @ w


def test_external_data(external):
    path, feeds, expected = external
    np.testing.assert_allclose(tiercel.load(path).run(feeds)["y0"], expected, atol=1e-5)


def test_external_data_that_is_cut_or_gone(external):
    weights = external[0].with_name("w.bin")
    weights.write_bytes(bytes(100))
    with pytest.raises(tiercel.Error, match=r"'x1'.*w\.bin.*expected 128 bytes.*only 100"):
        tiercel.load(external[0])
    weights.unlink()
    with pytest.raises(tiercel.Error, match=r"'x1'.*w\.bin"):
        tiercel.load(external[0])


def test_external_data_stays_in_the_models_folder(external, tmp_path):
    path = external[0]
    path.with_name("w.bin").rename(tmp_path / "w.bin")
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../w.bin"
    path.write_bytes(model.SerializeToString())
    with pytest.raises(tiercel.InvalidModelError, match=r"\.\./w\.bin"):
        tiercel.load(path)


def test_external_data_that_was_not_fetched(external):
    external[0].with_name("w.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(tiercel.InvalidModelError, match=r"w\.bin.*Git LFS pointer"):
        tiercel.load(external[0])


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def cache_model(model, cache, shared):
    """Lays the files out as Hugging Face's cache does, with those in `shared` in its store."""
    repository = cache / "models--owner--name"
    for name, digit in [("m.onnx", "a"), ("w.bin", "b")]:
        blob = repository / "blobs" / (digit * 40)
        stored = cache / "blobs" / (digit * 2) / (digit * 64) if name in shared else blob
        stored.parent.mkdir(parents=True, exist_ok=True)
        model.with_name(name).rename(stored)
        if name in shared:
            link(blob, stored)
            (cache / "blobs/.huggingface-shared-blobs").write_text("1\n")
        link(repository / "snapshots/1234/onnx" / name, blob)
    return repository / "snapshots/1234/onnx/m.onnx"


@pytest.mark.parametrize("shared", [[], ["m.onnx"], ["w.bin"], ["m.onnx", "w.bin"]])
def test_external_data_in_hugging_faces_cache(external, tmp_path, shared):
    path, feeds, expected = external
    cached = cache_model(path, tmp_path / "hub", shared)
    np.testing.assert_allclose(tiercel.load(cached).run(feeds)["y0"], expected, atol=1e-5)


@pytest.mark.parametrize(
    "fault", ["elsewhere", "not a hash", "linked shard", "no marker", "past the repository"]
)
def test_a_cache_leads_only_to_its_blobs(external, tmp_path, fault):
    cached = cache_model(external[0], tmp_path / "hub", ["w.bin"])
    data = cached.with_name("w.bin")
    stored, blob = data.resolve(), data.parent / data.readlink()
    if fault == "elsewhere":
        link(stored, stored.rename(tmp_path / stored.name))
    elif fault == "not a hash":
        link(blob.parent.resolve() / blob.name, stored.rename(stored.with_name("bb.txt")))
    elif fault == "linked shard":
        link(stored.parent, stored.parent.rename(tmp_path / "bb"))
    elif fault == "no marker":
        (tmp_path / "hub/blobs/.huggingface-shared-blobs").unlink()
    else:
        link(data, stored)
    assert data.stat().st_size == 128
    with pytest.raises(tiercel.InvalidModelError, match="inside the model's folder"):
        tiercel.load(cached)


def test_squeezing_every_unit_axis_of_a_free_shape(models):
    model = models.parse("g (float[a, 1, b] x) => (y) { s = Squeeze(x)  y = Relu(s) }")
    for shape in [(2, 1, 3), (1, 1, 3), (1, 1, 1)]:
        x = np.ones(shape, np.float32)
        models.expect(model, {"x": x}, [x.squeeze()])


def test_a_weight_that_two_branches_transpose_is_stored_once(models, tmp_path):
    model = models.parse("""g (float[2, 64] x, bool c) => (float[2, 512] y) {
        y = If(c) <
            then_branch = t () => (float[2, 512] u) { a = Transpose(w)  u = MatMul(x, a) },
            else_branch = f () => (float[2, 512] v) { b = Transpose(w)  v = MatMul(x, b)  }> }""")
    weights = models.floats(512, 64)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    for condition in (True, False):
        models.compare(model, {"x": models.floats(2, 64), "c": np.array(condition)}, atol=1e-4)
    tiercel.convert(model, tmp_path / "m.tier")
    assert (tmp_path / "m.tier").stat().st_size < 1.1 * weights.nbytes


def test_weights_that_differ_only_at_their_end_stay_apart(models):
    model = models.parse("g (float[2000] x) => (float[2000] y) { s = Mul(x, a)  y = Add(s, b) }")
    a = models.floats(2000)
    for name, weights in [("a", a), ("b", np.append(a[:-1], a[:1]))]:
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    models.compare(model, {"x": models.floats(2000)})
