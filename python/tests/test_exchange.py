"""Models and arrays that come from other libraries, or go to other processes."""

import copy
import multiprocessing
import pickle
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import tiercel


@pytest.fixture
def proto(onnx_bytes):
    model = onnx.load_from_string(onnx_bytes("g (float[1] x) => (float[999] y) { y = Add(x, w) }"))
    weights = np.arange(999, dtype=np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    return model


def test_a_proto_is_converted_and_left_as_it_was(proto, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    before = proto.SerializeToString()
    tiercel.convert(proto, tmp_path / "m.tier")
    for source in (proto, tmp_path / "m.tier"):
        model = pickle.loads(pickle.dumps(tiercel.load(source)))
        np.testing.assert_array_equal(model.run({"x": [1]})["y"], np.arange(1, 1000))
    assert proto.SerializeToString() == before
    assert [path.name for path in tmp_path.iterdir()] == ["m.tier"]


def test_a_protos_faults_are_named(proto, tmp_path):
    with pytest.raises(tiercel.InvalidArgumentError, match=r"expected a torch\.nn\.Module"):
        tiercel.load(proto, example_inputs=(1,))
    proto.graph.node[0].op_type = "Unheard"
    with pytest.raises(tiercel.UnsupportedError, match=r"^the ModelProto: .*Unheard"):
        tiercel.load(proto)
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True)
    with pytest.raises(tiercel.InvalidModelError, match="'w' is in another file"):
        tiercel.load(proto)


@pytest.mark.parametrize("options", [{}, {"copy_file": True}, {"map_file": True}])
def test_a_pickled_model_keeps_its_options(affine, onnx_path, tier_path, options):
    sources = [onnx_path, tier_path]
    if "copy_file" not in options:
        sources += [path.read_bytes() for path in sources]
    for source in sources:
        model = tiercel.load(source, host_memory_limit=1 << 20, **options)
        assert copy.deepcopy(model) is model
        again = pickle.loads(pickle.dumps(model))
        affine.check(again.run(affine.inputs()), affine.inputs())
        with pytest.raises(tiercel.OutOfMemoryError):
            again.run(affine.inputs(1 << 18))


def test_a_model_runs_in_a_new_process_without_its_file(affine, onnx_path):
    model = tiercel.load(onnx_path)
    onnx_path.unlink()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        affine.check(pool.apply(model.run, (affine.inputs(),)), affine.inputs())


def test_a_file_that_changed_is_never_taken_for_the_model(proto, tier_path):
    model = tiercel.load(tier_path)
    by_value, by_name = pickle.dumps(model), pickle.dumps(tiercel.load(tier_path, map_file=True))
    tiercel.convert(proto, tier_path)
    assert pickle.loads(by_value).outputs == model.outputs
    with pytest.raises(tiercel.FileError, match="changed"):
        pickle.loads(by_name)
    with pytest.raises(tiercel.FileError, match="changed"):
        pickle.dumps(model)


def test_changed_external_data_is_never_taken_for_the_model(onnx_bytes, tmp_path):
    proto = onnx.load_from_string(onnx_bytes("g () => (float[999] y) { y = Neg(w) }"))
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(999, np.float32), "w"))
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, location="data")
    model = tiercel.load(tmp_path / "m.onnx", copy_file=True)
    assert pickle.loads(pickle.dumps(model)).run({})["y"].sum() == -999
    (tmp_path / "data").write_bytes(bytes(4 * 999))
    with pytest.raises(tiercel.FileError, match="changed"):
        pickle.dumps(model)


def producer(array, export):
    return SimpleNamespace(__dlpack__=export, __dlpack_device__=array.__dlpack_device__)


def test_producers_of_either_version_of_dlpack(model, affine):
    inputs = affine.inputs()
    x, bias = inputs.values()
    x.flags.writeable = False  # NumPy shares such an array only in a versioned capsule.
    given = {"x": producer(x, x.__dlpack__), "bias": producer(bias, lambda: bias.__dlpack__())}
    affine.check(model.run(given), inputs)


def test_results_are_not_written_to_what_is_read_only_or_a_copy(model, affine):
    y = np.zeros((4, 2), np.float32)
    copied = producer(y, lambda **options: y.__dlpack__(copy=True, **options))
    with pytest.raises(tiercel.InvalidArgumentError, match=r"'y'.*a copy"):
        model.run(affine.inputs(), out={"y": copied})
    y.flags.writeable = False
    with pytest.raises(tiercel.InvalidArgumentError, match=r"'y'.*read-only"):
        model.run(affine.inputs(), out={"y": producer(y, y.__dlpack__)})
    assert not y.any()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"mask": object()}, "mask"),
        ({"data": (64, True)}, "read-only"),
        ({"strides": (9, 4)}, "whole elements"),
        ({"typestr": ">f4"}, "real numbers"),
    ],
)
def test_a_cuda_interface_that_cannot_be_honoured(model, affine, change, words):
    interface = {"version": 3, "shape": (4, 2), "typestr": "<f4", "data": (64, False), **change}
    with pytest.raises(tiercel.InvalidArgumentError, match=words):
        model.run(affine.inputs(), out={"y": SimpleNamespace(__cuda_array_interface__=interface)})


def test_names_in_messages_are_escaped_as_on_the_terminal(proto, model):
    name, shown = "a\x1b[2J\r\x9b\u202e字\nb", r"a\x1b[2J\x0d\xc2\x9b\xe2\x80\xae字" + "\n  b"
    proto.graph.node[0].name, proto.graph.node[0].op_type = name, "Unheard"
    for fail in (lambda: tiercel.load(proto), lambda: model.run({name: 1j})):
        with pytest.raises(tiercel.Error) as caught:
            fail()
        assert shown in str(caught.value)
        assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
