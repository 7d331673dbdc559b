"""Measures `tiercel serve`, with wrk (`apt install wrk`) as the client, on loopback.

./dev python -m benchmarks.serving [--model FILE --inputs FILE.npz] [--soak 1000000] [-- FLAGS]
./dev python -m benchmarks.serving --model FOLDER --embed TEXT
"""

import argparse
import base64
import contextlib
import http.client
import json
import math
import os
import re
import resource
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tiercel
from test.zoo.engines import Arrays, bench, command_line, relative_error

_DIGITS = Path(__file__).parents[1] / "examples/digits/digits.onnx"
_JSON_LENGTH = "Inference-Header-Content-Length"
_QUEUE = 32
_STALLED = 1000
_SOAK_PARTS = 4
_LONGEST_SECONDS = 60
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


@dataclass
class _Work:
    """One request, which is sent over and over."""

    path: str
    body: bytes
    json_length: int
    expected: NDArray[Any]
    read: Callable[[http.client.HTTPResponse, bytes], NDArray[Any]]
    in_process: float  # Such requests a second, on all cores.

    def send(self, connection: http.client.HTTPConnection) -> http.client.HTTPResponse:
        connection.request("POST", self.path, self.body, {_JSON_LENGTH: str(self.json_length)})
        return connection.getresponse()

    def time_refusals(self, port: int, seconds: float) -> list[float]:
        """As one more client: the milliseconds of each of its requests that was refused."""
        times, end = [], time.perf_counter() + seconds
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            while (start := time.perf_counter()) < end:
                response = self.send(connection)
                response.read()
                if response.status == 503:
                    times.append(1e3 * (time.perf_counter() - start))
                time.sleep(0.005)
        return times

    def check(self, port: int) -> None:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            response = self.send(connection)
            body = response.read()
        assert response.status == 200, body
        found = self.read(response, body).reshape(self.expected.shape)
        assert relative_error(found, self.expected) < 1e-2


def _tensors(model: Path, given: Path | None) -> _Work:
    loaded = tiercel.load(model)
    inputs: Arrays = dict(np.load(given)) if given else {}
    for value in () if inputs else loaded.inputs:
        shape = [size if isinstance(size, int) else 1 for size in value.shape or ()]
        inputs[value.name] = np.ones(shape, value.dtype)
    tensors = [
        {
            "name": name,
            "datatype": array.dtype.name.upper().replace("FLOAT", "FP"),
            "shape": array.shape,
            "parameters": {"binary_data_size": array.nbytes},
        }
        for name, array in inputs.items()
    ]
    text = json.dumps({"inputs": tensors, "parameters": {"binary_data_output": True}}).encode()
    first = next(iter(loaded.run(inputs).values()))

    def read(response: http.client.HTTPResponse, body: bytes) -> NDArray[Any]:
        return np.frombuffer(body, first.dtype, first.size, int(response.headers[_JSON_LENGTH]))

    body = text + b"".join(array.tobytes() for array in inputs.values())
    rate = 1e3 / bench(model, inputs, [])["median_ms"]
    return _Work("/v2/models/m/infer", body, len(text), first, read, rate)


def _embedding(model: Path, text: str, seconds: int) -> _Work:
    embedder, batch = tiercel.Embedder(model), [text] * _QUEUE
    expected, count = embedder.embed(batch)[0], 0
    start = time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        count += len(embedder.embed(batch))

    def read(_: http.client.HTTPResponse, body: bytes) -> NDArray[Any]:
        return np.frombuffer(base64.b64decode(json.loads(body)["data"][0]["embedding"]), "<f4")

    # OpenAI's client asks for this format too.
    body = json.dumps({"model": "m", "input": text, "encoding_format": "base64"}).encode()
    return _Work("/v1/embeddings", body, len(body), expected, read, count / elapsed)


@contextlib.contextmanager
def serving(model: Path, flags: list[str]) -> Iterator[tuple[int, int]]:
    """Gives the server's process id and port."""
    command = [command_line(), "serve", f"m={model}", *flags, "--host=127.0.0.1", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield server.pid, int(server.stdout.readline().rpartition(":")[2].partition("/")[0])
        finally:
            server.terminate()


def resident_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) * 1024 / 1e6


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _wrk(work: _Work, port: int, clients: int, seconds: int, pause_ms: float) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        body, script = Path(folder) / "body", Path(folder) / "load.lua"
        body.write_bytes(work.body)
        pacing = f"function delay() return math.random(0, {round(2 * pause_ms)}) end"
        lines = _SCRIPT.format(body=body, header=_JSON_LENGTH, length=work.json_length)
        script.write_text(lines + (pacing if pause_ms >= 1 else ""))
        options = ["-t1", f"-c{clients}", f"-d{seconds}", "--timeout", "60", "-s", str(script)]
        report = subprocess.check_output(["wrk", *options, f"http://127.0.0.1:{port}{work.path}"])
    return json.loads(report.splitlines()[-1])


