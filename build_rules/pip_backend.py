"""What pip and other build front ends call (PEP 517). `./dev` does the work."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]


def _dev(*arguments: str, **variables: str) -> None:
    # pip isolates its own Python through PYTHONPATH, which would hide the toolchain's packages.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [sys.executable, str(_ROOT / "build_rules/dev"), *arguments]
    if status := subprocess.run(command, env={**env, **variables}).returncode:
        sys.exit(status)


def _deliver(pattern: str, folder: str) -> str:
    (file,) = _ROOT.glob(f"dist/{pattern}")
    if not file.parent.samefile(folder):
        shutil.copy(file, folder)
    return file.name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip deletes its copy of the sources, so no Bazel server or outputs may be left for it.
    with tempfile.TemporaryDirectory() as outputs:
        try:
            _dev("wheel", TIERCEL_BAZEL_OUTPUTS=outputs)
        finally:
            _dev("bazel", "clean", "--expunge", TIERCEL_BAZEL_OUTPUTS=outputs)
    return _deliver("tiercel-*.whl", wheel_directory)


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    _dev("sdist")
    return _deliver("tiercel-*[0-9].tar.gz", sdist_directory)
