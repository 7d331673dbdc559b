"""Opens a model in each engine, as a function from inputs to outputs, and compares results."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from test.zoo.catalog import Variant
from test.zoo.inputs import Arrays

Engine = Callable[[Arrays], Arrays]

# The relative L2 error within which fp32 results must agree with ONNX Runtime's.
FP32_TOLERANCE = 1e-4
# How many times PyTorch's fp16 error Tiercel's may be.
FP16_ERROR_RATIO = 2


def relative_error(found: NDArray[Any], expected: NDArray[Any]) -> float:
    """|found - expected| / |expected| in the L2 norm, computed in float64."""
    exact = expected.astype(np.float64)
    return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))


def relative_errors(found: Arrays, expected: Arrays) -> dict[str, float]:
    """The relative L2 error of each output; infinite for a wrong shape or a NaN."""
    errors = {}
    for name, wanted in expected.items():
        error = np.inf
        if found[name].shape == wanted.shape and np.isfinite(found[name]).all():
            error = relative_error(found[name], wanted)
        errors[name] = error
    return errors


def command_line() -> str:
    """The `tiercel` program: $TIERCEL_CLI, or else the one in the Python package."""
    if "TIERCEL_CLI" in os.environ:
        return os.environ["TIERCEL_CLI"]
    import tiercel

    return shutil.which("tiercel", path=Path(tiercel.__file__).parent / "bin") or "tiercel"


def bench(
    path: Path, inputs: Arrays, options: list[str], variables: dict[str, str] | None = None
) -> Any:
    """The report of `tiercel bench`, with extra `variables`. Raises RuntimeError if it fails."""
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, allow_pickle=False, **inputs)
        command = [command_line(), "bench", str(path), file.name, "--json", *options]
        env = os.environ | (variables or {})
        process = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if process.returncode != 0:
        raise RuntimeError(f"tiercel bench exited with {process.returncode}: {process.stderr}")
    return json.loads(process.stdout)


def open_tiercel(
    path: Path, threads: int, device: str = "cpu", precision: str | None = None
) -> Engine:
    import tiercel

    model = tiercel.load(path, device=device, threads=threads, precision=precision)
    return lambda inputs: dict(model.run(inputs))


def open_onnx_runtime(
    path: Path, threads: int, spin: bool = True, exact_integers: bool = False, optimize: bool = True
) -> Engine:
    """Without `exact_integers`, its 8-bit products can saturate on processors that lack VNNI.

    Without `optimize`, a quantized file runs just as written, in floats.
    """
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spin)))
    options.add_session_config_entry("session.x64quantprecision", str(int(exact_integers)))
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def openvino_settings(threads: int, precision: str = "f32") -> dict[str, Any]:
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        # Or it would use one thread where two virtual CPUs share a core.
        "ENABLE_HYPER_THREADING": True,
        # Or it would choose bf16 where the CPU has it.
        "INFERENCE_PRECISION_HINT": precision,
    }


def open_openvino(path: Path, threads: int, example: Arrays, precision: str = "f32") -> Engine:
    """Fixes the shapes to the example's, which is OpenVINO's fastest setting."""
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({name: list(array.shape) for name, array in example.items()})
    request = core.compile_model(
        model, "CPU", openvino_settings(threads, precision)
    ).create_infer_request()

    def run(inputs: Arrays) -> Arrays:
        results = request.infer(inputs, share_inputs=True, share_outputs=True)
        return {output.any_name: array for output, array in results.items()}

    return run


def open_pytorch_fp16(variant: Variant, device: str) -> Engine:
    import torch

    from test.zoo.networks import build_network

    if device.startswith("vulkan"):  # Which PyTorch lacks.
        device = "cuda" if torch.cuda.is_available() else "cpu"
    network = build_network(variant).to(device, torch.float16)

    def run(inputs: Arrays) -> Arrays:
        tensors = [torch.from_numpy(array).to(device) for array in inputs.values()]
        outputs = network(*(x.half() if x.is_floating_point() else x for x in tensors))
        arrays = (output.float().cpu().numpy() for output in outputs)
        return dict(zip(variant.output_names, arrays, strict=True))

    return run