def _measure(model: Path, work: _Work, arguments: argparse.Namespace) -> None:
    seconds, start = arguments.seconds, time.perf_counter()
    flags = ["--max-queue", str(_QUEUE), "--client-timeout", "60", *arguments.flags]
    with serving(model, flags) as (pid, port):

        def load(title: str, clients: int, pause_ms: float = 0, seconds: int = seconds) -> float:
            microseconds, requests, refused, lost, *times = _wrk(
                work, port, clients, seconds, pause_ms
            )
            rate = (requests - refused) / microseconds * 1e6
            cells = [
                title,
                clients,
                requests,
                f"{rate:.0f}",
                refused,
                lost,
                *(t / 1e3 for t in times),
            ]
            print("|", " | ".join(map(str, cells)), f"| {resident_mb(pid):.1f} |", flush=True)
            return float(rate)

        work.check(port)
        print(f"First answer: {time.perf_counter() - start:.3f} s, in {resident_mb(pid):.1f} MB")
        print(f"The model's file: {model.stat().st_size / 1e6:.1f} MB")
        time.sleep(0.1)  # Its threads spin for a moment after a run.
        before = _cpu_seconds(pid)
        time.sleep(seconds)
        print(f"Idle for {seconds} s: {_cpu_seconds(pid) - before:.2f} s of CPU\n")
        print("| Load | Clients | Requests | Served / s | Refused | Lost | p50 ms | p99 ms | MB |")
        print("|---" * 9 + "|")
        load("One at a time", 1)
        capacity = load("Full queue", _QUEUE)
        # They offer ten times the capacity, unless that is more than wrk can send.
        with ThreadPoolExecutor(1) as pool:
            refusals = pool.submit(work.time_refusals, port, seconds)
            overloaded = load("Ten times the clients", 10 * _QUEUE, 1e3 * _QUEUE / capacity)
        load("Full queue again", _QUEUE)
        with contextlib.ExitStack() as stack:
            for _ in range(_STALLED):
                stalled = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
                stalled.sendall(f"POST {work.path} HTTP/1.1\r\nContent-Length: 9\r\n\r\n".encode())
            load(f"Beside {_STALLED} stalled uploads", 1)
        for part in range(1, _SOAK_PARTS + 1) if arguments.soak else ():
            length = math.ceil(arguments.soak / _SOAK_PARTS / capacity)
            load(f"Soak, part {part}", _QUEUE, seconds=min(length, _LONGEST_SECONDS))
        work.check(port)
    print(f"\nWith ten times the clients it keeps {overloaded / capacity:.0%} of its rate")
    if times := refusals.result():
        median, high = np.percentile(times, [50, 99])
        print(f"Of {len(times)} refusals, the median took {median:.1f} ms, and p99 {high:.1f}")
    share = capacity / work.in_process
    print(f"In process: {work.in_process:.0f} / s, of which it serves {share:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", type=Path, default=_DIGITS)
    parser.add_argument("--inputs", type=Path, help="by default ones, with free dimensions of 1")
    parser.add_argument("--embed", metavar="TEXT", help="send this to /v1/embeddings instead")
    parser.add_argument(
        "--soak", type=int, help="then about so many requests, in at most 4 minutes"
    )
    parser.add_argument("--seconds", type=int, default=5, help="for each load")
    parser.add_argument("flags", nargs="*", help="for `tiercel serve`")
    arguments = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    with tempfile.TemporaryDirectory() as folder:
        model = arguments.model
        if model.suffix != ".tier":
            model = Path(folder) / "m.tier"
            tiercel.convert(arguments.model, model)
        if arguments.embed:
            work = _embedding(model, arguments.embed, arguments.seconds)
        else:
            work = _tensors(model, arguments.inputs)
        _measure(model, work, arguments)


if __name__ == "__main__":
    main()
