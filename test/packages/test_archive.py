"""The archive, from C, C++, CMake, pkg-config and Java."""

import os
import re
import shlex
from pathlib import Path

import pytest

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


@pytest.fixture
def pkg_config(run, prefix):
    env = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    return lambda *arguments: shlex.split(run("pkg-config", *arguments, env=env))


@pytest.fixture
def build(run, copied, prefix):
    def build_example(name, *flags):
        compiler, standard = ("CC", "c99") if name.endswith(".c") else ("CXX", "c++17")
        source = copied("examples/api") / name
        program = source.with_suffix("")
        flags += (f"-std={standard}", *WARNINGS, f"-Wl,-rpath,{prefix}/lib", "-o", program)
        run(os.environ[compiler], source, *flags)
        return program

    return build_example


@pytest.fixture
def cmake(run, copied, prefix):
    def build_project(folder):
        source = copied(folder)
        options = [
            "-GNinja",
            f"-DCMAKE_PREFIX_PATH={prefix}",
            f"-DCMAKE_C_FLAGS={' '.join(WARNINGS)}",
        ]
        run("cmake", "-S", source, "-B", source / "build", *options)
        run("cmake", "--build", source / "build")
        return source / "build"

    return build_project


def test_a_c_program_builds_with_pkg_config(run, build, pkg_config, digits):
    assert run(build("classify.c", *pkg_config("--cflags", "--libs", "tiercel")), digits) == "7\n"


def test_a_cpp_program_runs_onnx_directly(run, build, pkg_config, digits_onnx):
    program = build("classify.cc", *pkg_config("--cflags", "--libs", "tiercel-convert"))
    assert run(program, digits_onnx) == "7\n"


def test_a_cmake_project_links_each_library(run, cmake, digits, digits_onnx):
    built = cmake("examples/api")
    assert run(built / "classify_c", digits) == "7\n"
    assert run(built / "classify_static", digits) == "7\n"
    assert "libtiercel" not in run("ldd", built / "classify_static")
    assert run(built / "classify_cpp", digits_onnx) == "7\n"


def test_the_java_library_builds_against_it(run, cmake):
    names = run(os.environ["NM"], "-Dj", "--defined-only", cmake("java") / "libtiercel_jni.so")
    assert "Java_tiercel_Native_run" in names.split()


def test_the_packages_have_the_librarys_version(run, prefix, pkg_config):
    (version,) = pkg_config("--modversion", "tiercel")
    assert version in run(prefix / "bin/tiercel", "--version").split()


def test_it_has_the_notices(checkout, prefix):
    name = "THIRD_PARTY_NOTICES.txt"
    assert (prefix / name).read_text() == (checkout / "dist" / name).read_text()


def test_each_name_is_the_c_apis_and_has_one_home(run, prefix):
    def exports(library, *flags):
        return run(os.environ["NM"], "-gj", "--defined-only", *flags, library).split()

    names = [name for file in prefix.glob("lib/libtiercel_*.so") for name in exports(file, "-D")]
    assert [name for name in names if not name.startswith("tiercel_")] == []
    assert len(names) == len(set(names))
    lite = prefix / "lib/libtiercel_lite"
    assert exports(f"{lite}.a") == exports(f"{lite}.so", "-D")


@pytest.mark.parametrize("name", ["liblite_shared.so", "liblite_shared_whl.so"])
def test_megengine_lites_library_exports_what_its_headers_declare(run, prefix, name):
    header = prefix / "include/lite-c/global_c.h"
    run(os.environ["CC"], "-std=c99", *WARNINGS, "-fsyntax-only", header)
    text = "".join(path.read_text() for path in header.parent.iterdir())
    declared = re.findall(r"^(?:extern )?LITE_API [^(;]*?(\w+)[(;]", text, re.M)
    exported = run(os.environ["NM"], "-Dj", "--defined-only", prefix / "lib" / name).split()
    assert sorted(exported) == sorted(declared)


def test_nothing_is_loaded_from_the_toolchain(run, prefix):
    toolchain = str(Path(os.environ["CC"]).parents[1])
    for binary in [prefix / "bin/tiercel", *prefix.glob("lib/*.so")]:
        libraries = run("ldd", binary)
        assert "not found" not in libraries
        assert toolchain not in libraries
