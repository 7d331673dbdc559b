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
@pytest.mark.parametrize(
    ("precision", "tolerance", "lacking", "having"),
    [
        ("fp16", 5e-3, "cortex-a53", ["cortex-a76", "neoverse-n2", "sme2-512"]),
        ("bf16", 4e-2, "cortex-a76", ["neoverse-n2", "sme2-512"]),
    ],
)
def test_16_bits_run_on_the_processors_that_have_them(
    request, check, checkout, tmp_path, capfd, model, precision, tolerance, lacking, having
):
    path, x, expected = request.getfixturevalue(model)
    half = tmp_path / "half.tier"
    tiercel.convert(path.with_suffix(".onnx"), half, precision=precision)
    for processor in having:
        check((half, x, expected), processor, checkout / "dist/arm64", tolerance)
    with pytest.raises(subprocess.CalledProcessError):
        check((half, x, expected), lacking, checkout / "dist/arm64")
    assert f"cannot compute in {precision}" in capfd.readouterr().err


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
