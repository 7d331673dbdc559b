"""`./dev build --target`: builds the source package, as a user would, for another platform."""

import contextlib
import fcntl
import os
import shlex
import shutil
import tarfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import bazel
import environments
import notices
import source
import staging
from shell import DIST, ROOT, run

# Zig's name for each target, and CMake's for its system and its processor.
_ZIG_TARGETS = {
    "arm64-musl": ("aarch64-linux-musl", "Linux", "aarch64"),
    "macos-arm64": ("aarch64-macos.13.0", "Darwin", "arm64"),
    "windows-x86_64": ("x86_64-windows-gnu", "Windows", "AMD64"),
}
_WITH_VULKAN = ("arm64-musl", "windows-x86_64")
_WEB_TARGETS = ("wasm", "wasm-threads")
TARGETS = sorted([*_ZIG_TARGETS, *_WEB_TARGETS])

# All checkouts share it, so a second build compiles only the files that differ.
_WORK = environments.CACHE / "ports"
_SOURCES = _WORK / "sources"


@dataclass
class Toolchain:
    file: Path  # For CMake.
    variables: dict[str, str] = field(default_factory=dict)  # Of the environment.
    licences: dict[str, Path] = field(default_factory=dict)  # Of what it links in, by their titles.
    options: list[str] = field(default_factory=list)


def _write_if_different(path: Path, content: bytes) -> Path:
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return path


def _toolchain_file(target: str, **settings: str | Path) -> Path:
    lines = [f'set(CMAKE_{name} "{value}")\n' for name, value in settings.items()]
    return _write_if_different(_WORK / target / "toolchain.cmake", "".join(lines).encode())


def _native(target: str) -> Toolchain:
    """The pinned GCC or Clang, with the Java library. Clang, as in the NDK, also builds text."""
    prefix = environments.ensure("native")
    c, cxx = (str(environments.native_tool(tool)) for tool in ("gcc", "g++"))
    if target == "clang":
        triple = "x86_64-conda-linux-gnu"
        flags = f"--target={triple};--gcc-toolchain={prefix};--sysroot={prefix}/{triple}/sysroot"
        c, cxx = (f"{prefix}/bin/{tool}-22;{flags}" for tool in ("clang", "clang++"))
    file = _toolchain_file(target, C_COMPILER=c, CXX_COMPILER=cxx)
    # The machine's own libstdc++ may be older.
    options = [f"-DCMAKE_{kind}_LINKER_FLAGS=-static-libstdc++" for kind in ("EXE", "SHARED")]
    variables = {"JAVA_HOME": str(prefix / "lib/jvm")}
    options += ["-DTIERCEL_JAVA=ON", f"-DTIERCEL_TEXT={target == 'clang'}"]
    if target == "clang":
        text = environments.ensure("text")
        options += [f"-DCMAKE_PREFIX_PATH={text}", f"-DCMAKE_INSTALL_RPATH={text}/lib"]
    return Toolchain(file, variables, options=options)


def _zig(target: str) -> Toolchain:
    zig = next(environments.ensure("cross").glob("lib/python3.12/site-packages/ziglang"))
    triple, system, processor = _ZIG_TARGETS[target]

    def script(tool: str, *arguments: str) -> Path:
        command = shlex.join([str(zig / "zig"), tool, *arguments])
        text = (ROOT / "build_rules/dev/zig.sh").read_text().replace("@COMMAND@", command)
        path = _write_if_different(_WORK / target / f"zig-{tool}", text.encode())
        path.chmod(0o755)
        return path

    # Unasked, Zig adds debugging information and a sanitizer.
    flags = ["-target", triple, "-g0", "-s", "-O2"]
    file = _toolchain_file(
        target,
        SYSTEM_NAME=system,
        SYSTEM_PROCESSOR=processor,
        C_COMPILER=script("cc", *flags),
        CXX_COMPILER=script("c++", *flags),
        AR=script("ar"),
        RANLIB=script("ranlib"),
        STRIP="",
        INSTALL_NAME_TOOL="true",
        LINK_DEPENDS_USE_LINKER="OFF",
    )
    licences = {"libc++ and Zig's runtime": zig / "lib/libcxx/LICENSE.TXT", "Zig": zig / "LICENSE"}
    licences |= {"Linux": {"musl": zig / "lib/libc/musl/COPYRIGHT"}}.get(system, {})
    licences |= {"Windows": {"MinGW-w64": zig / "lib/libc/mingw/COPYING"}}.get(system, {})
    caches = {f"ZIG_{kind}_CACHE_DIR": str(_WORK / "zig") for kind in ("GLOBAL", "LOCAL")}
    return Toolchain(file, caches, licences)


