"""Makes built programs and libraries independent of the machine that built them."""

import shutil
from pathlib import Path

import environments
from shell import output, run

# Every Linux system has its own, and a process must not hold two.
_SYSTEM_LIBRARIES = frozenset({"libgcc_s.so.1", "libstdc++.so.6"})


def install(source: Path, destination: Path, search_path: str | None, arm64: bool = False) -> None:
    """Writes a stripped copy that looks for libraries in `search_path`, and not where it did."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    tool = environments.arm64_tool if arm64 else environments.native_tool
    run(tool("strip"), "--strip-unneeded", source, "-o", destination)
    destination.chmod(0o755)
    patchelf = environments.native_tool("patchelf")
    setting = ["--set-rpath", search_path] if search_path else ["--remove-rpath"]
    if "libstdc++.so.6" in output(patchelf, "--print-needed", destination).split():
        # Unlike a RUNPATH, an RPATH leaves the program's own in force. A conda Python then loads
        # its own libstdc++, which the packages that it imports after ours need.
        setting.append("--force-rpath")
    run(patchelf, *setting, destination)


def bundle_dependencies(binaries: list[Path], folder: Path) -> None:
    """Copies the toolchain's shared libraries that `binaries` need, directly or not, to `folder`.

    The copies find each other, because conda-forge's libraries search their own folder.
    """
    toolchain = [environments.ensure(name) / "lib" for name in ("text", "native", "server")]
    patchelf = environments.native_tool("patchelf")
    folder.mkdir(parents=True, exist_ok=True)
    pending = list(binaries)
    while pending:
        for name in output(patchelf, "--print-needed", pending.pop()).split():
            source = next((lib / name for lib in toolchain if (lib / name).exists()), None)
            copy = folder / name
            if name not in _SYSTEM_LIBRARIES and source and not copy.exists():
                shutil.copyfile(source, copy)
                pending.append(copy)
