"""Saves the small models that the importers' tests load, as seeds: FOLDER LARGEST_SIZE"""

import hashlib
import sys
import tempfile
from pathlib import Path

import pytest

import tiercel

FOLDER, LARGEST = Path(sys.argv[1]), int(sys.argv[2])
# Larger ones take seconds to try. test/mge/oracle/seeds.py dumps their operators one by one.
LARGEST_DUMP = 6000
load = tiercel.load


def place(kind, contents):
    (FOLDER / kind).mkdir(parents=True, exist_ok=True)
    return FOLDER / kind / hashlib.sha1(contents).hexdigest()


def load_and_record(source, **options):
    model = load(source, **options)
    if not isinstance(source, bytes) or len(source) > LARGEST:
        return model
    # An ONNX model starts with its version, field 1.
    path = place("onnx" if source.startswith(b"\x08") else "mge", source)
    if not path.exists():
        if path.parent.name == "onnx" or len(source) <= LARGEST_DUMP:
            path.write_bytes(source)
        with tempfile.TemporaryDirectory() as scratch:
            (Path(scratch) / "source").write_bytes(source)
            tiercel.convert(Path(scratch) / "source", Path(scratch) / "m.tier")
            converted = (Path(scratch) / "m.tier").read_bytes()
        if len(converted) <= LARGEST:
            place("tier", converted).write_bytes(converted)
    return model


tiercel.load = load_and_record
sys.exit(pytest.main(["-q", "test/onnx", "test/mge/test_agreement.py"]))
