"""The checkout's folders, and running other programs."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DIST = ROOT / "dist"

Argument = str | Path


class DevError(Exception):
    """A failure that `./dev` reports in one line, without a traceback."""


def say(message: str) -> None:
    print(f"dev: {message}", file=sys.stderr, flush=True)


def status(*command: Argument, env: Mapping[str, str] | None = None, cwd: Path = ROOT) -> int:
    """Runs `command` with `env` added to the environment, and returns its exit status."""
    return subprocess.run(command, env={**os.environ, **(env or {})}, cwd=cwd).returncode


def run(*command: Argument, env: Mapping[str, str] | None = None, cwd: Path = ROOT) -> None:
    """Like `status`, but raises DevError when the command fails."""
    if code := status(*command, env=env, cwd=cwd):
        raise DevError(f"{Path(command[0]).name} failed with exit status {code}")


def output(*command: Argument) -> str:
    """Returns what `command` prints, and raises DevError when it fails."""
    result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        raise DevError(f"{Path(command[0]).name} failed with exit status {result.returncode}")
    return result.stdout
