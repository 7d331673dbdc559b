"""Rewrites an fp32 file with ONNX Runtime's tools, as the publishers of smaller files do."""

from pathlib import Path

import onnx


def write_fp16(source: Path, target: Path) -> None:
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = convert_float_to_float16(onnx.load(source), keep_io_types=True)
    OnnxModel(model).topological_sort()
    onnx.save(model, target)


def write_four_bit(source: Path, target: Path, accuracy_level: int | None = None) -> None:
    """Level 4 lets an engine round the activations to 8 bits."""
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(
        onnx.load(source), block_size=32, is_symmetric=True, accuracy_level=accuracy_level
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))
