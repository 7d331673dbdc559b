"""Runs ONNX's node cases from their files, and says where their steps ran.

ONNX's own runner cannot: it hides the plan, and releases after 1.22 ship no files.
"""

import functools
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from onnx import numpy_helper
from onnx.backend.test import BackendTest

import tiercel

# The runner's.
TOLERANCES: dict[str, Any] = {"rtol": 1e-3, "atol": 1e-7}
_READERS: dict[str, Any] = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
}


@dataclass
class Outcome:
    failure: str | None
    host_operators: set[str]


def _read(folder: Path, kind: str, declared: Any) -> list[Any]:
    values = []
    paths = (folder / f"{kind}_{i}.pb" for i in itertools.count())
    for path, value in zip(itertools.takewhile(Path.exists, paths), declared, strict=False):
        message, convert = _READERS[value.type.WhichOneof("value")]
        values.append(convert(message.FromString(path.read_bytes())))
    return values


@functools.cache
def _hold(case: Path, device: str) -> tiercel.Model:
    """A GPU's context ends with its last model, and takes a third of a second to make again."""
    return tiercel.load(case / "model.onnx", device=device)


def run_case(case: Path, device: str) -> Outcome:
    _hold(case.with_name("test_relu"), device)
    graph = onnx.load(case / "model.onnx").graph
    host_operators: set[str] = set()
    try:
        session = tiercel.load(case / "model.onnx", device=device, threads=1).session()
        for data in sorted(case.glob("test_data_set_*")):
            names = (value.name for value in graph.input)
            found = session.run(dict(zip(names, _read(data, "input", graph.input), strict=False)))
            host_operators |= {step.op for step in session.steps if step.device == "cpu"}
            outputs = [found[value.name] for value in graph.output]
            expected = _read(data, "output", graph.output)
            BackendTest.assert_similar_outputs(expected, outputs, **TOLERANCES)
    except (tiercel.Error, AssertionError, TypeError) as error:
        return Outcome(f"{type(error).__name__}: {error}", host_operators)
    return Outcome(None, host_operators)
