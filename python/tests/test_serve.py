"""`tiercel serve` on loopback, and the Predictor without Ray. test/serving has the rest."""

import contextlib
import http.client
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tiercel
from test.zoo.engines import command_line
from tiercel.serve import Predictor

JSON_LENGTH = "Inference-Header-Content-Length"
MAX_BODY = 300_000
ARRAYS = {
    "BOOL": ("bool", np.array([[True], [False]])),
    "INT8": ("int8", np.array([[-128, 127]], np.int8)),
    "INT32": ("int32", np.zeros((0, 3), np.int32)),
    "INT64": ("int64", np.array([[-(2**63), 2**53 + 1]])),
    "UINT64": ("uint64", np.array([[2**64 - 1, 1]], np.uint64)),
    "FP16": ("float16", np.array([[0.1, 65504, 6e-8]], np.float16)),
    "BF16": ("bfloat16", np.array([[1.5, -3]], ml_dtypes.bfloat16)),
    "FP32": ("float", np.array([[0.1, np.inf, -np.inf, np.nan, -0.0, 1e-45]], np.float32)),
    "FP64": ("double", np.random.default_rng(0).standard_normal((3, 3000)) ** 61),
    "BYTES": ("string", np.array([["", 'faucon "émerillon"\n']], object)),
}
GRAPHS = {
    **{
        name: f"({kind}[n, k] x) => ({kind}[n, k] y) {{ y = Identity(x) }}"
        for name, (kind, _) in ARRAYS.items()
    },
    "scalar": "(float x) => (float y) { y = Neg(x) }",
    # Also gives each element the number of rows that it ran with.
    "lookup": """(int64[n, k] x) => (float[n, k] y, int64[n, k] rows)
        <float[3] table = {10, 11, 12}, int64 zero = {0}> {
            y = Gather(table, x)
            size = Shape<end = 1>(x)
            zeros = Mul(x, zero)
            rows = Add(zeros, size)
        }""",
    "ones": "(int64[1] x) => (float[n] y) { y = ConstantOfShape<value = float[1] {1}>(x) }",
    "count": """(int64 x) => (float y) <float zero = {0}, bool yes = {1}> {
            y = Loop(x, yes, zero) <body = b (int64 i, bool on, float a) => (bool go, float b) {
                go = Identity(on)
                b = Cos(a)
            }>
        }""",
}


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def request_for(datatype, shape, data, **more):
    tensor = {"name": "x", "datatype": datatype, "shape": shape, "data": data}
    return json.dumps({"inputs": [tensor], **more})


ENDLESS = request_for("INT64", [], [2**62])
BRIEF = request_for("INT64", [], [1])


