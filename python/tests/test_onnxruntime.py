import subprocess
import sys

import numpy as np
import onnx
import onnxruntime as real
import pytest

import tiercel
import tiercel.onnxruntime as ours

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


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


def test_installing_redirects_other_libraries():
    script = """if True:
        import tiercel.onnxruntime
        tiercel.onnxruntime.install()
        from onnxruntime import InferenceSession
        assert InferenceSession is tiercel.InferenceSession"""
    subprocess.run([sys.executable, "-c", script], check=True)
