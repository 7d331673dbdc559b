"""Writes a collection of .tier files for later releases to open: keep_files.py NAME.npz.xz

./dev python test/compatibility/keep_files.py test/compatibility/files_2.npz.xz

It watches the importers' tests, which check the results, and keeps each small model that has an
operator, a type or an attribute that no earlier one had. Many come from ONNX's own test cases
(Apache License 2.0). Each case is the arrays "CASE/file", "CASE/input/NAME" and "CASE/output/NAME".
"""

import io
import lzma
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import tiercel

LARGEST_CASE = 40_000
arrays, seen, sources = {}, set(), {}
load, run = tiercel.load, tiercel.Model.run


def features_of(source, steps):
    features = {(step.op, str(step.dtype), step.kernel) for step in steps}
    # An ONNX model starts with its version, field 1.
    for node in onnx.load_from_string(source).graph.node if source[0] == 8 else []:
        features |= {node.op_type, *((node.op_type, item.name) for item in node.attribute)}
    return features


def converted(source, **options):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "source").write_bytes(source)
        tiercel.convert(Path(folder) / "source", Path(folder) / "m.tier", **options)
        return (Path(folder) / "m.tier").read_bytes()


def is_plain(value):
    is_array = isinstance(value, np.ndarray | np.generic)
    return is_array and value.dtype.kind in "biuf" and value.dtype.type.__module__ == "numpy"


def keep(name, file, inputs):
    outputs = run(load(file, precision="fp32"), inputs)
    case = {f"{name}/file": np.frombuffer(file, np.uint8)}
    case |= {f"{name}/input/{key}": value for key, value in inputs.items()}
    case |= {f"{name}/output/{key}": value for key, value in outputs.items()}
    if sum(value.nbytes for value in case.values()) > LARGEST_CASE:
        return False
    arrays.update(case)
    return True


def load_and_remember(source, **options):
    model = load(source, **options)
    sources.clear()
    if isinstance(source, bytes) and "operators" not in options:
        sources[model] = source
    return model


def run_and_keep(model, inputs, **options):
    outputs = run(model, inputs, **options)
    source = sources.pop(model, None)
    if source is None or not all(map(is_plain, [*inputs.values(), *outputs.values()])):
        return outputs
    steps = model.profile(inputs)
    features = features_of(source, steps)
    if features <= seen or any(step.op == "Random" for step in steps):
        return outputs
    test = os.environ["PYTEST_CURRENT_TEST"].rpartition("::")[2].split()[0].replace("/", " ")
    if keep(f"{test} {len(arrays)}", converted(source), inputs):
        seen.update(features)
        if any(step.op == "Conv" for step in steps):
            for precision in ("fp16", "bf16"):
                keep(f"{test} {len(arrays)}", converted(source, precision=precision), inputs)
    return outputs


tiercel.load, tiercel.Model.run = load_and_remember, run_and_keep
if status := pytest.main(["-q", "test/onnx", "test/mge/test_agreement.py"]):
    sys.exit(status)
archive = io.BytesIO()
np.savez(archive, **arrays)
with open(sys.argv[1], "xb") as target:
    target.write(lzma.compress(archive.getvalue()))
