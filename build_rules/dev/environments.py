"""Installs the environments of build_rules/environments into a cache that checkouts share."""

import fcntl
import os
import shutil
import sys
from pathlib import Path

from shell import ROOT, run, say

_RATTLER = "py-rattler==0.26.*"
_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("TIERCEL_DEV_CACHE") or _USER_CACHE / "tiercel").resolve()


def _bootstrap_python() -> Path:
    folder = CACHE / "bootstrap"
    stamp = folder / "installed"
    python = folder / "bin/python"
    if not (python.exists() and stamp.exists() and stamp.read_text() == _RATTLER):
        run(sys.executable, "-m", "venv", "--clear", folder)
        run(python, "-m", "pip", "install", "--quiet", _RATTLER)
        stamp.write_text(_RATTLER)
    return python


def _read_specs(name: str) -> list[str]:
    lines = (ROOT / f"build_rules/environments/{name}.txt").read_text().splitlines()
    return [spec for line in lines if (spec := line.partition("#")[0].strip())]


def _install(prefix: Path, specs: list[str]) -> None:
    """Installs conda-forge packages, then runs pip on the lines that start with "pip:"."""
    conda_specs = [spec for spec in specs if not spec.startswith("pip:")]
    run(_bootstrap_python(), Path(__file__).with_name("install_packages.py"), prefix, *conda_specs)
    for spec in specs:
        if spec.startswith("pip:"):
            run(prefix / "bin/python", "-m", "pip", "install", "--quiet", *spec.split()[1:])


def ensure(name: str) -> Path:
    """Returns the prefix of an environment, first bringing it up to date with its file.

    The prefix is updated in place, so paths and Bazel's cache entries stay valid. A checkout that
    asks for a subset of what is installed leaves the prefix alone, so that two checkouts at
    different commits do not undo each other's additions.
    """
    prefix = CACHE / name
    stamp = CACHE / f"{name}.installed"
    specs = _read_specs(name)

    def is_current() -> bool:
        return prefix.is_dir() and stamp.exists() and set(specs) <= {*stamp.read_text().split("\n")}

    if is_current():
        return prefix
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_current():
            say(f"installing the {name} environment into {prefix}")
            stamp.unlink(missing_ok=True)
            _install(prefix, specs)
            stamp.write_text("\n".join(specs))
    return prefix


def python(models: bool = False) -> Path:
    """Returns the interpreter of the light environment, or of the one that has PyTorch."""
    return ensure("models" if models else "python") / "bin/python"


def native_tool(name: str) -> Path:
    """Returns a program of the toolchain, such as "patchelf" or "g++"."""
    folder = ensure("native") / "bin"
    prefixed = folder / f"x86_64-conda-linux-gnu-{name}"
    return prefixed if prefixed.exists() else folder / name


def cargo_variables() -> dict[str, str]:
    """Returns the environment variables under which `cargo` is the pinned one, with our linker."""
    return {
        "PATH": f"{ensure('rust')}/bin:{os.environ['PATH']}",
        "CARGO_HOME": str(CACHE / "cargo"),  # Otherwise rustup's `cargo-clippy` would come first.
        "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER": str(native_tool("gcc")),
    }


def arm64_tool(name: str) -> Path:
    """Returns a program of the cross toolchain, such as "gcc"."""
    return ensure("arm64") / f"bin/aarch64-conda-linux-gnu-{name}"


def arm64_emulator() -> list[str]:
    """Returns what to put before an arm64 program to run it."""
    prefix = ensure("arm64")
    return [f"{prefix}/bin/qemu-execve-aarch64", "-L", f"{prefix}/aarch64-conda-linux-gnu/sysroot"]


def find_googletest() -> Path | None:
    """Returns the folder of GoogleTest's sources, from which the arm64 tests build it."""
    folder = Path(os.environ.get("TIERCEL_GOOGLETEST", "/usr/src/googletest"))
    return folder.absolute() if folder.is_dir() else None


def find_cuda() -> Path | None:
    """Returns the CUDA toolkit's folder. TIERCEL_CUDA overrides the search; "none" disables it."""
    if chosen := os.environ.get("TIERCEL_CUDA"):
        return None if chosen == "none" else Path(chosen).absolute()
    candidates = [Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))]
    if nvcc := shutil.which("nvcc"):
        candidates.append(Path(nvcc).resolve().parents[1])
    return next((folder for folder in candidates if (folder / "bin/nvcc").exists()), None)
