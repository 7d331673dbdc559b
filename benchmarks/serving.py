"""Measures `tiercel serve`, with wrk (`apt install wrk`) as the client, on loopback.

./dev python -m benchmarks.serving [--model FILE --inputs FILE.npz] [-- FLAGS OF THE SERVER]
"""

import argparse
import contextlib
import http.client
import json
import os
import re
import resource
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tiercel
from test.zoo.engines import Arrays, bench, command_line, relative_error

_DIGITS = Path(__file__).parents[1] / "examples/digits/digits.onnx"
_PATH = "/v2/models/m/infer"
_JSON_LENGTH = "Inference-Header-Content-Length"
_QUEUE = 32
_STALLED = 1000
_SCRIPT = """
wrk.method = "POST"
wrk.body = io.open("{body}", "rb"):read("*a")
wrk.headers["{header}"] = "{length}"
function done(s, latency)
  local lost = s.errors.connect + s.errors.read + s.errors.write + s.errors.timeout
  print(string.format("[%d, %d, %d, %d, %d, %d]", s.duration, s.requests, s.errors.status, lost,
                      latency:percentile(50), latency:percentile(99)))
end
"""


def _encode(inputs: Arrays) -> tuple[bytes, bytes]:
    """Returns a request's JSON and its binary tensors."""
    tensors = [
        {
            "name": name,
            "datatype": array.dtype.name.upper().replace("FLOAT", "FP"),
            "shape": array.shape,
            "parameters": {"binary_data_size": array.nbytes},
        }
        for name, array in inputs.items()
    ]
    text = json.dumps({"inputs": tensors, "parameters": {"binary_data_output": True}})
    return text.encode(), b"".join(array.tobytes() for array in inputs.values())


def _check_answer(port: int, inputs: Arrays, expected: Arrays) -> None:
    text, data = _encode(inputs)
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", _PATH, text + data, {_JSON_LENGTH: str(len(text))})
        response = connection.getresponse()
        body = response.read()
    assert response.status == 200, body
    first = next(iter(expected.values()))
    found = np.frombuffer(body, first.dtype, first.size, int(response.headers[_JSON_LENGTH]))
    assert relative_error(found.reshape(first.shape), first) < 1e-2


@contextlib.contextmanager
def _serving(model: Path, flags: list[str]) -> Iterator[tuple[int, int]]:
    """Gives the server's process id and port."""
    options = ["--max-queue", str(_QUEUE), "--client-timeout", "60", *flags]
    command = [command_line(), "serve", f"m={model}", *options, "--host=127.0.0.1", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield server.pid, int(server.stdout.readline().rpartition(":")[2].partition("/")[0])
        finally:
            server.terminate()


def _resident_mb(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1e3


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _load(title: str, pid: int, port: int, script: Path, clients: int, seconds: int) -> None:
    options = ["-t1", f"-c{clients}", f"-d{seconds}", "--timeout", "60", "-s", str(script)]
    report = subprocess.check_output(["wrk", *options, f"http://127.0.0.1:{port}{_PATH}"])
    microseconds, requests, refused, lost, median, tail = json.loads(report.splitlines()[-1])
    rate = (requests - refused) / microseconds * 1e6
    cells = [title, clients, requests, f"{rate:.0f}", refused, lost, median / 1e3, tail / 1e3]
    print("|", " | ".join(map(str, cells)), f"| {_resident_mb(pid):.1f} |", flush=True)


def _measure(model: Path, inputs: Arrays, script: Path, seconds: int, flags: list[str]) -> None:
    expected = tiercel.load(model).run(inputs)
    start = time.perf_counter()
    with _serving(model, flags) as (pid, port):
        _check_answer(port, inputs, expected)
        print(f"First answer: {time.perf_counter() - start:.3f} s, in {_resident_mb(pid):.1f} MB")
        before = _cpu_seconds(pid)
        time.sleep(seconds)
        print(f"Idle for {seconds} s: {_cpu_seconds(pid) - before:.2f} s of CPU\n")
        print("| Load | Clients | Requests | Served / s | Refused | Lost | p50 ms | p99 ms | MB |")
        print("|---" * 9 + "|")
        _load("One at a time", pid, port, script, 1, seconds)
        _load("Full queue", pid, port, script, _QUEUE, seconds)
        _load("Ten times that", pid, port, script, 10 * _QUEUE, seconds)
        _load("Full queue again", pid, port, script, _QUEUE, seconds)
        with contextlib.ExitStack() as stack:
            for _ in range(_STALLED):
                stalled = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
                stalled.sendall(f"POST {_PATH} HTTP/1.1\r\nContent-Length: 9\r\n\r\n".encode())
            _load(f"Beside {_STALLED} stalled uploads", pid, port, script, 1, seconds)
        _check_answer(port, inputs, expected)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", type=Path, default=_DIGITS)
    parser.add_argument("--inputs", type=Path, help="by default ones, with free dimensions of 1")
    parser.add_argument("--seconds", type=int, default=5, help="for each load")
    parser.add_argument("flags", nargs="*", help="for `tiercel serve`")
    arguments = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    inputs: Arrays = dict(np.load(arguments.inputs)) if arguments.inputs else {}
    for value in () if inputs else tiercel.load(arguments.model).inputs:
        shape = [size if isinstance(size, int) else 1 for size in value.shape or ()]
        inputs[value.name] = np.ones(shape, value.dtype)
    with tempfile.TemporaryDirectory() as folder:
        model, body, script = (Path(folder) / name for name in ("m.tier", "body", "load.lua"))
        if arguments.model.suffix == ".tier":
            model = arguments.model
        else:
            tiercel.convert(arguments.model, model)
        text, data = _encode(inputs)
        body.write_bytes(text + data)
        script.write_text(_SCRIPT.format(body=body, header=_JSON_LENGTH, length=len(text)))
        for title, threads in [("one thread", ["--threads", "1"]), ("all cores", [])]:
            milliseconds = bench(model, inputs, threads)["median_ms"]
            print(f"In process, on {title}: {milliseconds:.4f} ms, {1e3 / milliseconds:.0f} / s")
        _measure(model, inputs, script, arguments.seconds, arguments.flags)


if __name__ == "__main__":
    main()
