"""The command line of a server on a cluster, in a form that Ray can send to its processes."""

from dataclasses import dataclass, field
from pathlib import Path

import tiercel
from tiercel import _native

# A response's status, headers and body.
Answer = tuple[int, list[tuple[str, str]], bytes]


@dataclass(frozen=True)
class Settings:
    address: str
    gpus: float
    models: dict[str, str]  # Absolute paths, in the order of the options' own.
    arguments: list[str] = field(repr=False)  # Of `tiercel serve`. They hold the API key.

    @classmethod
    def parse(cls, address: str, gpus: float, arguments: list[str]) -> "Settings":
        options = _native.ServeOptions.parse(arguments)
        if options.port == 0:
            raise tiercel.InvalidArgumentError("--address needs a --port other than 0")
        models = {name: str(Path(path).absolute()) for name, path in options.models}
        # The key may have come from this process's environment, which the others do not share.
        key = [f"--api-key={options.api_key}"] if options.api_key else []
        return cls(address, gpus, models, [*arguments, *key])

    def options(self) -> _native.ServeOptions:
        return _native.ServeOptions.parse(self.arguments)
