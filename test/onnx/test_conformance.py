"""ONNX's own cases, under its own runner."""

import fnmatch
import tomllib
from pathlib import Path

import numpy as np
import onnx.backend.test
import pytest
from onnx.backend.test.loader import load_model_tests

import tiercel

EXCEPTIONS = tomllib.loads(Path(__file__).with_name("exceptions.toml").read_text())
SUITES = {"node": "OnnxBackendNodeModelTest", "simple": "OnnxBackendSimpleModelTest"}
CASES = [(kind, case.name) for kind in SUITES for case in load_model_tests(kind=kind)]


def listed(group, name):
    values = (v for pattern, v in EXCEPTIONS[group].items() if fnmatch.fnmatchcase(name, pattern))
    return next(values, None)


def assert_close(expected, found, **_):
    if isinstance(expected, list):
        for pair in zip(expected, found, strict=True):
            assert_close(*pair)
    else:
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6, strict=True)


@pytest.fixture(scope="module")
def suites():
    return onnx.backend.test.BackendTest(tiercel.backend, __name__).test_cases


@pytest.mark.parametrize(("kind", "name"), CASES, ids=[name for _, name in CASES])
def test_case(suites, monkeypatch, kind, name):
    if listed("faulty", name):
        runner = onnx.backend.test.BackendTest
        monkeypatch.setattr(runner, "assert_similar_outputs", staticmethod(assert_close))
    run = getattr(suites[SUITES[kind]](f"{name}_cpu"), f"{name}_cpu")
    if reason := listed("refused", name):
        with pytest.raises(tiercel.UnsupportedError, match=reason):
            run()
    elif listed("random", name):
        # The runner has checked shapes and types by the time it compares values.
        with pytest.raises(AssertionError, match="Not equal to tolerance"):
            run()
    else:
        run()


def test_nearly_all_node_cases_pass():
    names = [name for kind, name in CASES if kind == "node"]
    passing = [name for name in names if not any(listed(group, name) for group in EXCEPTIONS)]
    assert len(passing) >= 0.97 * len(names)
