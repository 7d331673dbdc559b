"""Seeded decoders of SmolLM2-135M's shape, in 4 bits. test/models has the other large models."""

from dataclasses import asdict

import numpy as np
import pytest

import tiercel
from test.zoo import decoding, llama_folder
from test.zoo.engines import FP32_TOLERANCE, open_onnx_runtime, relative_error
from test.zoo.packed import PackedDecoder
from test.zoo.seeded_decoder import DecoderShape, export_decoder

TOKENS = np.arange(3, 136)
# A prompt, and then single tokens.
SPANS = [(0, 130), (130, 131), (131, 132), (132, 133)]
# As for the decoders of test/models/test_huggingface.py.
FP16_TOLERANCE = 8e-3


@pytest.fixture(scope="module")
def shape(request):
    if not request.config.getoption("full_size"):
        pytest.skip("needs --full-size")
    return DecoderShape()


@pytest.fixture(params=[("fp32", "1"), ("fp16", "1"), ("fp16", "0")], ids=["fp32", "fp16", "plain"])
def precision(request, monkeypatch):
    monkeypatch.setenv("TIERCEL_VULKAN_COOPERATIVE_MATRICES", request.param[1])
    return request.param[0]


def check_plan(session):
    assert {step.device for step in session.steps} == {"vulkan:0"}
    assert any(step.op == "BlockMatMul" for step in session.steps)


def inputs_of(begin, end):
    return {
        "input_ids": TOKENS[None, begin:end],
        "attention_mask": np.ones((1, end), np.int64),
        "position_ids": np.arange(begin, end)[None],
    }


@pytest.fixture(scope="module")
def export(shape, tmp_path_factory):
    """ONNX Runtime's 4-bit form of an export, converted, and its logits there."""
    from test.zoo.lowered import write_four_bit

    folder = tmp_path_factory.mktemp("export")
    source, path = folder / "4.onnx", folder / "4.tier"
    write_four_bit(export_decoder(shape, folder), source)
    tiercel.convert(source, path)
    inputs = inputs_of(0, len(TOKENS)) | decoding.empty_cache(tiercel.load(path))
    return path, open_onnx_runtime(source, threads=2, spin=False)(inputs)["logits"]


def test_an_export_agrees_with_onnx_runtime(export, precision, record_property):
    path, expected = export
    model = tiercel.load(path, device="vulkan", precision=precision)
    session, errors = decoding.keeping_session(model), []
    for begin, end in SPANS:
        start = {} if begin else decoding.empty_cache(model)
        found = session.run(inputs_of(begin, end) | start)["logits"]
        errors.append(relative_error(found, expected[:, begin:end]))
        check_plan(session)
    assert max(errors) <= (FP32_TOLERANCE if precision == "fp32" else FP16_TOLERANCE)
    record_property("largest relative error", f"{max(errors):.1e}")


def decode(decoder):
    return np.concatenate([decoder.step({"a": TOKENS[a:b]}, all_rows=True) for a, b in SPANS])


@pytest.fixture(scope="module")
def folder(shape, tmp_path_factory):
    """A folder's 4-bit file, and the CPU's logits from that and from the folder."""
    source = llama_folder.write(tmp_path_factory.mktemp("llama"), llama_folder.TINY | asdict(shape))
    tiercel.quantize(source, source / "4.tier", method="int4")
    paths = source / "4.tier", source
    return paths[0], *(decode(PackedDecoder(tiercel.load(path), pages=4)) for path in paths)


def test_a_folder_agrees_with_the_cpu(folder, precision, record_property):
    path, expected, unquantized = folder
    decoder = PackedDecoder(tiercel.load(path, device="vulkan", precision=precision), pages=4)
    error = relative_error(decode(decoder), expected)
    check_plan(decoder.session)
    # The CPU rounds activations to 8 bits, whose steps are a 16th of the weights'.
    assert error <= relative_error(expected, unquantized) / 5
    record_property("relative error", f"{error:.1e}")
