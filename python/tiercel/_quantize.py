"""Quantizing a model."""

from __future__ import annotations

import numbers
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import partial
from typing import Literal

from tiercel import _hub, _native
from tiercel._errors import InvalidArgumentError, checked_count, checked_text
from tiercel._files import Path, _encode_path, _precision, load
from tiercel._samples import PictureOptions, Samples, SampleSet


@dataclass(frozen=True)
class QuantizedStep:
    """A MatMul or Conv, an attention, or a look-up in an embedding table.

    Attributes:
        name: Of the source model's node.
        op: The core operator, such as "Conv".
        type: Of its weights now, such as "int8", "int4" or "float32".
        reason: Why it was left as it was, or "" if it was quantized.
        weight_count: Zero if it has none.
        weight_error: The relative L2 error of its weights.
        input_error: That of its input, estimated from the calibration samples; 0 without them.
        output_error: If it was left in float for the budget, about the error that it alone would
            cause; otherwise 0.
    """

    name: str
    op: str
    type: str
    reason: str
    weight_count: int
    weight_error: float
    input_error: float
    output_error: float


@dataclass(frozen=True)
class QuantizedOutput:
    """An output of floats, or one of another type whose errors no float output shows.

    Attributes:
        name: The source model's.
        sample_count: The test samples on which both models gave it the same shape.
        error: Its relative L2 error, plus the share of its integers, infinities and items that
            differ, over all test samples; NaN if nothing was compared.
    """

    name: str
    sample_count: int
    error: float


@dataclass(frozen=True)
class QuantizeReport:
    """What `quantize` did.

    Attributes:
        steps: In the order in which they run.
        outputs: In the model's order.
        skipped_files: They lay among the samples, but are of other kinds.
        max_error: The budget.
        first_error: The worst output's before any step was left in float for the budget, or NaN.
        calibration_samples: How many set the ranges.
        compared_samples: How many the error was measured on.
        seen_samples: How many of those also calibrated, which flatters the error.
    """

    steps: tuple[QuantizedStep, ...]
    outputs: tuple[QuantizedOutput, ...]
    skipped_files: tuple[str, ...]
    max_error: float
    first_error: float
    calibration_samples: int
    compared_samples: int
    seen_samples: int


def _describe_step(step: _native.QuantizedStep) -> QuantizedStep:
    return QuantizedStep(**{f.name: getattr(step, f.name) for f in fields(QuantizedStep)})


def quantize(
    source: Path,
    target: Path,
    *,
    method: Literal["static-int8", "dynamic-int8", "int4"] = "static-int8",
    samples: Samples | None = None,
    test_samples: Samples | None = None,
    max_error: float | None = None,
    pictures: PictureOptions | None = None,
    float_nodes: Iterable[str] = (),
    block_size: int | None = None,
    precision: str | None = None,
    freeze_defaults: bool = False,
    allow_newer_opsets: bool = False,
    threads: int | None = None,
    progress: Callable[[str, int, int], object] | None = None,
) -> QuantizeReport:
    """Writes a `.tier` file with integer weights. After a failure `target` is as it was.

    Args:
        source: An ONNX or MegEngine file.
        target: The file to write. Only a `.tier` file or an empty one is replaced.
        method: "static-int8" takes the ranges of activations from `samples`, and "dynamic-int8"
            finds them in each run. "int4" stores the weights of MatMuls in 4 bits.
        samples: A folder of arrays or images, or dicts of inputs as `Model.run` takes them.
        test_samples: Those to measure the error on; by default those of `samples` that
            calibration is not given.
        max_error: The lossiest steps stay in float until no output's relative L2 error is over
            this: by default 0.1, or 0.3 for "int4". `math.inf` is no limit.
        pictures: How the images among the samples become inputs.
        float_nodes: Source nodes to leave in float, by name or by shell pattern.
        block_size: For "int4", how many weights share a scale: a multiple of 16, by default 32,
            or 64 in a language model from a Hugging Face folder.
        precision: As for `convert`, for what stays in float.
        freeze_defaults: As for `convert`.
        allow_newer_opsets: As for `convert`.
        threads: The CPU threads that run the samples; by default one for each core.
        progress: Called with "calibrating", "comparing" or "quantizing", the parts done and their
            total. What it raises ends the work.
    """
    if isinstance(float_nodes, str) or not isinstance(float_nodes, Iterable):
        raise InvalidArgumentError(f"float_nodes: expected a list, found {float_nodes!r}")
    if not isinstance(pictures, PictureOptions | None):
        raise InvalidArgumentError(f"pictures: expected PictureOptions, found {pictures!r}")
    if pictures and not any(isinstance(s, str | os.PathLike) for s in (samples, test_samples)):
        raise InvalidArgumentError("pictures: expected samples in files to apply them to")
    if progress is not None and not callable(progress):
        raise InvalidArgumentError(f"progress: expected a function, found {progress!r}")
    if max_error is not None and not (isinstance(max_error, numbers.Real) and max_error > 0):
        raise InvalidArgumentError(f"max_error: expected a positive number, found {max_error!r}")
    report = progress or (lambda stage, done, total: None)
    source = _hub.resolve(source)
    source_path, target_path = _encode_path("source", source), _encode_path("target", target)
    _native.check_target(source_path, target_path)
    quantizer = _native.Quantizer(
        source_path,
        method=checked_text("method", method),
        float_nodes=[checked_text("float_nodes", name) for name in float_nodes],
        precision=_precision(precision),
        freeze_defaults=bool(freeze_defaults),
        block_size=checked_count("block_size", block_size),
        threads=checked_count("threads", threads),
        max_error=float(max_error or 0),
        allow_newer_opsets=bool(allow_newer_opsets),
    )

    given = {"samples": samples, "test_samples": test_samples}
    sets: dict[str, SampleSet] = {}
    if samples is not None or test_samples is not None:
        model, how = (
            load(source, allow_newer_opsets=allow_newer_opsets),
            pictures or PictureOptions(),
        )
        sets = {k: SampleSet(k, v, model, how) for k, v in given.items() if v is not None}
    calibrates = method == "static-int8"
    if calibrates and "samples" in sets:
        sets["samples"].feed(quantizer.calibrate, partial(report, "calibrating"))
    if tests := sets.get("test_samples", None if calibrates else sets.get("samples")):
        tests.feed(quantizer.add_test_sample, partial(report, "comparing"))
    quantizer.finish(partial(report, "quantizing"))
    quantizer.write(target_path)
    summary = quantizer.summary
    return QuantizeReport(
        steps=tuple(map(_describe_step, quantizer.steps)),
        outputs=tuple(QuantizedOutput(o.name, o.sample_count, o.error) for o in quantizer.outputs),
        skipped_files=tuple(file for each in sets.values() for file in each.skipped),
        max_error=summary.max_error,
        first_error=summary.first_error,
        calibration_samples=summary.calibration_sample_count,
        compared_samples=summary.test_sample_count,
        seen_samples=summary.seen_sample_count,
    )
