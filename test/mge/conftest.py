import io
import lzma
import os
from pathlib import Path

import numpy as np
import pytest

# The full tests point this at networks that MegEngine has just dumped.
FOLDER = Path(os.environ.get("TIERCEL_MGE_FIXTURES") or Path(__file__).with_name("fixtures"))


class Fixture:
    """Files and MegEngine's results on them, as oracle/recording.py describes."""

    def __init__(self, name):
        path = next(FOLDER.glob(f"{name}.npz*"))
        compressed = path.suffix == ".xz"
        self.arrays = np.load(
            io.BytesIO(lzma.decompress(path.read_bytes())) if compressed else path
        )

    def keys(self, prefix):
        return [key.removeprefix(prefix) for key in self.arrays if key.startswith(prefix)]

    def file(self, form):
        return self.arrays[f"file/{form}"].tobytes()

    def values(self, kind, run=0):
        return {name: self.arrays[f"{kind}/{run}/{name}"] for name in self.keys(f"{kind}/{run}/")}

    def runs(self):
        numbers = sorted({key.partition("/")[0] for key in self.keys("input/")})
        return [(self.values("input", run), self.values("output", run)) for run in numbers]


@pytest.fixture(scope="session")
def recorded():
    return Fixture


def pytest_generate_tests(metafunc):
    """Gives a test that takes `name` and `form` every file that has results."""
    if {"name", "form"} <= set(metafunc.fixturenames):
        fixtures = {path.name.partition(".")[0] for path in FOLDER.glob("*.npz*")} - {"refused"}
        pairs = [(name, form) for name in sorted(fixtures) for form in Fixture(name).keys("file/")]
        metafunc.parametrize(("name", "form"), pairs)
