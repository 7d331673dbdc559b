"""A program that follows a release's user docs keeps working.

A client is changed only by the upgrade steps of CHANGELOG.md.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
DIST = HERE.parents[1] / "dist"
DIGITS = HERE.parents[1] / "examples/digits"
AFFINE = HERE / "affine_1.tier"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def printed_by(*command, **options):
    return subprocess.check_output(command, text=True, **options).splitlines()


def build(client, compiler, *libraries):
    command = [*compiler, "-Wall", "-Werror", HERE / client, "-o", "client"]
    subprocess.run([*command, f"-L{DIST}/lib", f"-Wl,-rpath,{DIST}/lib", *libraries], check=True)
    return "./client"


def test_c():
    client = build("client_1.c", [os.environ["CC"], "-std=c99"], "-ltiercel_lite")
    assert printed_by(client, AFFINE) == [
        "x: float32, rank 2, batch by 3",
        "y: -7 23",
        "a wrong shape: code 1",
        "allocated: some, and left: 0",
    ]


def test_cpp():
    compiler = [os.environ["CXX"], "-std=c++17", f"-I{DIST}/include"]
    client = build("client_1.cc", compiler, "-ltiercel_convert", "-ltiercel_lite", "-pthread")
    assert printed_by(client, AFFINE, DIGITS / "digits.onnx") == [
        "run: -7 23",
        "again: -7 23",
        "has steps: 1",
        "in the background: -7 23",
        "a wrong shape: code 1",
        "gives logits",
        "gives logits",
    ]


def test_python():
    assert printed_by(sys.executable, HERE / "client_1.py", AFFINE, DIGITS) == [
        "[('x', 'float32', ('batch', 3))]",
        "[[-7. 23.]] [[-7. 23.]]",
        "[[-7. 23.]] {'cpu'}",
        "True True",
        "[[-7. 23.]]",
        "True 1",
        "(1, 10)",
    ]


def test_the_command_line():
    shutil.copytree(DIGITS, ".", dirs_exist_ok=True)
    env = os.environ | {"PATH": f"{DIST}/bin:{os.environ['PATH']}"}
    assert printed_by("sh", HERE / "client_1.sh", env=env) == [
        *['"label": "seven"'] * 5,
        "a missing file: 1",
        "a wrong command line: 2",
    ]