def read_answer(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, json.loads(response.read())


class Server:
    def __init__(self, process, log):
        self.process, self._log = process, log
        line = process.stdout.readline()
        assert line.startswith("serving "), log.read_text()
        self.port = int(line.rpartition(":")[2].partition("/")[0])

    def exchange(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        with contextlib.closing(connection):
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response, response.read()

    def send(self, *request):
        response, body = self.exchange(*request)
        return response.status, json.loads(body)

    def infer(self, model, body, headers=None):
        return self.send("POST", f"/v2/models/{model}/infer", body, headers)

    def connect(self, text=""):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=120)
        connection.sendall(text.encode())
        return connection

    def begin(self, model, body="", length=None):
        """Sends a request, or its start, and does not wait for the answer."""
        head = f"POST /v2/models/{model}/infer HTTP/1.1\r\nContent-Length: {length or len(body)}"
        return self.connect(f"{head}\r\n\r\n{body}")

    def metric(self, name):
        lines = self.exchange("GET", "/metrics")[1].decode().splitlines()
        return float(dict(line.rsplit(" ", 1) for line in lines).get(f"tiercel_{name}", 0))

    def await_queue(self, model, size):
        eventually(lambda: self.metric(f'queue_size{{model="{model}"}}') == size)

    def log(self):
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    def events(self):
        return [entry["event"] for entry in self.log()]


@pytest.fixture(scope="module")
def models(tmp_path_factory, onnx_bytes):
    folder = tmp_path_factory.mktemp("models")
    for name, graph in GRAPHS.items():
        (folder / f"{name}.onnx").write_bytes(onnx_bytes(f"g {graph}"))
    return {name: folder / f"{name}.onnx" for name in GRAPHS}


@pytest.fixture
def write_model(tmp_path, onnx_bytes):
    def write(graph):
        (tmp_path / "m.onnx").write_bytes(onnx_bytes(graph))
        tiercel.convert(tmp_path / "m.onnx", tmp_path / "m.tier")
        return tmp_path / "m.tier"

    return write


@pytest.fixture(scope="module")
def serving(tmp_path_factory):
    @contextlib.contextmanager
    def start(*arguments, program=None, **variables):
        command = [*(program or [command_line(), "serve"]), *map(str, arguments), "--port", "0"]
        log = tmp_path_factory.mktemp("server") / "log"
        with (
            log.open("w") as errors,
            subprocess.Popen(
                command,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                env=os.environ | variables,
            ) as process,
        ):
            try:
                server = Server(process, log)
                yield server
                if "stopping" not in server.events():
                    process.terminate()
                assert process.wait(120) == 0
            finally:
                process.kill()

    return start


@pytest.fixture(scope="module")
def server(serving, models):
    limits = ["--max-body", MAX_BODY, "--max-buffered", 1_000_000, "--memory-limit", 2**25]
    with serving(*models.values(), *limits, "--gateways", 2, "--allow-host", "mews") as started:
        yield started


def to_binary(array):
    if array.dtype != object:
        return array.tobytes()
    return b"".join(len(s).to_bytes(4, "little") + s for s in map(str.encode, array.flat))


@pytest.mark.parametrize("binary_output", [False, True])
@pytest.mark.parametrize("binary_input", [False, True])
@pytest.mark.parametrize("datatype", ARRAYS)
def test_each_type_survives_the_round_trip(server, datatype, binary_input, binary_output):
    array = ARRAYS[datatype][1]
    data = to_binary(array) if binary_input else b""
    given = (
        {"parameters": {"binary_data_size": len(data)}}
        if binary_input
        else {"data": array.tolist()}
    )
    tensor = {**given, "name": "x", "datatype": datatype, "shape": array.shape}
    text = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": binary_output}})
    response, body = server.exchange(
        "POST", f"/v2/models/{datatype}/infer", text.encode() + data, {JSON_LENGTH: len(text)}
    )
    assert response.status == 200, body
    split = int(response.getheader(JSON_LENGTH, len(body)))
    (output,) = json.loads(body[:split])["outputs"]
    assert (output["name"], output["datatype"], output["shape"]) == ("y", datatype, [*array.shape])
    assert ("data" not in output) == binary_output
    found = body[split:] if binary_output else to_binary(np.array(output["data"], array.dtype))
    assert found == to_binary(array)


def test_the_answer_has_the_id_and_the_outputs_asked_for(server):
    body = request_for("INT64", [1, 2], [2, 0], id="é1", outputs=[{"name": "y"}])
    y = {"name": "y", "datatype": "FP32", "shape": [1, 2], "data": [12, 10]}
    expected = {"model_name": "lookup", "model_version": "1", "id": "é1", "outputs": [y]}
    assert server.infer("lookup/versions/1", body) == (200, expected)
    assert server.infer("scalar", request_for("FP32", [], [2]))[1]["outputs"][0]["data"] == [-2]


def test_health_and_metadata(server):
    assert server.send("GET", "/v2/health/live") == (200, {"live": True})
    for path in ("/v2/health/ready", "/v2/models/ones/ready", "/v2/models/ones/versions/1/ready/"):
        assert server.send("GET", path) == (200, {"ready": True})
    assert server.send("GET", "/v2?a=b")[1]["version"] == tiercel.__version__
    assert server.send("GET", "/v2/models/ones")[1] == {
        "name": "ones",
        "versions": ["1"],
        "platform": "tiercel",
        "inputs": [{"name": "x", "datatype": "INT64", "shape": [1]}],
        "outputs": [{"name": "y", "datatype": "FP32", "shape": [-1]}],
    }


def sized(binary, **changes):
    return {"binary": binary, "parameters": {"binary_data_size": len(binary)}, **changes}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"name": 1}, "'name': expected a string"),
        ({"name": "z"}, "'z'"),
        ({"name": "x\0z"}, "zero byte"),
        ({"datatype": "FP8"}, '"FP8"'),
        ({"datatype": "é" * 50}, '"éé'),
        ({"shape": [-1]}, "whole numbers"),
        ({"shape": [2**62, 2**62]}, "found 2"),
        ({"shape": [1] * 99 + [2]}, "100"),
        ({"data": None}, "'data': expected an array, found none"),
        ({"data": [1, 1.5]}, "INT8 elements, found 1.5"),
        ({"data": [1, True]}, "INT8 elements, found true"),
        ({"data": [1, [2]]}, "ragged"),
        ({"data": [[1, 2], []]}, "ragged"),
        ({"data": [1, {}]}, "an object"),
        ({"data": [1, 300]}, "300"),
        ({"data": [1, -1], "datatype": "UINT64"}, "found -1"),
        ({"data": [1, 0], "datatype": "BOOL"}, "found 1"),
        ({"data": [1, "2"], "datatype": "FP32"}, 'found "2"'),
        ({"data": [1, 1e300], "datatype": "FP32"}, "overflow"),
        ({"data": [1, 70000], "datatype": "FP16"}, "overflow"),
        ({"binary": b"abc"}, "3 bytes of binary data belong to no input"),
        ({"binary": b"a", "parameters": {"binary_data_size": 2}}, "found 1"),
        ({"parameters": {"binary_data_size": -1}}, "expected -1 bytes"),
        (sized(b"abc"), "expected 2 bytes"),
        (sized(b"\7\0\0\0a", datatype="BYTES"), "past"),
        (sized(b"\1\0\0\0\xff", datatype="BYTES"), "UTF-8"),
        ({"parameters": {"shared_memory_region": "a"}}, "not supported"),
    ],
)
def test_a_malformed_tensor_is_refused(server, changes, cause):
    tensor = {"name": "x", "datatype": "INT8", "shape": [1, 2], "data": [1, 2]} | changes
    binary = tensor.pop("binary", b"")
    text = json.dumps({"inputs": [tensor]}).encode()
    status, message = server.infer("INT8", text + binary, {JSON_LENGTH: len(text)})
    assert status == 400
    assert cause in message["error"]


