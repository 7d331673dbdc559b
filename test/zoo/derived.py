"""The ONNX files that the CPU benchmark derives or adds to the five models."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from test.zoo.catalog import Variant
from test.zoo.inputs import Arrays, make_inputs

CALIBRATION_SAMPLES = 4
# The quantizer writes per-channel scales into older files too, which makes them invalid.
PER_CHANNEL_OPSET = 13


def export_from_timm(name: str, folder: Path) -> Path:
    """Returns a timm architecture with seeded weights, for pictures of 224x224."""
    path = folder / f"timm_{name}.onnx"
    if path.exists():
        return path
    import timm
    import torch

    torch.manual_seed(0)
    network = timm.create_model(name).eval().requires_grad_(False)
    for module in network.modules():
        # timm zeroes the scale that ends a residual branch, which an engine could then skip.
        if isinstance(module, torch.nn.BatchNorm2d):
            module.weight.uniform_(0.5, 1)
            module.bias.normal_(0, 0.1)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch) / path.name
        torch.onnx.export(
            network,
            (torch.zeros(2, 3, 224, 224),),
            draft,
            input_names=["input"],
            output_names=["logits"],
            dynamic_axes={"input": {0: "batch"}, "logits": {0: "batch"}},
            dynamo=False,
        )
        return draft.replace(path)


def quantize(variant: Variant, source: Path) -> Path:
    """Returns the model as ONNX Runtime quantizes it: QDQ, uint8 by per-channel int8."""
    path = source.with_stem(f"{source.stem}_qdq")
    if path.exists():
        return path
    samples = (make_inputs(variant, 1, seed=1 + i) for i in range(CALIBRATION_SAMPLES))
    return quantize_with_onnx_runtime(variant, source, path, samples)


def quantize_with_onnx_runtime(
    variant: Variant, source: Path, path: Path, samples: Iterator[Arrays]
) -> Path:
    import onnx
    from onnxruntime import quantization

    model = onnx.load(source)
    if any(not entry.domain and entry.version < PER_CHANNEL_OPSET for entry in model.opset_import):
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> Arrays | None:
            return next(samples, None)

    # Transformers lose all accuracy if their masks and residual sums are quantized too.
    convolutional = not variant.is_text and variant.model != "vit"
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch) / path.name
        quantization.quantize_static(
            model,
            draft,
            Reader(),
            op_types_to_quantize=None if convolutional else ["Conv", "Gemm", "MatMul"],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            extra_options={"MatMulConstBOnly": True},
        )
        return draft.replace(path)
