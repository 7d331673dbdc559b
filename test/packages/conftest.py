"""These tests use what `./dev` stages and packs as a user would, from outside the checkout.

`./dev test` names the packages and the compilers in environment variables.
"""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def run():
    """Runs a command that must succeed, and gives what it printed."""

    def run_command(*command, text=True, **options):
        done = subprocess.run(command, stdout=subprocess.PIPE, text=text, **options)
        if done.returncode:
            print(done.stdout)
        done.check_returncode()
        return done.stdout

    return run_command


@pytest.fixture(scope="session")
def checkout():
    return ROOT


@pytest.fixture(scope="session")
def copied(tmp_path_factory):
    """Gives a copy of a folder of the checkout."""

    def copy(folder):
        unwanted = shutil.ignore_patterns("target")
        return shutil.copytree(
            ROOT / folder, tmp_path_factory.mktemp("copy") / "a", ignore=unwanted
        )

    return copy


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """The unpacked archive."""
    folder = tmp_path_factory.mktemp("archive")
    with tarfile.open(os.environ["TIERCEL_ARCHIVE"]) as archive:
        archive.extractall(folder, filter="data")
    (only,) = folder.iterdir()
    return only


@pytest.fixture(scope="session")
def digits_onnx():
    return ROOT / "examples/digits/digits.onnx"


@pytest.fixture(scope="session")
def digits(run, prefix, digits_onnx, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "digits.tier"
    run(prefix / "bin/tiercel", "convert", digits_onnx, path)
    return path


@pytest.fixture(scope="session")
def all_cases(tmp_path_factory):
    from test.packages import cases  # It needs the staged Python package, which not all parts give.

    return cases.all_cases(tmp_path_factory.mktemp("cases"))


@pytest.fixture(scope="session")
def build_runner(run, tmp_path_factory):
    """Builds runners/run_cases.c against an installed package, and gives the program's folder."""

    def build(target, prefix):
        tools = json.loads(os.environ["TIERCEL_TOOLCHAINS"])[target]
        folder = tmp_path_factory.mktemp(target)
        options = [f"--toolchain={tools['file']}", f"-Dtiercel_DIR={prefix}/lib/cmake/tiercel"]
        options.append(f"-DLIBRARY={'lite_static' if target == 'arm64-musl' else 'lite'}")
        env = os.environ | tools["variables"]
        run(
            "cmake",
            "-GNinja",
            "-S",
            ROOT / "test/packages/runners",
            "-B",
            folder,
            *options,
            env=env,
        )
        run("cmake", "--build", folder, env=env)
        return folder

    return build
