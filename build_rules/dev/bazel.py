"""Runs Bazel with the pinned toolchain and the shared cache."""

from pathlib import Path

import environments
from shell import ROOT, Argument, run


def command(verb: str, *arguments: Argument) -> list[Argument]:
    """Returns the command line for `bazel VERB ARGUMENTS`, installing what it needs."""
    native = environments.ensure("native")
    return [
        # The package's `bazel` is a wrapper that splits arguments at spaces.
        native / "bin/bazel-real",
        f"--output_user_root={environments.CACHE / 'bazel'}",
        f"--server_javabase={native / 'lib/jvm'}",
        # Only the package's own unpacked copy of Bazel's helpers can find their libraries.
        f"--install_base={next(native.glob('share/bazel/install/*/'))}",
        "--nohome_rc",
        verb,
        f"--repo_env=TIERCEL_NATIVE_PREFIX={native}",
        f"--repo_env=TIERCEL_PYTHON_PREFIX={environments.ensure('python')}",
        f"--repo_env=TIERCEL_CUDA_PREFIX={environments.find_cuda() or ''}",
        f"--disk_cache={environments.CACHE / 'actions'}",
        *arguments,
    ]


def build(*targets: str) -> None:
    run(*command("build", "--show_result=0", *targets))


def built_file(label: str) -> Path:
    """Returns where the default configuration leaves the file of a label like //a/b:c."""
    return ROOT / "bazel-bin" / label.removeprefix("//").replace(":", "/")
