"""`./dev format` and `./dev lint`."""

from dataclasses import dataclass
from pathlib import Path

import bazel
import environments
import staging
from shell import DIST, ROOT, Argument, DevError, output, status

_CPP_SUFFIXES = {".c", ".cc", ".cu", ".cuh", ".h", ".hpp"}
_CRATE = Path("lite/rust/Cargo.toml")

# Buildifier would have the native C++ rules loaded from rules_cc, which is not downloaded.
_NATIVE_RULES = ["binary", "common", "import", "info", "library", "test", "toolchain"]
_WARNINGS = "-warnings=" + ",".join(f"-native-cc-{rule}" for rule in _NATIVE_RULES)


@dataclass
class _Sources:
    cpp: list[Path]
    starlark: list[Path]
    python: list[Path]
    crates: list[Path]  # Their manifests.


def _find_sources(paths: list[str]) -> _Sources:
    listing = output("git", "ls-files", "-z", "-co", "--exclude-standard", "--", *paths)
    files = [Path(name) for name in listing.split("\0") if (ROOT / name).is_file()]
    if not files:
        raise DevError(f"no files under {' '.join(paths)} (paths start at the checkout's root)")
    return _Sources(
        cpp=[f for f in files if f.suffix in _CPP_SUFFIXES],
        starlark=[f for f in files if f.name.endswith(("BUILD", "WORKSPACE", ".bzl"))],
        python=[f for f in files if f.suffix in (".py", ".pyi")],
        crates=[_CRATE] if any(f.is_relative_to(_CRATE.parent) for f in files) else [],
    )


def _is_test(file: Path) -> bool:
    if file.is_relative_to("test/zoo"):  # Examples and benchmarks use it too.
        return False
    return file.parts[0] == "test" or file.stem == "conftest" or "test" in file.stem.split("_")


def _targets_under(paths: list[str], cpp: list[Path]) -> list[str]:
    """Returns the patterns of the Bazel packages that hold the given C++ files."""
    if not paths:
        return ["//..."]
    packages = {next(p for p in file.parents if (ROOT / p / "BUILD").exists()) for file in cpp}
    return [f"//{package}:all" for package in sorted(packages) if package != Path()]


def _cargo(sources: _Sources, *arguments: str) -> tuple[list[Argument], list[Path]]:
    if not sources.crates:  # Spares installing Rust.
        return [], []
    variables = {
        **environments.cargo_variables(),
        "CARGO_TARGET_DIR": environments.CACHE / "cargo",
        "RUSTFLAGS": "-Dwarnings",
        "TIERCEL_PREFIX": DIST,  # Nothing is linked, so it need not exist.
    }
    settings = [f"{name}={value}" for name, value in variables.items()]
    return ["env", *settings, "cargo", *arguments, "--manifest-path"], sources.crates


def _run_all(steps: dict[str, tuple[list[Argument], list[Path] | list[str]]]) -> None:
    """Runs each command that has something to work on, and then names those that failed."""
    failed = [name for name, (tool, items) in steps.items() if items and status(*tool, *items)]
    if failed:
        raise DevError(f"not clean: {', '.join(failed)}")


def format_files(paths: list[str]) -> None:
    native = environments.ensure("native") / "bin"
    ruff = environments.ensure("python") / "bin/ruff"
    sources = _find_sources(paths)
    _run_all(
        {
            "clang-format": ([native / "clang-format", "-i"], sources.cpp),
            "buildifier": ([native / "buildifier", "-lint=fix", _WARNINGS], sources.starlark),
            "ruff check": ([ruff, "check", "--quiet", "--fix-only"], sources.python),
            "ruff format": ([ruff, "format", "--quiet"], sources.python),
            "rustfmt": _cargo(sources, "fmt"),
        }
    )


def lint_files(paths: list[str]) -> None:
    native = environments.ensure("native") / "bin"
    python = environments.ensure("python") / "bin"
    sources = _find_sources(paths)
    typed = [f for f in sources.python if not _is_test(f)]
    if typed:
        staging.build_stub()
    buildifier: list[Argument] = [native / "buildifier", "-mode=check", "-lint=warn", _WARNINGS]
    _run_all(
        {
            "clang-format": ([native / "clang-format", "--dry-run", "--Werror"], sources.cpp),
            "buildifier": (buildifier, sources.starlark),
            "ruff format": ([python / "ruff", "format", "--check"], sources.python),
            "ruff check": ([python / "ruff", "check"], sources.python),
            "mypy": ([python / "mypy"], typed),
            "rustfmt": _cargo(sources, "fmt", "--check"),
            "clippy": _cargo(
                sources, "clippy", "--quiet", "--offline", "--all-targets", "--all-features"
            ),
            "clang-tidy": (
                bazel.command("build", "--config=clang_tidy"),
                _targets_under(paths, sources.cpp),
            ),
        }
    )
