"""The server's command line."""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    models: dict[str, Path]
    host: str
    port: int
    address: str | None
    replicas: int
    gateways: int
    device: str
    gpus: float
    precision: str | None
    threads: int
    memory_limit: int | None
    max_batch: int
    batch_wait: float
    max_queue: int
    max_body: int
    timeout: float


def count(text: str) -> int:
    if not 0 < int(text) < 2**63:
        raise argparse.ArgumentTypeError(f"expected a positive integer, found {text}")
    return int(text)


def amount(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"expected a positive number, found {text}")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m tiercel.serve",
        description="Serves models over the KServe v2 HTTP protocol, on Ray Serve.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("models", nargs="+", metavar="[NAME=]MODEL", help="NAME defaults to the file's stem")
    add("--host", default="127.0.0.1", help="the interface for HTTP")
    add("--port", type=count, default=8000, help="the port for HTTP")
    add("--address", help="join the Ray cluster at HOST:PORT, and do not start one")
    add("--replicas", type=count, default=1, help="processes for each model")
    add("--gateways", type=count, default=1, help="processes that decode requests")
    add("--device", choices=["cpu", "cuda"], default="cpu", help="where models run")
    add("--gpus", type=amount, default=1.0, help="with cuda, each replica's share of a GPU")
    add("--precision", choices=["fp32", "tf32", "fp16", "bf16"], help="overrides the file's")
    add("--threads", type=count, default=1, help="CPU threads for each replica")
    add("--memory-limit", type=count, metavar="BYTES", help="host memory for each replica's model")
    add(
        "--max-batch",
        type=count,
        default=1,
        metavar="REQUESTS",
        help="join requests along dimension 0; only for models whose rows are independent",
    )
    add("--batch-wait", type=amount, default=0.002, metavar="SECONDS", help="for a batch to fill")
    add("--max-queue", type=count, default=128, metavar="REQUESTS", help="held for each model")
    add("--max-body", type=count, default=64 << 20, metavar="BYTES", help="of a request")
    add("--timeout", type=amount, default=60.0, metavar="SECONDS", help="for a request")
    return parser


def parse(arguments: list[str]) -> Settings:
    parser = _parser()
    options = vars(parser.parse_args(arguments))
    if options["port"] > 65535:
        parser.error(f"argument --port: expected at most 65535, found {options['port']}")
    models: dict[str, Path] = {}
    for text in options["models"]:
        is_named = "=" in text and not Path(text).exists()
        name, path = text.split("=", 1) if is_named else (Path(text).stem, text)
        if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
            parser.error(f"'{name}' cannot name a model in a URL; write NAME={path}")
        if name in models:
            parser.error(f"two models are named '{name}'; write NAME={path}")
        models[name] = Path(path).absolute()
    options["models"] = models
    return Settings(**options)
