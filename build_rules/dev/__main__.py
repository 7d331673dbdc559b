"""Builds, tests and packages Tiercel."""

import os
import sys

import bazel
import environments


def main(arguments: list[str]) -> None:
    if arguments[0] == "bazel":
        command = bazel.command(*arguments[1:])
    else:
        command = [environments.ensure("python") / "bin/python", *arguments[1:]]
    os.execv(command[0], command)


main(sys.argv[1:])
