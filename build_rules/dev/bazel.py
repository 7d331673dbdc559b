"""Runs Bazel with the pinned toolchain and the shared cache."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import environments
from shell import ROOT, Argument, output, run

ARM64 = "--config=arm64"


def command(verb: str, *arguments: Argument) -> list[Argument]:
    """Returns the command line for `bazel VERB ARGUMENTS`, installing what it needs."""
    native = environments.ensure("native")
    if ARM64 in arguments:
        arguments = (f"--run_under={shlex.join(environments.arm64_emulator())}", *arguments)
    outputs = os.environ.get("TIERCEL_BAZEL_OUTPUTS") or environments.CACHE / "bazel"
    return [
        # The package's `bazel` is a wrapper that splits arguments at spaces.
        native / "bin/bazel-real",
        f"--output_user_root={outputs}",
        f"--server_javabase={native / 'lib/jvm'}",
        # Only the package's own unpacked copy of Bazel's helpers can find their libraries.
        f"--install_base={next(native.glob('share/bazel/install/*/'))}",
        "--nohome_rc",
        verb,
        f"--repo_env=TIERCEL_NATIVE_PREFIX={native}",
        f"--repo_env=TIERCEL_PYTHON_PREFIX={environments.ensure('python')}",
        f"--repo_env=TIERCEL_BINDINGS_PREFIX={environments.ensure('bindings')}",
        f"--repo_env=TIERCEL_SERVER_PREFIX={environments.ensure('server')}",
        f"--repo_env=TIERCEL_VULKAN_PREFIX={environments.ensure('vulkan')}",
        f"--repo_env=TIERCEL_TEXT_PREFIX={environments.ensure('text')}",
        f"--repo_env=TIERCEL_CIPHERS_PREFIX={environments.ensure('ciphers')}",
        f"--repo_env=TIERCEL_ARM64_PREFIX={environments.CACHE / 'arm64'}",
        f"--repo_env=TIERCEL_GOOGLETEST={environments.find_googletest() or ''}",
        f"--repo_env=TIERCEL_CUDA_PREFIX={environments.find_cuda() or ''}",
        f"--disk_cache={environments.CACHE / 'actions'}",
        *arguments,
    ]


def build(*targets: str) -> None:
    run(*command("build", "--show_result=0", *targets))


def source_files(targets: Sequence[str], flags: Sequence[str]) -> list[str]:
    """Returns the labels of the files that go into targets, leaving out the build's tools."""
    query = f'kind("source file", deps(set({" ".join(targets)})))'
    options = [
        "--noimplicit_deps",
        "--notool_deps",
        "--ui_event_filters=-info",
        "--noshow_progress",
    ]
    listing = output(*command("cquery", *flags, *options, query))
    return [line.rpartition(" ")[0] for line in listing.splitlines()]


def built_file(label: str) -> Path:
    """Returns where the last build left the file of a label like //a/b:c."""
    return ROOT / "bazel-bin" / label.removeprefix("//").replace(":", "/")
