"""ONNX's node cases on a GPU: CUDA's, or the device that TIERCEL_GPU names."""

import fnmatch
import functools
import multiprocessing
import os
import tomllib
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import tiercel
from test.zoo.node_cases import installed_cases, load_cases, run_case

DEVICE = os.environ.get("TIERCEL_GPU", "cuda")
pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(
        DEVICE == "cuda" and not tiercel.backend.supports_device("CUDA"), reason="needs a CUDA GPU"
    ),
]

HERE = Path(__file__).parent
# `./dev test --gpu` brings the pinned release's cases, since the GPU machine may have another.
STAGED = HERE / "node_cases.gz"
EXCEPTIONS = tomllib.loads((HERE / "exceptions.toml").read_text())


def is_listed(name, groups=EXCEPTIONS):
    return any(fnmatch.fnmatchcase(name, key) for group in groups for key in EXCEPTIONS[group])


def test_what_passes_on_the_cpu_passes_on_the_gpu():
    cases = load_cases(STAGED) if STAGED.exists() else installed_cases()
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        results = pool.map(functools.partial(run_case, device=DEVICE), cases, chunksize=8)
        outcomes = {case.name: outcome for case, outcome in zip(cases, results, strict=True)}
    passed = [outcome for outcome in outcomes.values() if outcome.failure is None]
    wholly = sum(not outcome.host_operators for outcome in passed)
    on_host = Counter(operator for outcome in passed for operator in outcome.host_operators)
    print(f"{len(passed)} of {len(cases)} pass, {wholly} with no step on the host: {on_host}")
    failures = [f"{n}: {o.failure}" for n, o in outcomes.items() if o.failure and not is_listed(n)]
    assert not failures, "\n".join(failures)
    counted = [name for name in outcomes if not is_listed(name, ["random"])]
    assert sum(outcomes[name].failure is None for name in counted) >= 0.99 * len(counted) > 0
