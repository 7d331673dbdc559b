import gc
import json
import queue
import random
import subprocess
import sys
import threading
import time

import numpy as np
import onnx
import onnxruntime as real
import pytest

import tiercel
import tiercel.onnxruntime as ours
from tiercel.onnxruntime._metadata import read_header

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
HEADER = ("producer_name", "graph_name", "domain", "description", "graph_description", "version")

both = pytest.mark.parametrize("ort", [ours, real], ids=["ours", "real"])


def ordinary_script(ort, source, feed):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [(CPU, {"arena_extend_strategy": "kSameAsRequested"})]
    session = ort.InferenceSession(source, sess_options=options, providers=providers)
    return {
        "values": [(v.name, v.type, v.shape) for v in session.get_inputs() + session.get_outputs()],
        "metadata": session.get_modelmeta().custom_metadata_map,
        "header": [getattr(session.get_modelmeta(), name) for name in HEADER],
        "providers": session.get_providers(),
        "all": session.run(None, feed),
        "none named": session.run([], feed, ort.RunOptions()),
        "reversed": session.run([v.name for v in session.get_outputs()][::-1], feed),
    }


def check_against_onnx_runtime(source, feed):
    np.testing.assert_equal(
        ordinary_script(ours, source, feed), ordinary_script(real, source, feed)
    )


def test_a_script_sees_what_onnx_runtime_shows_it(affine, onnx_path):
    model = onnx.load(onnx_path)
    onnx.helper.set_model_props(model, {"alphabet": "a\nß\n字"})
    model.producer_name, model.domain, model.model_version = "maker", "org.example", 300
    model.doc_string, model.graph.doc_string = "字" * 200, "a graph"
    onnx.save(model, onnx_path)
    for source in (onnx_path, str(onnx_path), onnx_path.read_bytes()):
        check_against_onnx_runtime(source, affine.inputs())


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("double[2]", np.array([1.5, 2])),
        ("float16[n]", np.ones(3, np.float16)),
        ("bool", np.array(True)),
        ("int64[1, n]", [[1, 2, 3]]),
        ("string[n]", np.array(["a", "字"])),
        ("seq(float[n])", [np.ones(2, np.float32), np.ones(1, np.float32)]),
    ],
)
def test_types_have_onnx_runtimes_names(onnx_bytes, kind, value):
    source = onnx_bytes(f"g ({kind} x) => ({kind} y) {{ y = Identity(x) }}")
    check_against_onnx_runtime(source, {"x": value})


def test_an_input_with_a_default_is_listed_apart(onnx_bytes):
    source = onnx_bytes("g (float[1] x, float[1] b = {2}) => (float[1] y) { y = Add(x, b) }")
    check_against_onnx_runtime(source, {"x": [1.0]})
    assert [v.name for v in ours.InferenceSession(source).get_overridable_initializers()] == ["b"]


def test_the_cpu_replaces_a_gpu_only_on_request_and_with_a_warning(affine):
    absent = (CUDA, {"device_id": 99})
    with pytest.warns(UserWarning, match="cuda:99"):
        assert tiercel.InferenceSession(affine.source, providers=[absent, CPU]).get_providers() == [
            CPU
        ]
    with pytest.raises(tiercel.DeviceError):
        tiercel.InferenceSession(affine.source, providers=[absent])
    with pytest.raises(tiercel.UnsupportedError), pytest.warns(UserWarning, match="CoreML"):
        tiercel.InferenceSession(affine.source, providers=["CoreMLExecutionProvider"])


def test_damaged_headers_are_read_as_protobuf_reads_them(affine):
    model = onnx.load_from_string(affine.source)
    model.producer_name, model.model_version, model.graph.doc_string = "maker", -3, "a graph"
    whole, draws, compared = model.SerializeToString(), random.Random(0), 0
    for _ in range(5000):
        data = bytearray(whole[: draws.choice([len(whole), draws.randrange(1, len(whole))])])
        for _ in range(draws.randrange(3)):
            data[draws.randrange(len(data))] = draws.randrange(256)
        header = read_header(bytes(data))
        try:
            model = onnx.load_from_string(bytes(data))
        except Exception:
            continue
        if header and isinstance(model.graph.name, str):
            compared += 1
            assert header.get("version", 0) == model.model_version
            assert header.get("graph_name", "") == model.graph.name
    assert compared > 1000