def _emscripten(target: str) -> Toolchain:
    home = next(environments.ensure("web").glob("lib/emscripten-*"))
    return Toolchain(
        home / "cmake/Modules/Platform/Emscripten.cmake",
        {"EM_BINARYEN_ROOT": str(environments.ensure("binaryen"))},
        {
            "Emscripten": home / "LICENSE",
            "libc++": home / "system/lib/libcxx/LICENSE.TXT",
            "musl": home / "system/lib/libc/musl/COPYRIGHT",
        },
        [f"-DTIERCEL_WEB_THREADS={target == 'wasm-threads'}"],
    )


def toolchain(target: str) -> Toolchain:
    """For one of TARGETS, or for "clang" or "gcc", which build for this machine."""
    if target in _WEB_TARGETS:
        chosen = _emscripten(target)
    else:
        chosen = _zig(target) if target in _ZIG_TARGETS else _native(target)
    chosen.variables["PATH"] = f"{environments.ensure('packages')}/bin:{os.environ['PATH']}"
    return chosen


@contextlib.contextmanager
def _unpacked(package: Path) -> Iterator[Path]:
    """Keeps the times of the files that have not changed, and other checkouts out meanwhile."""
    _WORK.mkdir(parents=True, exist_ok=True)
    with (_WORK / "lock").open("w") as lock, tarfile.open(package) as archive:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stale = {path for path in _SOURCES.rglob("*") if path.is_file()}
        for member in archive:
            if content := archive.extractfile(member):
                path = _SOURCES / member.name.partition("/")[2]
                _write_if_different(path, content.read()).chmod(member.mode)
                stale.discard(path)
        for path in stale:
            path.unlink()
        yield _SOURCES


def _add_page(folder: Path) -> None:
    shutil.copytree(ROOT / "examples/web", folder, dirs_exist_ok=True)
    bazel.build(staging.CLI)
    digits = ROOT / "examples/digits/digits.onnx"
    run(bazel.built_file(staging.CLI), "convert", digits, folder / "digits.tier")


def stage(target: str, models: Sequence[Path] = ()) -> Path:
    """Builds and installs the runtime, with only the kernels of `models` if any are given."""
    tools = toolchain(target)
    prefix = DIST / (f"{target}-small" if models else target)
    configuration = "MinSizeRel" if models else "Release"
    tree = _WORK / target / ("build-small" if models else "build")
    options = [
        *("-GNinja", "--log-level=WARNING", f"--toolchain={tools.file}", *tools.options),
        f"-DCMAKE_BUILD_TYPE={configuration}",
        *("-DCMAKE_INSTALL_LIBDIR=lib", "-DTIERCEL_WERROR=ON"),
        "-DCMAKE_INSTALL_MESSAGE=NEVER",
        f"-DTIERCEL_VULKAN={target in _WITH_VULKAN and not models}",
        f"-DTIERCEL_HOST_CXX={environments.native_tool('g++')}",
        f"-DTIERCEL_MODELS={';'.join(str(model.absolute()) for model in models)}",
    ]
    cmake = environments.ensure("packages") / "bin/cmake"
    with _unpacked(source.write_package()) as sources:
        run(cmake, "-S", sources, "-B", tree, *options, env=tools.variables)
        run(cmake, "--build", tree, "--", "-k0", env=tools.variables)
        shutil.rmtree(prefix, ignore_errors=True)
        strip = [] if target in TARGETS else ["--strip"]  # The others' linkers have.
        run(cmake, "--install", tree, "--prefix", prefix, *strip, env=tools.variables)
    built = [name for name in source.LIBRARIES if any(prefix.glob(f"lib/*tiercel_{name}.*"))]
    labels = [source.LIBRARIES[name][0] for name in built]
    notices.write_without_gcc(prefix / "share/tiercel" / notices.FILE_NAME, labels, tools.licences)
    if target in _WEB_TARGETS:
        _add_page(prefix / "web")
        shutil.copy(prefix / "share/tiercel" / notices.FILE_NAME, prefix / "web")
    return prefix
