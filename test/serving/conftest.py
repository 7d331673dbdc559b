"""Ray asks cloud metadata addresses where it is, and its replicas listen on every interface.

So it is started only where loopback is the whole network, which `./dev test` arranges.
"""

import contextlib
import os
import socket
import subprocess
import sys

import onnx.parser
import pytest

MODELS = {
    "affine": """(float[n, 3] x) => (float[n, 2] y, float[n, 2] relu)
        <float[3, 2] w = {1, -2, 3, 4, -5, 6}> { y = MatMul(x, w)  relu = Relu(y) }""",
    # Gives each row the size of the batch that it ran in.
    "batch_size": """(int64[n] x) => (int64[n] y) { rows = Shape(x)  y = Add(x, rows) }""",
}


@pytest.fixture(scope="session")
def isolated(tmp_path_factory):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("Ray is only started in a network namespace that has nothing but loopback")
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    assert "ray" not in sys.modules, "Ray reads its settings on import"
    # At Ray's usual low priority, its workers time out on a busy machine.
    os.environ.update(RAY_worker_niceness="0")
    os.environ.update(
        HOME=str(home), RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"
    )


@pytest.fixture(scope="module")
def ray(isolated):
    import ray

    ray.init(address="local", include_dashboard=False, num_cpus=4)
    yield ray
    ray.shutdown()


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, graph in MODELS.items():
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {graph}')
        (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
    return {name: folder / f"{name}.onnx" for name in MODELS}


@pytest.fixture(scope="session")
def serving():
    """Gives a context in which `python -m tiercel.serve ARGUMENTS` is up."""

    @contextlib.contextmanager
    def start(*arguments):
        command = [sys.executable, "-m", "tiercel.serve", *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert any(line.startswith("serving ") for line in server.stdout)
                yield server
            finally:
                server.terminate()
                server.communicate(timeout=120)
        assert server.returncode == 0

    return start
