"""ONNX's own cases, under its own runner."""

import fnmatch
import tomllib
from pathlib import Path

import numpy as np
import onnx.backend.test
import pytest
from onnx.backend.test.loader import load_model_tests

import tiercel
from test.zoo import node_cases

EXCEPTIONS = tomllib.loads(Path(__file__).with_name("exceptions.toml").read_text())
SUITES = {"node": "OnnxBackendNodeModelTest", "simple": "OnnxBackendSimpleModelTest"}
CASES = {case.name: (kind, case) for kind in SUITES for case in load_model_tests(kind=kind)}


def listed(group, name):
    values = (v for pattern, v in EXCEPTIONS[group].items() if fnmatch.fnmatchcase(name, pattern))
    return next(values, None)


def assert_close(ref_outputs, outputs, **_):
    if isinstance(ref_outputs, list):
        for pair in zip(ref_outputs, outputs, strict=True):
            assert_close(*pair)
    else:
        np.testing.assert_allclose(outputs, ref_outputs, rtol=1e-6, atol=1e-6, strict=True)


def assert_same_kinds(ref_outputs, outputs, **_):
    assert [(y.dtype, y.shape) for y in outputs] == [(y.dtype, y.shape) for y in ref_outputs]


@pytest.fixture(scope="module")
def suites():
    return onnx.backend.test.BackendTest(tiercel.backend, __name__).test_cases


@pytest.mark.parametrize("name", CASES)
def test_case(suites, models, monkeypatch, name):
    kind, case = CASES[name]
    for group, compare in {"faulty": assert_close, "random": assert_same_kinds}.items():
        if listed(group, name):
            runner = onnx.backend.test.BackendTest
            monkeypatch.setattr(runner, "assert_similar_outputs", staticmethod(compare))
    run = getattr(suites[SUITES[kind]](f"{name}_cpu"), f"{name}_cpu")
    if reason := listed("refused", name):
        with pytest.raises(tiercel.UnsupportedError, match=reason):
            run()
    elif listed("disputed", name):
        names = [value.name for value in case.model.graph.input]
        models.compare(case.model, dict(zip(names, case.data_sets[0][0], strict=True)))
    else:
        run()


def test_nearly_all_node_cases_pass(tmp_path):
    """Counts those that pass with no excuse, and takes them the way that the GPU's tests do."""
    node_cases.save_cases(node_cases.installed_cases(), tmp_path / "cases")
    cases = [c for c in node_cases.load_cases(tmp_path / "cases") if not listed("random", c.name)]
    failed = {case.name for case in cases if node_cases.run_case(case, "cpu").failure}
    print(f"{len(cases) - len(failed)} of {len(cases)} pass")
    assert len(cases) > 2000 and len(failed) <= 0.01 * len(cases)
    # An excuse goes when its case passes.
    assert failed == {c.name for c in cases if any(listed(group, c.name) for group in EXCEPTIONS)}


def test_each_exception_names_a_case():
    patterns = [pattern for group in EXCEPTIONS.values() for pattern in group]
    assert [pattern for pattern in patterns if not fnmatch.filter(CASES, pattern)] == []
