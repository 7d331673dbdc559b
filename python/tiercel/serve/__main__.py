"""`python -m tiercel.serve`"""

import contextlib
import importlib.util
import os
import site
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import tiercel
from tiercel.serve import _settings


@contextlib.contextmanager
def _private_ray() -> Iterator[None]:
    """Keeps a Ray that is imported and started inside on loopback, and from calling anyone."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    # Ray lowers its workers' priority, which would starve the server on a busy machine.
    os.environ.setdefault("RAY_worker_niceness", "0")
    # Unless it finds this file in the home folder, Ray asks cloud metadata services where it is.
    with tempfile.TemporaryDirectory(prefix="tiercel-serve-") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())
        os.environ.setdefault("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
        os.environ["HOME"] = home
        yield


def _check_port(host: str, port: int) -> None:
    """Ray reports a port that is taken only late, and in a long traceback."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise tiercel.InvalidArgumentError(f"cannot listen on {host}:{port}: {error}") from error


def main(arguments: list[str]) -> None:
    settings = _settings.parse(arguments)
    if importlib.util.find_spec("ray") is None:
        raise tiercel.UnsupportedError("Ray is not installed; install tiercel[serve]")
    with contextlib.ExitStack() as stack:
        if settings.address is None:
            _check_port(settings.host, settings.port)
            stack.enter_context(_private_ray())
        from tiercel.serve._server import serve_until_stopped

        serve_until_stopped(settings)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (tiercel.Error, ConnectionError) as error:
        sys.exit(f"tiercel.serve: {error}")
    except KeyboardInterrupt:
        pass
