import os
import resource
import subprocess

import pytest


@pytest.fixture(scope="session")
def cli():
    """Runs the command line, under limits given as `RLIMIT_NAME=value`."""

    def run(*arguments, before=lambda: None, **limits):
        def restrict():
            before()
            for name, value in {"RLIMIT_CORE": 0, **limits}.items():
                resource.setrlimit(getattr(resource, name), (value, value))

        command = [os.environ["TIERCEL_CLI"], *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, preexec_fn=restrict)

    return run
