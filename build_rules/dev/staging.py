"""`./dev build`: stages the command line, the libraries and the Python package under dist/."""

import email
import shutil
from collections.abc import Sequence
from pathlib import Path

import bazel
import elf
import environments
import notices
import symbol_versions
from shell import DIST, ROOT, output, run, say

CLI = "//tools/cli:tiercel"
_LITE = "//build_rules/release:libtiercel_lite.so"
_LITE_ARCHIVE = "//build_rules/release:libtiercel_lite.a"
_CUDA = "//build_rules/release:libtiercel_cuda.so"
_VULKAN = "//build_rules/release:libtiercel_vulkan.so"
_CONVERT = "//build_rules/release:libtiercel_convert.so"
_TEXT = "//build_rules/release:libtiercel_text.so"
_MEGENGINE_LITE = "//build_rules/release:liblite_shared.so"
_ABI3_MODULE = "//python/native:_native.abi3.so"
_MODULES = ["//python/native:_native.cpython-311-x86_64-linux-gnu.so", _ABI3_MODULE]
_LIST_OPERATORS = "//build_rules/release:list_operators"

# The sources that hold tables of algorithms or of loops; see dnn/selection.
TABLES = [
    "dnn/cpu/algorithms.cc",
    "dnn/cpu/simd/integer_gemm.cc",
    "dnn/cpu/simd/microkernels.cc",
    "dnn/cpu/simd/typed_kernels.cc",
    "dnn/reference/reference.cc",
    "lite/plan/planner.cc",
]

# Where the wheels of the `cuda` extra put NVIDIA's libraries, seen from tiercel/lib.
_NVIDIA_WHEELS = "$ORIGIN/../../nvidia/cu13/lib:$ORIGIN/../../nvidia/cudnn/lib"

METADATA = ROOT / "python/metadata/METADATA"

# The folder to put on PYTHONPATH for `import tiercel`.
PYTHON_PATH = DIST / "python"


def version() -> str:
    return str(email.message_from_string(METADATA.read_text())["Version"])


def _install(label: str, folder: Path, search_path: str | None = None) -> Path:
    source = bazel.built_file(label)
    elf.install(source, folder / source.name, search_path)
    return folder / source.name


def _copy_runtime(prefix: Path, arm64: bool) -> None:
    """Stages the runtime of the last build, with its headers and what CMake and pkg-config read."""
    lib = prefix / "lib"
    elf.install(bazel.built_file(_LITE), lib / "libtiercel_lite.so", None, arm64)
    shutil.copyfile(bazel.built_file(_LITE_ARCHIVE), lib / "libtiercel_lite.a")
    shutil.copytree(ROOT / "lite/include", prefix / "include")
    shutil.copytree(
        ROOT / "build_rules/release/files",
        lib,
        ignore=None if prefix == DIST else shutil.ignore_patterns("*convert*", "*text*"),
        copy_function=lambda source, copy: Path(copy).write_text(
            Path(source).read_text().replace("@VERSION@", version())
        ),
        dirs_exist_ok=True,
    )


def _stage_native(with_cuda: bool) -> None:
    lib = DIST / "lib"
    _copy_runtime(DIST, arm64=False)
    if with_cuda:
        _install(_CUDA, lib)
    _install(_VULKAN, lib)
    convert = _install(_CONVERT, lib, "$ORIGIN:$ORIGIN/tiercel")
    text = _install(_TEXT, lib, "$ORIGIN:$ORIGIN/tiercel")
    cli = _install(CLI, DIST / "bin", "$ORIGIN/../lib:$ORIGIN/../lib/tiercel")
    elf.bundle_dependencies([convert, text, cli], lib / "tiercel")
    for bundled in (lib / "tiercel").iterdir():
        symbol_versions.use_older_twins(bundled)
    megengine_lite = _install(_MEGENGINE_LITE, lib, "$ORIGIN:$ORIGIN/tiercel")
    # The library in MegEngine's wheel goes by this name.
    (lib / "liblite_shared_whl.so").symlink_to(megengine_lite.name)
    for folder in ("convert", "megengine_lite", "text"):
        shutil.copytree(ROOT / folder / "include", DIST / "include", dirs_exist_ok=True)


