"""However a write ends, the target is the old file or the new one, whole."""

import signal

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

import tiercel

X = {"x": np.ones((1, 256), np.float32)}


def save_product(path, weight):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        g (float[1, 256] x) => (float[1, 256] y) { y = MatMul(x, w) }""")
    weights = np.full((256, 256), weight, np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    path.write_bytes(model.SerializeToString())
    return path


@pytest.fixture
def target(tmp_path):
    (tmp_path / "out").mkdir()
    tiercel.convert(save_product(tmp_path / "old.onnx", 1), tmp_path / "out/m.tier")
    return tmp_path / "out/m.tier"


@pytest.fixture(
    params=[["convert"], ["quantize", "--method=dynamic-int8"]],
    ids=lambda words: words[0],
)
def command(request, tmp_path, target):
    return [*request.param, save_product(tmp_path / "new.onnx", 2), target]


def result_of(path):
    return tiercel.load(path, verify_weights=True).run(X)["y"][0, 0]


@pytest.mark.parametrize("written", [0, 100, 20_000])
def test_a_kill_leaves_the_old_file_and_nothing_else(cli, command, target, written):
    # The kernel kills a process that writes past its limit.
    assert cli(*command, RLIMIT_FSIZE=written).returncode == -signal.SIGXFSZ
    assert result_of(target) == 256
    assert [*target.parent.iterdir()] == [target]
    assert cli(*command).returncode == 0
    assert result_of(target) == pytest.approx(512, rel=0.01)


@pytest.mark.parametrize("room", [0, 100, 20_000])
def test_a_full_disk_leaves_the_old_file_and_nothing_else(cli, command, target, room):
    def fail_writes_instead():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    done = cli(*command, before=fail_writes_instead, RLIMIT_FSIZE=room)
    assert done.returncode > 0 and "m.tier: cannot write the file" in done.stderr
    assert result_of(target) == 256
    assert [*target.parent.iterdir()] == [target]


def test_a_loaded_model_outlives_its_replacement(cli, command, target):
    model = tiercel.load(target)
    assert cli(*command).returncode == 0
    assert model.run(X)["y"][0, 0] == 256


def test_a_copied_file_may_be_overwritten_in_place(target):
    model = tiercel.load(target, copy_file=True)
    target.write_bytes(b"")
    assert model.run(X)["y"][0, 0] == 256
