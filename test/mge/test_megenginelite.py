"""MegEngine's own Python package gives on Tiercel's library what it gives on its own."""

import os
import pickle
import subprocess
from pathlib import Path

import numpy as np

PROGRAMS = Path(__file__).with_name("oracle") / "lite_programs.py"


def run_programs(results, **variables):
    python = os.environ["TIERCEL_MEGENGINE_PYTHON"]
    subprocess.run([python, PROGRAMS, results], env=os.environ | variables, check=True)
    return pickle.loads(results.read_bytes())


def assert_same(found, expected, where):
    assert type(found) is type(expected), where
    if isinstance(expected, np.ndarray):
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype), where
        if expected.dtype.kind == "f":
            assert np.linalg.norm(found - expected) <= 1e-4 * np.linalg.norm(expected), where
        else:
            assert np.array_equal(found, expected), where
    elif isinstance(expected, dict):
        assert list(found) == list(expected), where
        for key in expected:
            assert_same(found[key], expected[key], f"{where}/{key}")
    elif isinstance(expected, list | tuple):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{where}/{index}")
    else:
        assert found == expected, where


def test_each_program_gives_the_same_results(tmp_path):
    theirs, expected = run_programs(tmp_path / "theirs")
    ours, found = run_programs(tmp_path / "ours", LITE_LIB_PATH=os.environ["TIERCEL_LITE_LIBRARY"])
    assert (theirs, ours) == ({"libmegengine_shared"}, {"libtiercel_lite"})
    assert_same(found, expected, "")