@pytest.mark.parametrize("hidden", [False, True], ids=["beside the original", "alone"])
def test_installing_redirects_other_libraries(hidden):
    script = f"""if True:
        import importlib.metadata, importlib.util, sys, numpy, tiercel.onnxruntime
        if {hidden}:
            sys.path.remove({real.__path__[0].removesuffix("/onnxruntime")!r})
        tiercel.onnxruntime.install()
        tiercel.onnxruntime.install()
        import onnxruntime.capi.onnxruntime_pybind11_state as state
        from onnxruntime import InferenceSession
        from onnxruntime.capi._pybind_state import Fail
        from onnxruntime.capi.onnxruntime_inference_collection import OrtValue
        assert InferenceSession is tiercel.InferenceSession
        assert Fail is state.Fail and issubclass(Fail, tiercel.Error)
        assert importlib.util.find_spec("onnxruntime") and importlib.metadata.version("onnxruntime")
        if {hidden}:
            from onnxruntime.transformers.io_binding_helper import TypeHelper
            assert TypeHelper.ort_type_to_numpy_type("tensor(float)") is numpy.float32
        else:
            from onnxruntime.quantization import quantize_dynamic"""
    subprocess.run([sys.executable, "-c", script], check=True)


@both
def test_failures_have_onnx_runtimes_classes(ort, affine, onnx_bytes, tmp_path):
    errors = ort.capi.onnxruntime_pybind11_state
    with pytest.raises(errors.NoSuchFile):
        ort.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(errors.InvalidProtobuf):
        ort.InferenceSession(b"not a model")
    with pytest.raises((errors.InvalidGraph, errors.Fail)):
        ort.InferenceSession(onnx_bytes("g (float[1] x) => (float[1] y) { y = Unheard(x) }"))
    with pytest.raises(TypeError):
        ort.InferenceSession(7)
    session = ort.InferenceSession(affine.source)
    with pytest.raises(errors.InvalidArgument):
        session.run(None, {**affine.inputs(), "bias": np.ones(2)})
    with pytest.raises(errors.InvalidArgument):
        session.run(["absent"], affine.inputs())
    with pytest.raises(ValueError, match="bias"):
        session.run(None, {"x": affine.inputs()["x"]})


@both
def test_values_share_and_describe_an_array(ort, affine):
    inputs = affine.inputs()
    x = ort.OrtValue.ortvalue_from_numpy(inputs["x"])
    assert (x.shape(), x.data_type(), x.element_type()) == ([4, 3], "tensor(float)", 1)
    assert (x.device_name(), x.tensor_size_in_bytes(), x.is_tensor()) == ("cpu", 48, True)
    assert x.data_ptr() == inputs["x"].ctypes.data == ort.OrtValue.from_dlpack(x).data_ptr()
    x.update_inplace(affine.inputs(seed=1)["x"])
    np.testing.assert_array_equal(inputs["x"], affine.inputs(seed=1)["x"])
    values = {"x": x, "bias": ort.OrtValue.ortvalue_from_numpy(inputs["bias"])}
    session = ort.InferenceSession(affine.source)
    y, relu = session.run_with_ort_values(None, values)
    affine.check({"y": y.numpy(), "relu": np.asarray(relu)}, inputs)
    affine.check(dict(zip(["y", "relu"], session.run(None, values), strict=True)), inputs)


@both
def test_a_binding_reads_and_fills_the_callers_memory(ort, affine):
    session, inputs = ort.InferenceSession(affine.source), affine.inputs()
    y = np.zeros((4, 2), np.float32)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, (4, 3), inputs["x"].ctypes.data)
    binding.bind_cpu_input("bias", inputs["bias"])
    binding.bind_output("relu")
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    for seed in range(2):
        inputs["x"][:] = affine.inputs(seed=seed)["x"]
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        affine.check({"y": y, "relu": binding.copy_outputs_to_cpu()[0]}, inputs)
    assert binding.get_outputs()[1].data_ptr() == y.ctypes.data
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_shape_and_type([3, 2], np.float32))
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)
    with pytest.raises(RuntimeError, match="absent"):
        binding.bind_cpu_input("absent", y)


@both
def test_one_value_may_be_bound_as_input_and_output(ort, onnx_bytes):
    session = ort.InferenceSession(onnx_bytes("g (float[2] x) => (float[2] y) { y = Add(x, x) }"))
    state, binding = ort.OrtValue.ortvalue_from_numpy(np.float32([1, 2])), session.io_binding()
    binding.bind_ortvalue_input("x", state)
    binding.bind_ortvalue_output("y", state)
    for _ in range(3):
        session.run_with_iobinding(binding)
    assert state.numpy().tolist() == [8, 16]


