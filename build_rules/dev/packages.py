"""`./dev wheel`, `./dev sdist` and `./dev archive`."""

import shutil
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path

import environments
import notices
import staging
import symbol_versions
from shell import DIST, ROOT, DevError, output, run

# The tag admits 3.11 and later: the wheel has a module for 3.11 beside the abi3 one.
_TAG = "cp311-abi3-manylinux_2_28_x86_64"


def remove_earlier(pattern: str) -> None:
    DIST.mkdir(exist_ok=True)
    for old in DIST.glob(pattern):
        old.unlink()


def write_tar(name: str, members: Mapping[str, Path]) -> Path:
    """Writes dist/NAME.tar.gz, which unpacks to one folder of that name."""

    def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        return member

    path = DIST / f"{name}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as tar:
        for place, source in members.items():
            tar.add(source, f"{name}/{place}", filter=without_owner)
    return path


def write_wheel() -> Path:
    """Packs the Python package that `staging.stage` left."""
    name = f"tiercel-{staging.version()}"
    remove_earlier("tiercel-*.whl")
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder) / "tree"
        shutil.copytree(staging.PYTHON_PATH, tree, ignore=shutil.ignore_patterns("__pycache__"))
        for binary in [*tree.rglob("*.so*"), *tree.glob("tiercel/bin/*")]:
            if imports := symbol_versions.too_new_imports(binary):
                raise DevError(f"{binary.name} is too new for {_TAG}: {sorted(imports)}")
        info = tree / f"{name}.dist-info"
        (info / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: dev\nRoot-Is-Purelib: false\nTag: {_TAG}\n"
        )
        run(environments.python(), "-m", "wheel", "pack", "--dest-dir", DIST, tree)
    return DIST / f"{name}-{_TAG}.whl"


def write_sdist() -> Path:
    """Packs the files that Git tracks."""
    remove_earlier("tiercel-*[0-9].tar.gz")
    names = output("git", "ls-files", "-z").split("\0")
    members = {name: ROOT / name for name in names if (ROOT / name).is_file()}
    return write_tar(f"tiercel-{staging.version()}", {**members, "PKG-INFO": staging.METADATA})


def write_archive() -> Path:
    """Packs the command line, headers and libraries that `staging.stage` left."""
    remove_earlier("tiercel-*-linux.tar.gz")
    members = {name: DIST / name for name in ("bin", "include", "lib", notices.FILE_NAME)}
    return write_tar(f"tiercel-{staging.version()}-x86_64-linux", members)
