"""Starts the command line that the package carries, once it has downloaded each hf:// model."""

import itertools
import os
import re
import signal
import sys
from pathlib import Path

from tiercel import _hub
from tiercel._errors import Error

# What follows one of these is never a model.
_TEXT_OPTIONS = {"-p", "--prompt", "--system", "--stop"}


def _with_folder(argument: str) -> str:
    """`tiercel serve` also takes NAME=MODEL."""
    match = re.fullmatch(rf"(\w[\w.-]*=|)({_hub.SCHEME}.*)", argument)
    return match[1] + _hub.resolve(match[2]) if match else argument


def main() -> None:
    # Ctrl-C would otherwise wait for the threads that download.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        arguments = [
            argument if before in _TEXT_OPTIONS else _with_folder(argument)
            for before, argument in itertools.pairwise(sys.argv)
        ]
    except Error as error:
        sys.exit(f"tiercel: {error}")
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin/tiercel", ["tiercel", *arguments])


if __name__ == "__main__":
    main()
