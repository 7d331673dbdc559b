"""`python -m tiercel.serve`: starts `tiercel serve`, or with --address deploys on a Ray cluster."""

import argparse
import importlib.util
import os
import sys

import tiercel
from tiercel.__main__ import main as start_command_line
from tiercel.serve._settings import Settings

_EXIT_MISUSE = 2


def amount(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"expected a positive number, found {text}")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m tiercel.serve",
        description="Takes these options, and the arguments of `tiercel serve` that follow.",
        add_help=False,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--address", help="deploy on the Ray cluster at HOST:PORT")
    add("--gpus", type=amount, default=1.0, help="there, with cuda, each replica's share of a GPU")
    return parser


def _deploy(address: str, gpus: float, arguments: list[str]) -> None:
    settings = Settings.parse(address, gpus, arguments)
    if importlib.util.find_spec("ray") is None:
        raise tiercel.UnsupportedError("Ray is not installed; install tiercel[serve]")
    if os.environ.setdefault("RAY_AUTH_MODE", "token").lower() != "token":
        raise tiercel.InvalidArgumentError("--address needs RAY_AUTH_MODE=token")
    from tiercel.serve._server import serve_until_stopped

    serve_until_stopped(settings)


def main() -> None:
    parser = _parser()
    own, arguments = parser.parse_known_args()
    if wants_help := {"-h", "--help"} & {*arguments}:
        print(parser.format_help(), flush=True)
    if own.address is None or wants_help:
        sys.argv[1:] = ["serve", *arguments]
        start_command_line()
    try:
        _deploy(own.address, own.gpus, arguments)
    except tiercel.InvalidArgumentError as error:
        parser.exit(_EXIT_MISUSE, f"tiercel.serve: {error}\n")
    except (tiercel.Error, ConnectionError) as error:
        sys.exit(f"tiercel.serve: {error}")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
