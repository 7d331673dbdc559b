"""Builds, tests and packages Tiercel."""

import os
import sys

import bazel
import environments
import lint
from shell import DevError


def main(arguments: list[str]) -> None:
    if arguments[0] == "lint":
        return lint.lint_files(arguments[1:])
    if arguments[0] == "format":
        return lint.format_files(arguments[1:])
    if arguments[0] == "bazel":
        command = bazel.command(*arguments[1:])
    else:
        command = [environments.ensure("python") / "bin/python", *arguments[1:]]
    os.execv(command[0], tuple(command))


try:
    main(sys.argv[1:])
except DevError as error:
    sys.exit(f"dev: {error}")
