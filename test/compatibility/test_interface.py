"""A program written against a release keeps working in every later one."""

import os
import subprocess
from pathlib import Path

from test.compatibility.interface import DIST, current_facts, kept_facts

HERE = Path(__file__).parent
PRINTED = ["x: float32, rank 2, batch by 3", "y: -7 23", "a wrong shape: code 1"]


def test_nothing_was_removed_or_changed():
    assert sorted(kept_facts() - current_facts()) == []


def test_each_addition_is_on_record():
    assert sorted(current_facts() - kept_facts()) == [], "run test/compatibility/interface.py"


def printed_by(client, compiler, libraries, folder):
    command = [*compiler, "-Wall", "-Werror", HERE / client, "-o", folder / "client"]
    subprocess.run([*command, f"-L{DIST}/lib", f"-Wl,-rpath,{DIST}/lib", *libraries], check=True)
    run = [folder / "client", HERE / "affine_1.tier"]
    return subprocess.check_output(run, text=True).splitlines()


def test_the_first_releases_c_client_still_runs(tmp_path):
    printed = printed_by("client_1.c", [os.environ["CC"], "-std=c99"], ["-ltiercel_lite"], tmp_path)
    assert printed == [*PRINTED, "allocated: some, and left: 0"]


def test_the_first_releases_cpp_client_still_builds_and_runs(tmp_path):
    compiler = [os.environ["CXX"], "-std=c++20", f"-I{DIST}/include"]
    libraries = ["-ltiercel_convert", "-ltiercel_lite"]
    assert printed_by("client_1.cc", compiler, libraries, tmp_path) == PRINTED
