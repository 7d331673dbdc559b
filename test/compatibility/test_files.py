"""A .tier file written by a release opens in every later one. Never change a collection."""

import io
import lzma
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import tiercel

HERE = Path(__file__).parent


def cases_of(collection):
    cases = defaultdict(lambda: defaultdict(dict))
    for key, array in np.load(io.BytesIO(lzma.decompress(collection.read_bytes()))).items():
        case, part, *name = key.split("/", 2)
        cases[case][part]["".join(name)] = array
    return cases


def assert_same(found, expected, note):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), note
    if expected.dtype.kind == "f":
        # Another processor or kernel sums in another order.
        tolerance = max(1e-4, 4 * np.finfo(expected.dtype).eps)
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(found, expected, tolerance, tolerance * scale, err_msg=note)
    else:
        np.testing.assert_array_equal(found, expected, err_msg=note)


@pytest.mark.parametrize("collection", sorted(HERE.glob("files_*.npz.xz")), ids=lambda p: p.name)
def test_kept_files_give_their_results(collection):
    cases = cases_of(collection)
    assert len(cases) > 100
    for name, case in cases.items():
        model = tiercel.load(case["file"][""].tobytes(), precision="fp32", verify_weights=True)
        outputs = model.run(case["input"])
        assert [*outputs] == [*case["output"]], name
        for key, expected in case["output"].items():
            assert_same(outputs[key], expected, f"{name}: {key}")


def test_the_version_that_is_written_today_has_a_collection(tmp_path):
    tiercel.convert(HERE.parents[1] / "examples/digits/digits.onnx", tmp_path / "m.tier")
    kept = (next(iter(cases_of(path).values())) for path in HERE.glob("files_*.npz.xz"))
    version = slice(8, 12)
    assert (tmp_path / "m.tier").read_bytes()[version] in {
        case["file"][""][version].tobytes() for case in kept
    }
