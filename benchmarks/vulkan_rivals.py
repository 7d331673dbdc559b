"""ncnn and ONNX Runtime's WebGPU provider, in fp16, from host arrays to host arrays.

Each gets a file with fixed shapes. docs/performance.md says what to install.
"""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from test.zoo.catalog import Variant
from test.zoo.engines import Engine
from test.zoo.inputs import Arrays


def convert(variant: Variant, inputs: Arrays, stem: Path) -> None:
    """Writes both rivals' files. `inputs` must have no padding.

    Attention's mask is left out, since pnnx cannot convert it, and WebGPU leaves it to the CPU.
    """
    import torch

    from test.zoo.networks import build_network

    attend = torch.nn.functional.scaled_dot_product_attention

    def unmasked(*operands: Any, **options: Any) -> Any:
        return attend(*operands, **(options | {"attn_mask": None}))

    network, tensors = build_network(variant), tuple(map(torch.from_numpy, inputs.values()))
    names: dict[str, Any] = {"input_names": list(inputs), "output_names": variant.output_names}
    with mock.patch("torch.nn.functional.scaled_dot_product_attention", unmasked):
        torch.jit.trace(network, tensors, check_trace=False).save(f"{stem}.pt")
        torch.onnx.export(network, tensors, f"{stem}.onnx", dynamo=False, **names)
    with ThreadPoolExecutor(1) as beside:
        converted = beside.submit(_run_pnnx, inputs, stem)
        _halve(stem.with_suffix(".onnx"))
        converted.result()


def _halve(path: Path) -> None:
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel
    from onnxscript.optimizer import optimize

    # What depends only on shapes would run on the CPU.
    folded = optimize(onnx.load(path))
    OnnxModel(convert_float_to_float16(folded, keep_io_types=True)).save_model_to_file(str(path))


def _run_pnnx(inputs: Arrays, stem: Path) -> None:
    shapes = ",".join(f"{list(x.shape)}{x.dtype.kind}{8 * x.itemsize}" for x in inputs.values())
    # Importing the package would only find its program.
    package = find_spec("pnnx")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("pnnx")
    program = str(Path(package.origin).with_name("pnnx"))
    command = [program, f"{stem}.pt", f"inputshape={shapes.replace(' ', '')}"]
    subprocess.run(command, check=True, capture_output=True)


def open_ncnn(variant: Variant, stem: Path) -> Engine:
    import ncnn

    if ncnn.get_gpu_count() == 0:
        raise RuntimeError("ncnn finds no GPU")
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    if net.load_param(f"{stem}.ncnn.param") or net.load_model(f"{stem}.ncnn.bin"):
        raise RuntimeError("ncnn cannot load what pnnx wrote")

    def run(inputs: Arrays) -> Arrays:
        # Its tensors have no batch, and its integers are of 32 bits.
        arrays = [x[0].astype(np.int32) if x.dtype.kind == "i" else x[0] for x in inputs.values()]
        with net.create_extractor() as extractor:
            for number, array in enumerate(arrays):
                extractor.input(f"in{number}", ncnn.Mat(array))
            return {
                name: np.array(extractor.extract(f"out{number}")[1])[None]
                for number, name in enumerate(variant.output_names)
            }

    return run


def open_webgpu(path: Path, example: Arrays, captured: bool) -> Engine:
    """If `captured`, it replays its commands, which it can only if no node is left to the CPU."""
    import onnxruntime
    import onnxruntime_ep_webgpu as webgpu

    onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
    devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == webgpu.get_ep_name()]
    settings = {
        "enableGraphCapture": str(int(captured)),
        "enableInt64": "1",
        "enableRobustness": "0",
        "validationMode": "disabled",
    }
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(devices[:1], settings)
    session = onnxruntime.InferenceSession(path, options, enable_fallback=False)
    if webgpu.get_ep_name() not in session.get_providers():
        raise RuntimeError("ONNX Runtime finds no GPU")
    names = [output.name for output in session.get_outputs()]
    used = [x.name for x in session.get_inputs()]
    if not captured:
        return lambda x: dict(zip(names, session.run(names, {n: x[n] for n in used}), strict=True))

    value, binding = onnxruntime.OrtValue, session.io_binding()
    memory = devices[0].memory_info(onnxruntime.OrtDeviceMemoryType.DEFAULT)

    def allocate(shape: Any, dtype: Any) -> Any:
        return value.ortvalue_from_shape_and_type(shape, dtype, memory_info=memory)

    sources = {name: allocate(example[name].shape, example[name].dtype) for name in used}
    results = {y.name: np.empty(y.shape, np.float32) for y in session.get_outputs()}
    targets = {name: allocate(y.shape, y.dtype) for name, y in results.items()}
    for name, source in sources.items():
        binding.bind_ortvalue_input(name, source)
    for name, target in targets.items():
        binding.bind_ortvalue_output(name, target)
    on_host = [value.ortvalue_from_numpy(y) for y in results.values()]

    def replay(inputs: Arrays) -> Arrays:
        given = [value.ortvalue_from_numpy(inputs[name]) for name in sources]
        onnxruntime.copy_tensors(given, list(sources.values()))
        session.run_with_iobinding(binding)
        onnxruntime.copy_tensors(list(targets.values()), on_host)
        return results

    return replay
