"""Models on other processors, under QEMU."""

import json
import os
import subprocess

import numpy as np
import pytest

import tiercel
from test.packages import networks

# The command that emulates each processor, or null if this machine has none.
EMULATORS = json.loads(os.environ["TIERCEL_EMULATORS"])


@pytest.fixture(scope="module")
def mobilenet_v2(tmp_path_factory):
    return networks.mobilenet_v2(tmp_path_factory.mktemp("mobilenet"))


@pytest.fixture(scope="module")
def encoder_layer(tmp_path_factory):
    return networks.encoder_layer(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def check(run, checkout, tmp_path):
    """Runs a model on a processor with the runtime in `prefix`, and compares with ONNX Runtime."""

    def run_and_compare(model, processor, prefix, tolerance=1e-4):
        if EMULATORS[processor] is None:
            pytest.skip(f"emulating {processor} needs qemu-x86_64 on the path")
        path, x, expected = model
        program = tmp_path / "run_model"
        flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
        compiler = os.environ["CC" if processor == "x86-64" else "ARM64_CC"]
        run(
            compiler,
            checkout / "test/packages/run_model.c",
            *flags,
            "-ltiercel_lite",
            "-o",
            program,
        )
        command = [*EMULATORS[processor], program, path, *map(str, x.shape)]
        found = np.frombuffer(run(*command, input=x.tobytes(), text=False), np.float32)
        assert np.linalg.norm(found - expected.ravel()) <= tolerance * np.linalg.norm(expected)

    return run_and_compare


@pytest.mark.parametrize("processor", EMULATORS)
@pytest.mark.parametrize("model", ["mobilenet_v2", "encoder_layer"])
def test_models_agree_with_onnx_runtime(request, check, checkout, model, processor):
    prefix = checkout / ("dist" if processor == "x86-64" else "dist/arm64")
    check(request.getfixturevalue(model), processor, prefix)


@pytest.mark.parametrize("model", ["mobilenet_v2", "encoder_layer"])
def test_fp16_runs_on_the_processors_that_have_it(request, check, checkout, model, tmp_path, capfd):
    path, x, expected = request.getfixturevalue(model)
    half = tmp_path / "half.tier"
    tiercel.convert(path.with_suffix(".onnx"), half, precision="fp16")
    check((half, x, expected), "max", checkout / "dist/arm64", tolerance=5e-3)
    with pytest.raises(subprocess.CalledProcessError):
        check((half, x, expected), "cortex-a76", checkout / "dist/arm64")
    assert "cannot compute in fp16" in capfd.readouterr().err


def test_a_runtime_for_mobilenet_v2_alone(run, check, checkout, mobilenet_v2, encoder_layer, capfd):
    run(checkout / "dev", "build", "--arm64", "--models", mobilenet_v2[0])
    prefix = checkout / "dist/arm64-small"
    assert (prefix / "lib/libtiercel_lite.so").stat().st_size <= 600_000
    check(mobilenet_v2, "cortex-a53", prefix)
    with pytest.raises(subprocess.CalledProcessError):
        check(encoder_layer, "cortex-a53", prefix)
    assert "built for other models" in capfd.readouterr().err


def test_a_runtime_for_a_transformer_keeps_its_microkernels(run, check, checkout, encoder_layer):
    run(checkout / "dev", "build", "--arm64", "--models", encoder_layer[0])
    check(encoder_layer, "cortex-a53", checkout / "dist/arm64-small")
