"""A program written against a release keeps working in every later one."""

import os
import subprocess
from pathlib import Path

from test.compatibility.interface import DIST, current_facts, kept_facts

HERE = Path(__file__).parent


def test_nothing_was_removed_or_changed():
    assert sorted(kept_facts() - current_facts()) == []


def test_each_addition_is_on_record():
    assert sorted(current_facts() - kept_facts()) == [], "run test/compatibility/interface.py"


def test_the_first_releases_client_still_runs(tmp_path):
    command = [os.environ["CC"], "-std=c99", "-Wall", "-Werror", HERE / "client_1.c"]
    command += [f"-L{DIST}/lib", f"-Wl,-rpath,{DIST}/lib", "-ltiercel_lite"]
    subprocess.run([*command, "-o", tmp_path / "client"], check=True)
    printed = subprocess.check_output([tmp_path / "client", HERE / "affine_1.tier"], text=True)
    assert printed.splitlines() == [
        "x: float32, rank 2, batch by 3",
        "y: -7 23",
        "a wrong shape: code 1",
        "allocated: some, and left: 0",
    ]