INFER = "/v2/models/count/infer"
TWICE = json.dumps({"inputs": json.loads(BRIEF)["inputs"] * 2})


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        (("POST", INFER, ""), 400, "not JSON"),
        (("POST", INFER, BRIEF + "}"), 400, "not JSON"),
        (("POST", INFER, "[" * 100_000), 400, "not JSON"),
        (("POST", INFER, '{"inputs": [{"data": ' + "[" * 100_000), 400, "not JSON"),
        (("POST", INFER, "[" + "0," * 100_000 + "0]"), 400, "at most 65536 values"),
        (("POST", INFER, "[]"), 400, "expected an object"),
        (("POST", INFER, TWICE), 400, "given twice"),
        (("POST", INFER, "{}", {JSON_LENGTH: "3"}), 400, "expected 0 to 2"),
        (("POST", INFER, "{}", {JSON_LENGTH: "-1"}), 400, "expected 0 to 2"),
        (("POST", INFER, None, {"Content-Length": "many"}), 400, "malformed HTTP"),
        (("POST", INFER, BRIEF, {"Origin": "http://127.0.0.1"}), 403, "web pages"),
        (("POST", INFER, BRIEF, {"Host": "127.0.0.1.example:80"}), 403, "--allow-host"),
        (("POST", "/v2/models/absent/infer", BRIEF), 404, "'absent'"),
        (("POST", "/v2/models/count/versions/2/infer", BRIEF), 404, "version"),
        (("GET", "/v2/repository"), 404, "/v2/repository"),
        (("GET", INFER), 405, "POST"),
        (("POST", INFER, bytes(MAX_BODY + 1)), 413, "--max-body"),
        (("POST", INFER, [bytes(MAX_BODY // 2)] * 3), 413, "--max-body"),  # Sent in chunks.
        (("POST", INFER, None, {"Content-Length": 2**40}), 413, "--max-body"),
        (("POST", "/v2/models/ones/infer", request_for("INT64", [1], [10**6])), 413, "buffered"),
        (("POST", INFER, BRIEF, {"Content-Encoding": "gzip"}), 415, "gzip"),
        (("GET", "/v2", None, {f"A{i}": "a" * 100 for i in range(200)}), 431, "headers"),
        (("POST", "/v2/models/ones/infer", request_for("INT64", [1], [10**9])), 503, "memory"),
    ],
    ids=lambda value: "" if isinstance(value, tuple) else None,
)
def test_a_bad_request_is_refused_with_the_cause(server, request_, status, cause):
    found, message = server.send(*request_)
    assert found == status
    assert cause in message["error"]
    assert server.infer("count", BRIEF)[1]["outputs"][0]["data"] == [1]


@pytest.mark.parametrize("host", ["localhost", "LocalHost:80", "[::1]:80", "mews:80"])
def test_the_names_of_this_machine_are_let_in(server, host):
    assert server.infer("count", BRIEF, {"Host": host})[0] == 200


def test_only_loopback_listens(server):
    rows = [row.split() for row in Path("/proc/net/tcp").read_text().splitlines()]
    listening = [
        row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{server.port:04X}")
    ]
    assert listening == [f"0100007F:{server.port:04X}"]


def test_one_connection_takes_chunks_continues_and_pipelined_requests(server):
    head = f"POST {INFER} HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"
    with server.connect(head) as connection, connection.makefile("rb") as answers:
        assert answers.readline() == b"HTTP/1.1 100 Continue\r\n"
        chunks = f"1\r\n{{\r\n{len(BRIEF) - 1:x}\r\n{BRIEF[1:]}\r\n0\r\n\r\n"
        connection.sendall(f"{chunks}HEAD /v2 HTTP/1.1\r\n\r\nGET /v2 HTTP/1.0\r\n\r\n".encode())
        _, first, second, third = answers.read().decode().split("HTTP/1.1 ")
    assert first.startswith("200") and '"data":[1.0]' in first
    assert second.startswith("405") and second.endswith("\r\n\r\n")
    assert third.startswith("200") and "binary_tensor_data" in third


def test_a_key_guards_all_but_health(serving, models):
    with serving(models["count"], TIERCEL_API_KEY="jess") as server:
        for wrong in ("", "Bearer ", "Bearer jes", "Bearer jessjess", "Bearer Jess", "jess"):
            assert server.infer("count", BRIEF, {"Authorization": wrong})[0] == 401
        assert [server.send("GET", path)[0] for path in ("/metrics", "/v2/models/a")] == [401, 401]
        assert server.send("GET", "/v2/health/ready")[0] == 200
        assert server.infer("count", BRIEF, {"Authorization": "Bearer jess", "Host": "a"})[0] == 200


def test_stalled_uploads_take_no_place_in_the_queue(serving, models):
    options = ["--max-queue", 1, "--client-timeout", 600, "--timeout", 600]
    with serving(models["count"], *options) as server, contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(server.begin("count", "{", len(BRIEF))) for _ in range(900)]
        assert server.infer("count", BRIEF)[0] == 200
        stalled[0].sendall(BRIEF[1:].encode())
        assert read_answer(stalled[0])[0] == 200


@pytest.mark.parametrize(("flag", "status"), [("--client-timeout", 408), ("--timeout", 504)])
def test_a_stalled_upload_is_ended(serving, models, flag, status):
    with serving(models["count"], flag, 1) as server, server.begin("count", "{", 9) as stalled:
        assert read_answer(stalled)[0] == status


def test_stalled_headers_and_endless_runs_are_ended(serving, models):
    with serving(models["count"], "--client-timeout", 1, "--timeout", 1) as server:
        with server.connect("GET /v2 HT") as stalled:
            assert server.infer("count", ENDLESS)[0] == 504
            assert stalled.recv(1) == b""
        server.await_queue("count", 0)


def test_the_oldest_idle_connection_makes_way(serving, models):
    options = ["--max-connections", 2, "--client-timeout", 600]
    with serving(models["count"], *options) as server, server.connect() as oldest, server.connect():
        assert server.infer("count", BRIEF)[0] == 200
        assert oldest.recv(1) == b""


def test_large_bodies_share_a_budget_that_small_ones_do_not_need(serving, models):
    limits = ["--max-body", 200_000, "--max-buffered", 200_000, "--client-timeout", 600]
    large = BRIEF.ljust(100_000)
    with serving(models["count"], *limits) as server:
        with server.begin("count", " " * 199_999, 200_000):
            eventually(lambda: server.metric("buffered_bytes") == 199_999)
            assert server.infer("count", large)[0] == 503
            assert server.infer("count", BRIEF)[0] == 200
        eventually(lambda: server.metric("buffered_bytes") == 0)
        assert server.infer("count", large)[0] == 200


def test_a_large_run_leaves_its_memory_to_the_other_replicas(serving, write_model):
    path = write_model(
        """g (int64[1] x) => (float y) {
            ones = ConstantOfShape<value = float[1] {1}>(x)
            shares = Softmax(ones)
            y = ReduceMax<keepdims = 0>(shares)
        }"""
    )
    with serving(path, "--replicas", 4, "--memory-limit", 2**25) as server:
        for _ in range(8):
            assert server.infer("m", request_for("INT64", [1], [3_000_000]))[0] == 200
        assert server.metric('model_memory_bytes{model="m"}') < 2**22


def test_huge_requests_are_refused_under_a_memory_cap(serving, models):
    with serving(models["count"], "--replicas", 2) as server:
        assert server.infer("count", BRIEF)[0] == 200
        status, size = Path(f"/proc/{server.process.pid}/status").read_text(), 15_000_000
        cap = 1024 * int(status.partition("VmData:")[2].split()[0]) + 10 * size
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))
        for piece in ["[", "[0,", '{"a":', " "] * 2:
            assert server.infer("count", piece * (size // len(piece)))[0] == 400
        assert server.infer("count", "[" + "0," * (size // 2) + "0]")[0] == 400
        assert server.infer("count", BRIEF)[0] == 200


def test_a_full_queue_refuses_and_clients_that_leave_cancel_their_work(serving, models):
    options = ["--replicas", 1, "--max-queue", 2, "--timeout", 600]
    with serving(models["count"], models["scalar"], *options) as server:
        with server.begin("count", ENDLESS):
            eventually(lambda: server.metric('runs_total{model="count"}') == 1)
            with server.begin("count", ENDLESS):
                server.await_queue("count", 2)
                status, message = server.infer("count", BRIEF)
                assert status == 503 and "queue is full" in message["error"]
                assert server.infer("scalar", request_for("FP32", [], [1]))[0] == 200
            server.await_queue("count", 1)
        server.await_queue("count", 0)
        assert server.infer("count", BRIEF)[0] == 200
        assert server.metric('runs_total{model="count"}') == 2
        assert server.metric('requests_total{model="count",status="499"}') == 2


def look_up_together(server, *indices):
    with contextlib.ExitStack() as stack:
        bodies = [request_for("INT64", np.shape(i), np.ravel(i).tolist()) for i in indices]
        connections = [stack.enter_context(server.begin("lookup", body)) for body in bodies]
        answers = [read_answer(connection) for connection in connections]
    return [[o["data"] for o in body["outputs"]] if code == 200 else code for code, body in answers]


@pytest.fixture(scope="module")
def batching(serving, models):
    options = ["--replicas", 2, "--max-batch", 3, "--batch-wait", 600]
    with serving(models["lookup"], models["scalar"], models["BYTES"], *options) as server:
        yield server


def test_only_requests_of_one_shape_are_joined(batching):
    found = look_up_together(batching, [[0], [1]], [[1, 2]], [[2]])
    assert found == [[[10, 11], [3, 3]], [[11, 12], [1, 1]], [[12], [3]]]


def test_a_request_of_many_rows_runs_alone(batching):
    found = look_up_together(batching, [[0]], [[1]] * 65, [[2]])
    assert [rows[0] for _, rows in found] == [2, 65, 2]


def test_a_request_that_cannot_join_goes_to_a_free_replica(serving, write_model):
    path = write_model(
        """g (int64[n, k] x) => (float[n, k] y) <bool yes = {1}> {
            count = ReduceMax<keepdims = 0>(x)
            start = Cast<to = 1>(x)
            y = Loop(count, yes, start) <body = b (int64 i, bool on, a) => (bool go, b) {
                go = Identity(on)
                b = Cos(a)
            }>
        }"""
    )
    with (
        serving(path, "--replicas", 2, "--max-batch", 2, "--batch-wait", 600) as server,
        server.begin("m", request_for("INT64", [1, 1], [2**62])),
    ):
        server.await_queue("m", 1)
        assert server.infer("m", request_for("INT64", [1, 2], [1, 1]))[0] == 200
        assert server.metric('queue_size{model="m"}') == 1


def test_a_bad_request_does_not_fail_its_batch(batching):
    assert look_up_together(batching, [[2]], [[7]], 1) == [[[12], [1]], 400, 400]


def test_strings_are_joined(batching):
    texts = [["a"], ["b", "c"], [""]]
    with ThreadPoolExecutor(3) as pool:
        bodies = [request_for("BYTES", [len(each), 1], each) for each in texts]
        answers = [*pool.map(batching.infer, ["BYTES"] * 3, bodies)]
    assert [body["outputs"][0]["data"] for _, body in answers] == texts
    assert batching.metric('runs_total{model="BYTES"}') == 1


def test_a_model_without_rows_is_not_batched(batching):
    assert batching.infer("scalar", request_for("FP32", [], [1]))[0] == 200
    assert [e["model"] for e in batching.log() if e["event"] == "not_batched"] == ["scalar"]


def body_of(nodes, constants=""):
    """A graph from x [n, 4] to y, with constants that are named for their values."""
    lists = "int64[1] i0 = {0}, int64[1] i1 = {1}, int64[1] i2 = {2}, int64[1] m1 = {-1}, "
    lists += "int64[1] i99 = {99}, int64[1] m99 = {-99}, int64 s0 = {0}, int64 s1 = {1}, "
    lists += "float[4, 2] w = {1, -2, 3, 4, -5, 6, 7, 8}, float[4] v = {1, 2, 3, 4}"
    return f"g (float[n, 4] x) => (float[n, k] y) <{lists}{constants}> {{ {nodes} }}"


def through(shape, nodes):
    """Runs `nodes` from a, which is x in that shape, to b."""
    sizes = f", int64[{len(shape)}] shape = {{{str(shape)[1:-1]}}}, float[1, 1, 2] f = {{1, 2}}"
    back = "n = Shape<end = 1>(x) rows = Concat<axis = 0>(n, m1) y = Reshape(b, rows)"
    return body_of(f"a = Reshape(x, shape) {nodes} {back}", sizes)


ATTEND = "t = Transpose<perm = [0, 2, 1]>(a) s = MatMul(a, t) p = Softmax(s) b = MatMul(p, a)"
INDEPENDENT = {
    "dense": body_of("a = Add(x, v) b = MatMul(a, w) y = Relu(b)"),
    "softmax": body_of("y = Softmax(x)"),
    "norm": body_of("y = LayerNormalization(x, v)"),
    "centre": body_of("a = ReduceMean(x, m1) y = Sub(x, a)"),
    "cumsum": body_of("y = CumSum(x, s1)"),
    "top": body_of("y, where = TopK(x, i2)"),
    "slice": body_of("a = Slice(x, i1, i99, i1) y = Concat<axis = 1>(a, x)"),
    "pad": body_of("y = Pad(x, p)", ", int64[4] p = {0, 1, 0, 2}"),
    "columns": body_of("y = Gather<axis = 1>(x, i2)"),
    "embed": body_of("a = Cos(x) i = Cast<to = 7>(a) e = Gather(w, i) y = Flatten(e)"),
    "transposed": body_of("a = Transpose(x) b = Softmax<axis = 0>(a) y = Transpose(b)"),
    "tokens": through([-1, 2], "b = Softmax(a)"),
    "conv": through([-1, 1, 4], "c = Conv(a, f) b = MaxPool<kernel_shape = [2]>(c)"),
    "attention": through([-1, 2, 2], ATTEND),
    "instance_norm": through(
        [-1, 1, 4],
        "c = Conv(a, f) s = Constant<value_floats = [2.0]>() d = InstanceNormalization(c, s, s) "
        "b = Conv(d, f)",
    ),
}
DEPENDENT = {
    "softmax": body_of("y = Softmax<axis = 0>(x)"),
    "norm": body_of("y = MeanVarianceNormalization<axes = [0, 1]>(x)"),
    "centre": body_of("a = ReduceMean(x, i0) y = Sub(x, a)"),
    "cumsum": body_of("y = CumSum(x, s0)"),
    "sort": body_of("n = Shape<end = 1>(x) y, where = TopK<axis = 0>(x, n)"),
    "reverse": body_of("y = Slice(x, m1, m99, i0, m1)"),
    "shift": body_of("y = Pad(x, p)", ", int64[4] p = {1, 0, -1, 0}"),
    "first": body_of("a = Gather(x, s0) y = Add(x, a)"),
    "chosen": body_of("a = Cos(x) i = Cast<to = 7>(a) e = Gather(x, i) y = Flatten(e)"),
    "size": body_of("n = Shape<end = 1>(x) a = Cast<to = 1>(n) y = Add(x, a)"),
    "column_by_size": body_of("n = Shape<end = 1>(x) e = Add(n, i1) y = Slice(x, n, e, i1)"),
    "gram": body_of("t = Transpose(x) a = MatMul(t, x) y = MatMul(x, a)"),
    "quantized": body_of("q, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, s, z)"),
    "twice": through([-1, 4], "b = Concat<axis = 0>(a, a)"),
    "scrambled": through([-1, 4], "b = Transpose(a)"),
    "halves": through([2, -1], "b = Softmax<axis = 0>(a)"),
    "conv": through([1, 1, -1], "b = Conv<pads = [0, 1]>(a, f)"),
    "attention": through([1, -1, 4], ATTEND),
}


@pytest.mark.parametrize(
    ("graph", "runs"),
    [pytest.param(graph, 1, id=name) for name, graph in INDEPENDENT.items()]
    + [pytest.param(graph, 2, id=f"across_rows_{name}") for name, graph in DEPENDENT.items()],
)
def test_requests_are_joined_unasked_only_if_rows_are_independent(
    serving, write_model, graph, runs
):
    path = write_model(graph)
    random = np.random.default_rng(0)
    # Eight fill a batch, and the malformed ones never run.
    arrays = [random.standard_normal((rows, 4), np.float32) for rows in (1, 2)]
    bodies = [request_for("FP32", x.shape, x.tolist()) for x in arrays] + ["{}"] * 6
    with serving(path, "--batch-wait", 600) as server, ThreadPoolExecutor(8) as pool:
        answers = [*pool.map(server.infer, ["m"] * 8, bodies)]
        assert server.metric('runs_total{model="m"}') == runs
    for x, (_, answer) in zip(arrays, answers, strict=False):
        alone = tiercel.load(path).run({"x": x})["y"]
        np.testing.assert_allclose(answer["outputs"][0]["data"], alone.ravel(), 1e-5, 1e-6)


def test_a_burst_gets_the_answers_of_single_requests(server):
    assert look_up_together(server, *[[[0]]] * 50) == [[[10], [1]]] * 50


@pytest.mark.parametrize("gateways", [1, 2])
def test_a_burst_at_a_full_queue_is_answered_or_refused(serving, models, gateways):
    bodies = [request_for("FP32", [], [i]) for i in range(300)]
    with serving(models["scalar"], "--max-queue", 1, "--gateways", gateways) as server:
        with contextlib.ExitStack() as stack:
            # The last bytes come together, and every third client leaves at once.
            clients = [stack.enter_context(server.begin("scalar", x[:-1], len(x))) for x in bodies]
            for i, client in enumerate(clients):
                client.sendall(b"}")
                if i % 3 == 0:
                    client.close()
            answers = {i: read_answer(client) for i, client in enumerate(clients) if i % 3}
        for i, (status, answer) in answers.items():
            assert status == 503 or answer["outputs"][0]["data"] == [-i]
        eventually(lambda: server.metric("connections") == 1)
        server.await_queue("scalar", 0)
        assert server.infer("scalar", bodies[1])[0] == 200


def test_a_cpu_joins_only_what_needs_little_memory(serving, write_model):
    path = write_model(
        """g (float[n, k] x) => (float[n] y)
        <int64[3] wide = {1, 1, 8192}, int64[1] last = {2}, int64[2] rest = {1, 2}> {
            column = Unsqueeze(x, last)
            many = Expand(column, wide)
            shares = Softmax<axis = 1>(many)
            y = ReduceMax<keepdims = 0>(shares, rest)
        }"""
    )

    def burst(server, width):
        """Gives the mean batch so far. A request needs 32 KiB for each unit of its width."""
        body = request_for("FP32", [1, width], [0] * width)
        with contextlib.ExitStack() as stack:
            for client in [stack.enter_context(server.begin("m", body)) for _ in range(32)]:
                assert read_answer(client)[1]["outputs"][0]["data"] == [1 / width]
        runs = server.metric('runs_total{model="m"}')
        return server.metric('run_requests_total{model="m"}') / runs

    with serving(path, "--replicas", 1) as server:
        assert burst(server, 128) == 1
        eventually(lambda: burst(server, 8) > 1)
    with serving(path, "--replicas", 1, "--batch-wait", 600) as server:
        assert burst(server, 128) == 8


def test_metrics_and_logs_count_requests_and_hold_no_content(serving, models):
    with serving(models["count"], "--log-requests") as server:
        assert server.infer("count", BRIEF)[0] == 200
        assert "secret" in server.infer("count", request_for("INT64", [], ["secret"]))[1]["error"]
        assert server.infer("secret", BRIEF)[0] == 404
        assert server.metric('requests_total{model="count",status="400"}') == 1
        assert server.metric('request_duration_seconds_bucket{model="count",le="+Inf"}') == 2
        assert b"secret" not in server.exchange("GET", "/metrics")[1]
    logged = [(entry["model"], entry["status"]) for entry in server.log() if "status" in entry]
    assert logged[:3] == [("count", 200), ("count", 400), ("", 404)]
    assert "secret" not in str(server.log())


def test_stopping_finishes_the_requests_in_flight(serving, models):
    with (
        serving(models["count"], "--client-timeout", 600, "--gateways", 2) as server,
        server.connect() as idle,
        server.begin("count", "{", len(BRIEF)) as busy,
    ):
        eventually(lambda: server.metric("connections") == 3)
        server.process.terminate()
        assert idle.recv(1) == b""
        server.process.send_signal(signal.SIGHUP)
        busy.sendall(BRIEF[1:].encode())
        assert read_answer(busy)[0] == 200
    assert server.events() == ["started", "stopping", "stopped"]


def test_reloading_fails_no_request(serving, write_model):
    def write_scaler(k):
        return write_model(f"g (float x) => (float y) <float k = {{{k}}}> {{ y = Mul(x, k) }}")

    def factor():
        status, message = server.infer("m", request_for("FP32", [], [1]))
        assert status == 200
        return message["outputs"][0]["data"][0]

    path = write_scaler(2)
    with serving(path) as server, ThreadPoolExecutor(3) as pool:
        users = [pool.submit(eventually, lambda: factor() == 3) for _ in range(3)]
        path.unlink()
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: "reload_failed" in server.events())
        assert factor() == 2
        write_scaler(3)
        server.process.send_signal(signal.SIGHUP)
        for user in users:
            user.result()


def test_a_model_whose_file_is_cut_is_not_ready_until_reloaded(serving, write_model):
    # A table this large stays in the file until a run needs it.
    table = f"float[70000] table = {{{str([*range(70000)])[1:-1]}}}"
    graph = f"g (int64 x) => (float y) <{table}> {{ y = Gather(table, x) }}"
    path = write_model(graph)
    contents = path.read_bytes()
    with serving(path) as server:
        path.write_bytes(b"")
        assert server.infer("m", BRIEF)[0] == 500
        assert server.send("GET", "/v2/health/ready")[0] == 503
        path.write_bytes(contents)
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: server.send("GET", "/v2/models/m/ready")[0] == 200)
        assert server.infer("m", BRIEF)[1]["outputs"][0]["data"] == [1]


MODULE = [sys.executable, "-m", "tiercel.serve"]


def test_the_module_becomes_the_native_server(serving, models):
    with serving(f"m={models['count']}", "--gpus", 1, "--replicas", 2, program=MODULE) as server:
        assert Path(f"/proc/{server.process.pid}/exe").resolve().name == "tiercel"
        assert server.infer("m", BRIEF)[0] == 200


def fail(*command, **variables):
    env = os.environ | variables
    process = subprocess.run(command, capture_output=True, text=True, timeout=120, env=env)
    return process.returncode, process.stderr


@pytest.mark.parametrize("on_cluster", [False, True])
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a/m.tier", "b/m.onnx"], "two models are named 'm'"),
        (["my model.onnx"], "write NAME=my model.onnx"),
        (["m.tier", "--replicas", "0"], "positive"),
        (["m.tier", "--timeout", "nan"], "seconds"),
        (["m.tier", "--port", "70000"], "65535"),
        (["m.tier", "--host", "0.0.0.0"], "TIERCEL_API_KEY"),
        (["m.tier", "--host", "0.0.0.0", "--api-key", ""], "TIERCEL_API_KEY"),
        (["m.tier", "--max-buffered", "1"], "--max-body"),
    ],
)
def test_wrong_arguments_are_refused(arguments, cause, on_cluster):
    program = [*MODULE, "--address", "127.0.0.1:1"] if on_cluster else [command_line(), "serve"]
    # That mode would stop the module before it imports Ray, if the arguments did not.
    code, message = fail(*program, *arguments, RAY_AUTH_MODE="disabled")
    assert code == 2
    assert cause in message


