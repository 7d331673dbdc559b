"""Uses what `./dev build` and `./dev wheel` stage as a user would. Run by `./dev test --full`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits/digits.onnx"
C_LIBRARY = {"ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0"}
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """A moved copy, so that nothing is found by its old path."""
    folder = tmp_path_factory.mktemp("dist")
    for name in ("bin", "include", "lib"):
        shutil.copytree(ROOT / "dist" / name, folder / name)
    return folder


@pytest.fixture(scope="module")
def tier(dist):
    run(dist / "bin/tiercel", "convert", DIGITS, dist / "digits.tier")
    return dist / "digits.tier"


def build(dist, tmp_path, source, *libraries):
    compiler, standard = ("CC", "c99") if source.endswith(".c") else ("CXX", "c++17")
    program = tmp_path / "classify"
    flags = [f"-std={standard}", *WARNINGS, f"-I{dist}/include", f"-L{dist}/lib"]
    flags += [f"-Wl,-rpath,{dist}/lib", "-o", program]
    run(os.environ[compiler], ROOT / "examples/api" / source, *flags, *libraries)
    return program


def test_a_c_program_links_the_shared_library(dist, tier, tmp_path):
    assert run(build(dist, tmp_path, "classify.c", "-ltiercel_lite"), tier) == "7\n"


def test_a_c_program_links_the_static_library(dist, tier, tmp_path):
    libraries = [dist / "lib/libtiercel_lite.a", "-lm", "-ldl", "-pthread"]
    assert run(build(dist, tmp_path, "classify.c", *libraries), tier) == "7\n"


def test_a_cpp_program_runs_onnx_directly(dist, tmp_path):
    program = build(dist, tmp_path, "classify.cc", "-ltiercel_convert", "-ltiercel_lite")
    assert run(program, DIGITS) == "7\n"


def test_the_runtime_needs_only_the_c_library(dist):
    needed = run(os.environ["PATCHELF"], "--print-needed", dist / "lib/libtiercel_lite.so")
    assert set(needed.split()) <= C_LIBRARY


def test_each_name_is_the_c_apis_and_has_one_home(dist):
    def exports(library, *flags):
        return run(os.environ["NM"], "-gj", "--defined-only", *flags, library).split()

    names = [name for library in dist.glob("lib/*.so") for name in exports(library, "-D")]
    assert [name for name in names if not name.startswith("tiercel_")] == []
    assert len(names) == len(set(names))
    lite = dist / "lib/libtiercel_lite"
    assert exports(f"{lite}.a") == exports(f"{lite}.so", "-D")


def test_nothing_is_loaded_from_the_toolchain(dist):
    toolchain = str(Path(os.environ["CC"]).parents[1])
    for binary in [dist / "bin/tiercel", *dist.glob("lib/*.so")]:
        libraries = run("ldd", binary)
        assert "not found" not in libraries
        assert toolchain not in libraries


def test_the_wheel_works_in_a_new_environment(tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    tools = tmp_path / "venv/bin"
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run(tools / "pip", "install", "--quiet", os.environ["TIERCEL_WHEEL"], env=clean)
    run(tools / "tiercel", "convert", DIGITS, "digits.tier", cwd=tmp_path, env=clean)
    script = """if True:
        import numpy, tiercel
        seven = numpy.ones((1, 1, 8, 8), "float32")
        seven[..., 0, 2:7] = seven[..., 3, 2:7] = 0
        seven[..., range(8), [6, 5, 5, 4, 4, 3, 3, 2]] = 0
        print(tiercel.load("digits.tier").run({"input": seven})["logits"].argmax())"""
    assert run(tools / "python", "-c", script, cwd=tmp_path, env=clean) == "7\n"
