"""Every dump gives what MegEngine gave, at the dumped shapes and at others."""

import numpy as np
import pytest

import tiercel

FLOAT16_FORMS = ("io16xc32", "ioc16")
# Their integer outputs come from rounding real numbers.
ROUNDED = ("int8_operators", "int8_layouts")


def disagreement(name, form, found, expected):
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f"{found.dtype} {found.shape} for {expected.dtype} {expected.shape}"
    difference = found.astype(np.float64) - expected
    if expected.dtype.kind == "f":
        error = np.linalg.norm(difference) / (np.linalg.norm(expected.astype(np.float64)) or 1)
        limit = 1e-2 if form.endswith(FLOAT16_FORMS) else 1e-4
    else:
        error, limit = np.abs(difference).max(initial=0), int(name in ROUNDED)
    return None if error <= limit else f"error {error:.3g}"


def check(fixture, name, form, **options):
    model = tiercel.load(fixture.file(form), **options)
    for inputs, expected in fixture.runs():
        found = model.run(inputs)
        assert list(found) == list(expected)
        wrong = {key: disagreement(name, form, found[key], expected[key]) for key in expected}
        assert not {key: reason for key, reason in wrong.items() if reason}


@pytest.mark.parametrize("optimize", [True, False], ids=["optimized", "as_imported"])
def test_cpu(recorded, name, form, optimize):
    check(recorded(name), name, form, optimize=optimize)


@pytest.mark.gpu
@pytest.mark.skipif(not tiercel.backend.supports_device("CUDA"), reason="needs a CUDA GPU")
def test_gpu(recorded, name, form):
    check(recorded(name), name, form, device="cuda")