@both
def test_a_background_run_reports_to_its_callback(ort, affine):
    options, calls = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(affine.source, options)

    def callback(outputs, data, error):
        calls.put((outputs, data, error, threading.get_ident()))

    inputs = affine.inputs()
    session.run_async(None, inputs, callback, "mine")
    (y, relu), data, error, thread = calls.get(timeout=60)
    affine.check({"y": y, "relu": relu}, inputs)
    assert (data, error) == ("mine", "") and thread != threading.get_ident()
    wrong = {**inputs, "bias": np.ones(5, np.float32)}
    session.run_async(["y"], wrong, callback, None)
    outputs, _, error, _ = calls.get(timeout=60)
    assert not outputs and "bias" in error


@both
def test_terminate_ends_only_the_runs_with_those_options(ort, onnx_bytes):
    session = ort.InferenceSession(
        onnx_bytes("""g (int64 n, float x) => (float y) {
            y = Loop(n, , x) <body = b (int64 i, bool go, float a) => (bool on, float c) {
                on = Identity(go)
                c = Neg(a)
            }>
        }""")
    )
    endless, short = ({"n": np.array(n), "x": np.array(1, np.float32)} for n in (2**60, 3))
    options = ort.RunOptions()

    def terminate():
        time.sleep(0.1)
        options.terminate = True

    threading.Thread(target=terminate).start()
    for inputs in (endless, short):
        with pytest.raises(ort.capi.onnxruntime_pybind11_state.Fail, match="terminate flag"):
            session.run(None, inputs, options)
    assert session.run(None, short) == [-1]
    options.terminate = False
    assert session.run(None, short, options) == [-1]


@both
def test_options_that_write_files_and_fix_sizes(ort, affine, tmp_path):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    options.add_free_dimension_override_by_name("batch", 4)
    session = ort.InferenceSession(affine.source, options)
    assert session.get_inputs()[0].shape == [4, 3]
    outputs = session.run(None, affine.inputs())
    with open(session.end_profiling()) as file:
        events = json.load(file)
    assert [event["name"] for event in events].count("model_run") == 1
    assert any(event["cat"] == "Node" and event["args"]["op_name"] for event in events)
    saved = real.InferenceSession(options.optimized_model_filepath)
    np.testing.assert_equal(saved.run(None, affine.inputs()), outputs)


def test_the_saved_model_has_its_external_weights(onnx_bytes, tmp_path):
    model = onnx.load_from_string(onnx_bytes("g () => (float[999] y) { y = Neg(w) }"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(999, np.float32), "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="data")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/data").write_bytes(bytes(4 * 999))  # Another model's.
    options = ours.SessionOptions(optimized_model_filepath=str(tmp_path / "data"))
    with pytest.raises(tiercel.FileError, match="not an ONNX model"):
        ours.InferenceSession(tmp_path / "m.onnx", options)
    options = ours.SessionOptions(optimized_model_filepath=str(tmp_path / "other/m.onnx"))
    ours.InferenceSession(tmp_path / "m.onnx", options)
    assert real.InferenceSession(options.optimized_model_filepath).run(None, {})[0].sum() == -999


def test_options_that_would_change_the_results_are_refused():
    with pytest.raises(tiercel.UnsupportedError, match="weights"):
        ours.SessionOptions().add_initializer("w", ours.OrtValue.ortvalue_from_numpy(np.ones(1)))


def test_a_session_lets_go_of_the_bytes_and_still_changes_provider(affine):
    source = bytes(bytearray(affine.source))
    references = sys.getrefcount(source)
    session = ours.InferenceSession(source)
    gc.collect()
    assert sys.getrefcount(source) == references
    with pytest.warns(UserWarning, match="cuda:99"):
        session.set_providers([CUDA, CPU], [{"device_id": 99}, {}])
    affine.check(session.model.run(affine.inputs()), affine.inputs())


@both
def test_a_subclass_may_have_attributes_of_its_own(ort, affine, onnx_path):
    class Named(ort.InferenceSession):
        def __init__(self, path):
            super().__init__(path, providers=[CPU])
            self.model = self._options = "mine"

    session = Named(onnx_path)
    session.set_providers([CPU])
    assert (session.model, session._model_path) == ("mine", str(onnx_path))
    assert session.get_provider_options() == {CPU: {}}
    y, relu = session.run(None, affine.inputs())
    affine.check({"y": y, "relu": relu}, affine.inputs())