def test_a_server_that_cannot_start_says_why(server, models, tmp_path, onnx_bytes):
    code, message = fail(command_line(), "serve", models["count"], "--port", str(server.port))
    assert code == 1 and "cannot listen on 127.0.0.1" in message
    path = tmp_path / "m.onnx"
    path.write_bytes(onnx_bytes("g (float x) => (seq(float) y) { y = SequenceConstruct(x) }"))
    code, message = fail(command_line(), "serve", path, "--port", "0")
    assert code == 1 and "'y': the protocol has no sequences" in message


def test_the_predictor_adds_columns(onnx_bytes):
    source = onnx_bytes(
        "g (float[n] x) => (float[n] y, float top) { y = Neg(x) top = ReduceMax<keepdims = 0>(x) }"
    )
    batch = {"id": np.arange(2), "a": np.array([1, 2], np.float32)}
    results = Predictor(source, columns={"x": "a"}, outputs=["y"])(batch)
    assert {name: column.tolist() for name, column in results.items()} == {
        "id": [0, 1],
        "y": [-1, -2],
    }
    with pytest.raises(tiercel.InvalidArgumentError, match="a column 'x'"):
        Predictor(source)(batch)
    with pytest.raises(tiercel.InvalidArgumentError, match="'top': expected 2 rows"):
        Predictor(source, columns={"x": "a"})(batch)
    with pytest.raises(tiercel.InvalidArgumentError, match="would replace"):
        Predictor(source, columns={"x": "a"})(batch | {"y": batch["id"]})
