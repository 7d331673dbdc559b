"""Runs ONNX's node cases, and says where their steps ran, which ONNX's own runner hides.

The onnx package computes its cases when asked. To save them for a machine with another release:

./dev python -m test.zoo.node_cases FILE
"""

import functools
import gzip
import pickle
import sys
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import onnx
import onnx.parser
from onnx import numpy_helper
from onnx.backend.test import BackendTest
from onnx.backend.test.loader import load_model_tests

import tiercel

# For each kind of value: its message, and the conversions to and from that.
_KINDS: dict[str, Any] = {
    "tensor_type": (onnx.TensorProto, numpy_helper.from_array, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.from_list, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.from_optional, numpy_helper.to_optional),
}


@dataclass
class Case:
    """Holds serialized messages, which depend on no release of onnx or NumPy."""

    name: str
    model: bytes
    data_sets: list[tuple[list[bytes], list[bytes]]]
    rtol: float
    atol: float


@dataclass
class Outcome:
    failure: str | None
    host_operators: set[str]


def _encode(values: Any, declared: Any) -> list[bytes]:
    encoded = []
    for value, port in zip(values, declared, strict=False):
        message, to_message, _ = _KINDS[port.type.WhichOneof("value")]
        encoded.append(
            (value if isinstance(value, message) else to_message(value)).SerializeToString()
        )
    return encoded


def _decode(encoded: list[bytes], declared: Any) -> list[Any]:
    values = []
    for data, port in zip(encoded, declared, strict=False):
        message, _, from_message = _KINDS[port.type.WhichOneof("value")]
        values.append(from_message(message.FromString(data)))
    return values


def installed_cases() -> list[Case]:
    given: list[Any] = load_model_tests(kind="node")
    cases = []
    for case in given:
        graph = case.model.graph
        sets = [(_encode(x, graph.input), _encode(y, graph.output)) for x, y in case.data_sets]
        cases.append(Case(case.name, case.model.SerializeToString(), sets, case.rtol, case.atol))
    return cases


def save_cases(cases: list[Case], path: Path) -> None:
    path.write_bytes(gzip.compress(pickle.dumps([astuple(case) for case in cases]), 1))


def load_cases(path: Path) -> list[Case]:
    return [Case(*fields) for fields in pickle.loads(gzip.decompress(path.read_bytes()))]


@functools.cache
def _hold(device: str) -> tiercel.Model:
    """A GPU's context ends with its last model, and takes a third of a second to make again."""
    text = '<ir_version: 10, opset_import: ["": 21]> m (float[1] x) => (float[1] y) { y = Relu(x) }'
    return tiercel.load(onnx.parser.parse_model(text).SerializeToString(), device=device)


def run_case(case: Case, device: str) -> Outcome:
    _hold(device)
    graph = onnx.ModelProto.FromString(case.model).graph
    host_operators: set[str] = set()
    try:
        session = tiercel.load(case.model, device=device, threads=1).session()
        for inputs, outputs in case.data_sets:
            names = (value.name for value in graph.input)
            found = session.run(dict(zip(names, _decode(inputs, graph.input), strict=False)))
            host_operators |= {step.op for step in session.steps if step.device == "cpu"}
            results = [found[value.name] for value in graph.output]
            expected = _decode(outputs, graph.output)
            BackendTest.assert_similar_outputs(expected, results, case.rtol, case.atol)
    except (tiercel.Error, AssertionError, TypeError) as error:
        return Outcome(f"{type(error).__name__}: {error}", host_operators)
    return Outcome(None, host_operators)


if __name__ == "__main__":
    save_cases(installed_cases(), Path(sys.argv[1]))