def _write_stub() -> None:
    """Writes the extension's type stub beside the package's sources, where Git ignores it."""
    python = environments.ensure("bindings") / "bin/python"
    folder = bazel.built_file(_ABI3_MODULE).parent
    stub = ROOT / "python/tiercel/_native.pyi"
    run(python, "-m", "nanobind.stubgen", "--quiet", "-i", folder, "-m", "_native", "-o", stub)


def build_stub() -> None:
    """Builds no more than a type checker needs."""
    bazel.build(_ABI3_MODULE)
    _write_stub()


def _stage_python(with_cuda: bool) -> None:
    _write_stub()
    package = PYTHON_PATH / "tiercel"
    unwanted = shutil.ignore_patterns("__pycache__", "*.a", "cmake", "pkgconfig", "*_whl.so")
    shutil.copytree(ROOT / "python/tiercel", package, ignore=unwanted)
    for folder in ("bin", "lib"):
        shutil.copytree(DIST / folder, package / folder, ignore=unwanted)
    shutil.copy(DIST / notices.FILE_NAME, package)
    # PyTorch finds its backend among the entry points.
    shutil.copytree(METADATA.parent, PYTHON_PATH / f"tiercel-{version()}.dist-info")
    for module in _MODULES:
        _install(module, package, "$ORIGIN/lib:$ORIGIN/lib/tiercel")
    if with_cuda:
        _install(_CUDA, package / "lib", _NVIDIA_WHEELS)


def stage() -> None:
    with_cuda = environments.find_cuda() is not None
    labels = [CLI, _LITE, _LITE_ARCHIVE, _VULKAN, _CONVERT, _TEXT, _MEGENGINE_LITE, *_MODULES]
    labels += [_CUDA] if with_cuda else []
    bazel.build(*labels)
    for folder in ("bin", "include", "lib", "python"):
        shutil.rmtree(DIST / folder, ignore_errors=True)
    _stage_native(with_cuda)
    notices.write(DIST / notices.FILE_NAME, labels)
    _stage_python(with_cuda)


def _selection_flags(models: Sequence[Path]) -> list[str]:
    bazel.build(_LIST_OPERATORS)
    listing = output(bazel.built_file(_LIST_OPERATORS), *(path.absolute() for path in models))
    steps = [line.split() for line in listing.splitlines()]
    names, operators, groups = (sorted({step[column] for step in steps}) for column in range(3))
    say(f"keeping the kernels of {', '.join(names)}")
    # Bazel splits this option at each comma that is not escaped.
    macros = {"OPERATORS": "\\,".join(operators), "GROUPS": "\\,".join(groups)}
    flags = [f"--per_file_copt={','.join(TABLES)}@-DTIERCEL_{k}={v}" for k, v in macros.items()]
    # Loading and planning happen once, so there size matters more than speed. The reference kernels
    # are a last resort.
    flags.append("--per_file_copt=^lite/,^serialization/,^dnn/reference/,/shape_inference@-Os")
    # Nothing throws through the runtime, and the tables would be an eighth of its size.
    return [*flags, "--copt=-fno-asynchronous-unwind-tables", "--copt=-fno-unwind-tables"]


def stage_runtime(arm64: bool, models: Sequence[Path] = ()) -> Path:
    """Stages only the runtime, with only the kernels that `models` need if any are given."""
    flags = [*([bazel.ARM64] if arm64 else []), *(_selection_flags(models) if models else [])]
    bazel.build(*flags, _LITE, _LITE_ARCHIVE)
    prefix = DIST / "-".join(["arm64" if arm64 else "x86_64", *(["small"] if models else [])])
    shutil.rmtree(prefix, ignore_errors=True)
    _copy_runtime(prefix, arm64)
    notices.write(prefix / notices.FILE_NAME, [_LITE, _LITE_ARCHIVE], flags)
    return prefix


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
