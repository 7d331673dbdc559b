"""NVIDIA's client against the native server and against a Ray cluster."""

import contextlib
import http.client
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

with socket.create_server(("127.0.0.1", 0)) as free:
    PORT = free.getsockname()[1]
MAX_QUEUE = 16
MAX_BODY = 100_000
WEIGHTS = np.array([[1, -2], [3, 4], [-5, 6]], np.float32)
INFER = "/v2/models/affine/infer"
VALID = json.dumps(
    {"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 3], "data": [1, 0, 0]}]}
)


@pytest.fixture(scope="module", params=["native", "cluster"])
def server(request, serving, models):
    limits = ["--max-queue", MAX_QUEUE, "--max-body", MAX_BODY, "--port", PORT]
    batching = ["--max-batch", 4, "--batch-wait", 0.05]
    cluster = []
    if request.param == "cluster":
        cluster = ["--address", request.getfixturevalue("ray").get_runtime_context().gcs_address]
    with serving(*models.values(), "--replicas", 2, *batching, *limits, *cluster):
        yield


on_cluster = pytest.mark.parametrize("server", ["cluster"], indirect=True)


def connect():
    return triton.InferenceServerClient(f"127.0.0.1:{PORT}")


@pytest.fixture
def client(server):
    with connect() as connected:
        yield connected


def infer(client, model, x, binary=True, **options):
    tensor = triton.InferInput("x", x.shape, np_to_triton_dtype(x.dtype))
    return client.infer(model, [tensor.set_data_from_numpy(x, binary)], **options)


def send(method, path, body=None, headers=None):
    with contextlib.closing(
        http.client.HTTPConnection("127.0.0.1", PORT, timeout=60)
    ) as connection:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_health_and_metadata(client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("affine", "1") and not client.is_model_ready("absent")
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    metadata = client.get_model_metadata("affine")
    assert metadata["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1, 3]}]
    assert [output["name"] for output in metadata["outputs"]] == ["y", "relu"]


def test_http_is_on_loopback_only(server):
    listening = [c.laddr for c in psutil.net_connections() if c.status == psutil.CONN_LISTEN]
    assert [address.ip for address in listening if address.port == PORT] == ["127.0.0.1"]


@pytest.mark.parametrize("binary", [False, True])
def test_tritonclient_gets_right_answers(client, binary):
    x = np.arange(-7, 8, dtype=np.float32).reshape(5, 3)
    everything = infer(client, "affine", x, binary, request_id="a1")
    np.testing.assert_array_equal(everything.as_numpy("y"), x @ WEIGHTS, strict=True)
    assert everything.get_response()["id"] == "a1"
    one = infer(client, "affine", x, binary, outputs=[triton.InferRequestedOutput("relu", binary)])
    np.testing.assert_array_equal(one.as_numpy("relu"), np.maximum(x @ WEIGHTS, 0), strict=True)
    assert one.as_numpy("y") is None


def test_a_wrong_input_is_named(client):
    with pytest.raises(InferenceServerException, match=r"\[400\].*'x'"):
        infer(client, "affine", np.zeros((1, 4), np.float32))


def test_concurrent_requests_share_a_batch(server):
    def batch_size(_):
        with connect() as client:
            return infer(client, "batch_size", np.zeros(1, np.int64)).as_numpy("y").item()

    with ThreadPoolExecutor(12) as pool:
        assert 1 < max(pool.map(batch_size, range(60))) <= 4


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        (("POST", INFER, "{"), 400, "not JSON"),
        (("POST", INFER, VALID.replace("[1, 0, 0]", "[1]")), 400, "expected 3 elements"),
        (("POST", INFER, VALID.replace('"x"', '"z"')), 400, "'z'"),
        (("POST", "/v2/models/absent/infer", VALID), 404, "'absent'"),
        (("POST", "/v2/models/affine/versions/2/infer", VALID), 404, "version"),
        (("GET", "/v2/repository"), 404, "/v2/repository"),
        (("POST", INFER, VALID, {"Origin": "null"}), 403, "web pages"),
        (("POST", INFER, VALID, {"Host": "example"}), 403, "--allow-host"),
        (("GET", INFER), 405, "POST"),
        (("POST", INFER, bytes(MAX_BODY + 1)), 413, "--max-body"),
        (("POST", INFER, [bytes(MAX_BODY // 2)] * 3), 413, "--max-body"),  # Sent in chunks.
        (("POST", INFER, None, {"Content-Length": 2**40}), 413, "--max-body"),
        (("POST", INFER, VALID, {"Content-Encoding": "gzip"}), 415, "gzip"),
    ],
)
def test_bad_requests_are_refused_with_the_cause(server, request_, status, cause):
    found, message = send(*request_)
    assert found == status
    assert cause in message["error"]
    assert send("POST", INFER, VALID)[1]["outputs"][0]["data"] == [1, -2]


@on_cluster
def test_a_full_queue_refuses_until_it_drains(server, client):
    with contextlib.ExitStack() as stalled:
        for _ in range(MAX_QUEUE):
            connection = stalled.enter_context(socket.create_connection(("127.0.0.1", PORT)))
            connection.sendall(
                f"POST {INFER} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n".encode()
            )
        time.sleep(1)  # Otherwise the next request could take the place of one of those.
        eventually(lambda: send("POST", INFER, VALID)[0] == 503)
        assert "queue is full" in send("POST", INFER, VALID)[1]["error"]
        assert client.is_server_ready()
        assert infer(client, "batch_size", np.zeros(1, np.int64)).as_numpy("y") == [1]
    eventually(lambda: send("POST", INFER, VALID)[0] == 200)


@on_cluster
def test_killing_a_replica_under_load_loses_no_request(server):
    def replicas():
        found = []
        for child in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if "ServeReplica:tiercel:model-affine" in " ".join(child.cmdline()):
                    found.append(child)
        return found

    answers = []
    stop = threading.Event()

    def load(seed):
        random = np.random.default_rng(seed)
        with connect() as client:
            while not stop.is_set() and len(answers) < 20_000:
                x = random.integers(-99, 99, (seed + 1, 3)).astype(np.float32)
                answers.append(
                    np.array_equal(infer(client, "affine", x).as_numpy("y"), x @ WEIGHTS)
                )

    def wait_for_answers():
        goal = len(answers) + 40
        eventually(lambda: len(answers) > goal or any(user.done() for user in users))

    originals = replicas()
    assert len(originals) == 2
    with ThreadPoolExecutor(6) as pool:
        users = [pool.submit(load, seed) for seed in range(6)]
        try:
            wait_for_answers()
            originals[0].kill()
            eventually(lambda: len({*replicas()} - {*originals}) == 1)
            wait_for_answers()
            # Now only a replacement can answer.
            originals[1].kill()
            wait_for_answers()
        finally:
            stop.set()
        for user in users:
            user.result()
    assert all(answers)
