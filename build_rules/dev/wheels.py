"""`./dev wheel`: packs the staged Python package."""

import shutil
import tempfile
from pathlib import Path

import environments
import staging
from shell import DIST, ROOT, output, run

# Tiercel's own code needs glibc 2.28. The bundled Abseil needs the libstdc++ of GCC 12, which
# the manylinux policies promise from 2.35 on.
_TAG = "cp311-abi3-manylinux_2_35_x86_64"


def write() -> Path:
    """Writes the wheel from what `staging.stage` left, and returns its path."""
    python = environments.python()
    ask_version = f"import sys; sys.path[0] = {str(staging.PYTHON_PATH)!r}; import tiercel"
    version = output(python, "-B", "-c", f"{ask_version}; print(tiercel.__version__)").strip()
    for old in DIST.glob("tiercel-*.whl"):
        old.unlink()
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder) / "tree"
        shutil.copytree(staging.PYTHON_PATH, tree, ignore=shutil.ignore_patterns("__pycache__"))
        info = tree / f"tiercel-{version}.dist-info"
        shutil.copytree(ROOT / "python/metadata", info)
        metadata = info / "METADATA"
        metadata.write_text(metadata.read_text().format(version=version))
        (info / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: dev\nRoot-Is-Purelib: false\nTag: {_TAG}\n"
        )
        run(python, "-m", "wheel", "pack", "--dest-dir", DIST, tree)
    return DIST / f"tiercel-{version}-{_TAG}.whl"
