"""`./dev build`: stages the command line, the libraries and the Python package under dist/."""

import shutil
from pathlib import Path

import bazel
import elf
import environments
from shell import DIST, ROOT

CLI = "//tools/cli:tiercel"
_LITE = "//build_rules/release:libtiercel_lite.so"
_LITE_ARCHIVE = "//build_rules/release:libtiercel_lite.a"
_CUDA = "//build_rules/release:libtiercel_cuda.so"
_CONVERT = "//build_rules/release:libtiercel_convert.so"
_EXTENSION = "//python/native:_native.abi3.so"

_HEADER_FOLDERS = ["lite/include", "tools/convert/include"]

# The folder to put on PYTHONPATH for `import tiercel`.
PYTHON_PATH = DIST / "python"


def _install(label: str, folder: Path, search_path: str | None = None) -> Path:
    source = bazel.built_file(label)
    elf.install(source, folder / source.name, search_path)
    return folder / source.name


def _stage_native(with_cuda: bool) -> None:
    lib = DIST / "lib"
    _install(_LITE, lib)
    if with_cuda:
        _install(_CUDA, lib)
    convert = _install(_CONVERT, lib, "$ORIGIN/tiercel")
    cli = _install(CLI, DIST / "bin", "$ORIGIN/../lib:$ORIGIN/../lib/tiercel")
    elf.bundle_dependencies([convert, cli], lib / "tiercel")
    shutil.copyfile(bazel.built_file(_LITE_ARCHIVE), lib / "libtiercel_lite.a")
    for folder in _HEADER_FOLDERS:
        shutil.copytree(ROOT / folder, DIST / "include", dirs_exist_ok=True)


def _stage_python() -> None:
    package = PYTHON_PATH / "tiercel"
    unwanted = shutil.ignore_patterns("__pycache__", "*.a")
    shutil.copytree(ROOT / "python/tiercel", package, ignore=unwanted)
    for folder in ("bin", "lib"):
        shutil.copytree(DIST / folder, package / folder, ignore=unwanted)
    _install(_EXTENSION, package, "$ORIGIN/lib")


def stage() -> None:
    with_cuda = environments.find_cuda() is not None
    bazel.build(CLI, _LITE, _LITE_ARCHIVE, _CONVERT, _EXTENSION, *([_CUDA] if with_cuda else []))
    for folder in ("bin", "include", "lib", "python"):
        shutil.rmtree(DIST / folder, ignore_errors=True)
    _stage_native(with_cuda)
    _stage_python()


def python_variables(models: bool = False) -> dict[str, str]:
    """Returns the environment variables under which Python uses what is staged."""
    variables = {
        "PYTHONPATH": str(PYTHON_PATH),
        "TIERCEL_CLI": str(DIST / "bin/tiercel"),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "ORT_DISABLE_TELEMETRY": "1",
    }
    if models:
        # A PyPI package would load the system's older libstdc++ and break conda-forge's SciPy.
        variables["LD_PRELOAD"] = str(environments.ensure("models") / "lib/libstdc++.so.6")
    return variables
