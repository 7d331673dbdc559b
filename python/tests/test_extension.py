"""Where the extension departs from nanobind's defaults: strings, flags and the exit."""

import subprocess
import sys

import numpy as np
import pytest

import tiercel

RELU = "g (float[n] input) => (float[n] output) { output = Relu(input) }"


def test_names_and_paths_need_not_be_utf8(onnx_bytes, tmp_path):
    path = tmp_path / "\udcfd.onnx"
    path.write_bytes(onnx_bytes(RELU).replace(b"input", b"in\xffut").replace(b"outp", b"out\xfe"))
    model = tiercel.load(path)
    assert model.inputs[0].name == "in\udcffut"
    assert list(model.run({"in\udcffut": np.ones(1, np.float32)})) == ["out\udcfeut"]


def test_a_flag_may_be_anything_that_is_true_or_false(onnx_bytes):
    model = tiercel.load(onnx_bytes(RELU), optimize=0, verify_weights=np.True_, copy_file=None)
    assert model.run({"input": [-1]})["output"] == 0


@pytest.mark.parametrize(("size", "reason"), [(1.5, "an integer"), (2**70, "too big")])
def test_a_wrong_size_is_explained(onnx_bytes, size, reason):
    with pytest.raises(tiercel.InvalidArgumentError, match=reason):
        tiercel.load(onnx_bytes(RELU)).session().prepare({"input": (size,)})


def test_python_exits_silently_while_daemon_threads_raise_errors():
    script = """if True:
        import contextlib, threading, time, tiercel
        def forever():
            while True:
                with contextlib.suppress(tiercel.Error):
                    tiercel.load(b"no model")
        for _ in range(3):
            threading.Thread(target=forever, daemon=True).start()
        time.sleep(0.1)"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
