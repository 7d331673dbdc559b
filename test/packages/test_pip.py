"""The wheel, the source distribution and a Git URL, each in a new virtual environment."""

import importlib.metadata
import os
import re
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

SEVEN = """if True:
    import importlib.metadata, numpy, tiercel
    assert tiercel.__version__ == importlib.metadata.version("tiercel")
    seven = numpy.ones((1, 1, 8, 8), "float32")
    seven[..., 0, 2:7] = seven[..., 3, 2:7] = 0
    seven[..., range(8), [6, 5, 5, 4, 4, 3, 3, 2]] = 0
    print(tiercel.load("digits.tier").run({"input": seven})["logits"].argmax())"""


@pytest.fixture
def classify_after_installing(run, digits_onnx, tmp_path):
    def install_and_classify(requirement):
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        options = {"cwd": tmp_path, "env": env}
        tools = tmp_path / "venv/bin"
        run(sys.executable, "-m", "venv", "--without-pip", tools.parent)
        pip = [sys.executable, "-m", "pip", "--python", tools / "python", "install", "--quiet"]
        run(*pip, "--no-compile", requirement, **options)
        run(tools / "tiercel", "convert", digits_onnx, "digits.tier", **options)
        return run(tools / "python", "-c", SEVEN, **options)

    return install_and_classify


def test_the_wheel(classify_after_installing):
    assert classify_after_installing(os.environ["TIERCEL_WHEEL"]) == "7\n"


def test_the_wheel_passes_the_packages_tests_on_a_later_python(run, checkout, tmp_path):
    """The other tests run on 3.11, which has a module of its own. This one loads the abi3 one."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    python = tmp_path / "venv/bin/python"
    run(os.environ["TIERCEL_LATER_PYTHON"], "-m", "venv", "--without-pip", python.parents[1])
    tools = [f"{name}=={importlib.metadata.version(name)}" for name in ("onnx", "pytest")]
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile"]
    run(*pip, os.environ["TIERCEL_WHEEL"], *tools, env=env)
    module = run(python, "-c", "from tiercel import _native; print(_native.__file__)", env=env)
    assert module.endswith("/_native.abi3.so\n")
    topics = ("control", "extension", "guest", "run", "values")
    tests = [f"python/tests/test_{topic}.py" for topic in topics]
    run(python, "-m", "pytest", "-p", "no:cacheprovider", *tests, cwd=checkout, env=env)


def test_the_wheel_runs_on_the_c_library_that_its_tag_names(run, digits_onnx, tmp_path):
    assert os.environ["TIERCEL_WHEEL"].endswith("-manylinux_2_28_x86_64.whl")
    with zipfile.ZipFile(os.environ["TIERCEL_WHEEL"]) as wheel:
        wheel.extractall(tmp_path)
    libraries = [*tmp_path.glob("tiercel/lib/tiercel/*")]
    needs = run(os.environ["READELF"], "--version-info", *libraries)
    assert max(map(int, re.findall(r"Name: GLIBCXX_3\.4\.(\d+)", needs))) <= 24

    # The compiler's own root holds glibc 2.28. Its libstdc++ is new, as the line above allows for.
    root = run(os.environ["CC"], "-print-sysroot").strip()
    search = f"{root}/lib64:{Path(os.environ['CC']).parents[1]}/lib"
    loader = [f"{root}/lib64/ld-linux-x86-64.so.2", "--library-path", search]
    program = tmp_path / "tiercel/bin/tiercel"
    run(*loader, program, "convert", digits_onnx, tmp_path / "a.tier", env={"LD_BIND_NOW": "1"})
    assert "logits" in run(*loader, program, "inspect", tmp_path / "a.tier")


def test_the_wheel_has_the_notices(checkout):
    name = "THIRD_PARTY_NOTICES.txt"
    with zipfile.ZipFile(os.environ["TIERCEL_WHEEL"]) as wheel:
        assert wheel.read(f"tiercel/{name}") == (checkout / "dist" / name).read_bytes()


def test_a_git_url_of_the_source_distribution(run, classify_after_installing, tmp_path):
    """One build tests both. Bazel's cache has the objects already, so it compiles nothing."""
    with tarfile.open(os.environ["TIERCEL_SDIST"]) as sdist:
        sdist.extractall(tmp_path / "unpacked", filter="data")
    (source,) = (tmp_path / "unpacked").iterdir()
    assert "Name: tiercel\n" in (source / "PKG-INFO").read_text()
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run(*git, "init", "--quiet")
    run(*git, "add", ".")
    run(*git, "commit", "--quiet", "--no-gpg-sign", "--message=Import")
    assert classify_after_installing(f"git+{source.as_uri()}") == "7\n"
