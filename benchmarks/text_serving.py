"""Measures embeddings or streamed chats through `tiercel serve`, with its clients on loopback.

    python -m benchmarks.text_serving embed MODEL [--gguf FILE] [--device cuda --precision fp16]
    python -m benchmarks.text_serving chat MODEL [--gguf FILE] [--clients 256 --lengths 64 256]

MODEL is a .tier file, or else bert-base, llama-1b or smollm2 for seeded weights of that shape.
The same requests go to the server, to an Embedder or a Generator in this process, and, with --gguf,
to $LLAMA_SERVER or else `llama-server`. They take turns, and a rate is the median of its repeats.
"""

import argparse
import asyncio
import base64
import contextlib
import http.client
import io
import json
import os
import random
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

import tiercel
from benchmarks import generation
from benchmarks.serving import resident_mb, serving
from test.zoo import seeded_bert
from test.zoo.engines import relative_error

Request = dict[str, Any]

# llama-server's defaults. A greedy reply to random words would soon repeat itself, and be drafted.
SAMPLING = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05, "ignore_eos": True}
DISTINCT_TEXTS = 1024


class Workload:
    path: str

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.draw = args, random.Random(0)
        self.tokenizer = tiercel.Tokenizer(args.model)

    def text(self) -> str:
        length = self.draw.randint(*self.args.lengths)
        words = self.tokenizer.decode([self.draw.randrange(2000, 10_000) for _ in range(length)])
        return self.tokenizer.decode(self.tokenizer.encode(words, max_tokens=length))


class Embeddings(Workload):
    path = "/v1/embeddings"

    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(args)
        self.embedder = tiercel.Embedder(args.model, device=args.device, precision=args.precision)
        texts = [self.text() for _ in range(DISTINCT_TEXTS)]
        self.lengths = {text: len(self.tokenizer.encode(text)) for text in texts}

    def llama_flags(self) -> list[str]:
        return ["--embeddings", f"--ctx-size={512 * self.args.clients}"]

    def request(self) -> tuple[Request, int]:
        texts = self.draw.choices(list(self.lengths), k=self.args.texts)
        request = {"input": texts, "encoding_format": "float" if self.args.floats else "base64"}
        return request, sum(self.lengths[text] for text in texts)

    def run(self, requests: list[Request]) -> None:
        self.embedder.embed([text for request in requests for text in request["input"]])

    def check(self, requests: list[Request], answers: list[bytes]) -> None:
        for index in {0, len(requests) // 2, len(requests) - 1}:
            found = [item["embedding"] for item in json.loads(answers[index])["data"]]
            if not self.args.floats:
                found = [np.frombuffer(base64.b64decode(text), "<f4") for text in found]
            expected = self.embedder.embed(requests[index]["input"])
            assert relative_error(np.array(found), expected) < 0.1


class Chats(Workload):
    path = "/v1/chat/completions"

    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(args)
        self.generator = tiercel.Generator(args.model, device=args.device, precision=args.precision)

    def llama_flags(self) -> list[str]:
        return [f"--ctx-size={(2 * self.args.lengths[1] + 128) * self.args.clients}"]

    def request(self) -> tuple[Request, int]:
        count = self.draw.randint(*self.args.lengths)
        request = {"messages": [{"role": "user", "content": self.text()}], "max_tokens": count}
        streaming = {"stream": True, "stream_options": {"include_usage": True}}
        return request | streaming | SAMPLING, count

    def run(self, requests: list[Request]) -> None:
        options: Any = SAMPLING
        streams = [
            self.generator.stream(each["messages"], max_tokens=each["max_tokens"], **options)
            for each in requests
        ]
        while self.generator.counts["unfinished"]:
            time.sleep(0.005)
        del streams

    def check(self, requests: list[Request], answers: list[bytes]) -> None:
        for request, answer in zip(requests, answers, strict=True):
            usage = json.loads(answer.split(b"\n\n")[-3].removeprefix(b"data: "))["usage"]
            assert usage["completion_tokens"] == request["max_tokens"]


def body_of(answer: bytes) -> bytes:
    recording: Any = SimpleNamespace(makefile=lambda _: io.BytesIO(answer))
    response = http.client.HTTPResponse(recording)
    response.begin()
    assert response.status == 200, response.read()
    return response.read()


def through_http(work: Embeddings | Chats, port: int, requests: list[Request]) -> float:
    """The seconds until all are answered. Until then the clients only collect bytes."""
    head = f"POST {work.path} HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n"
    bodies = [json.dumps(request) for request in requests]
    unsent = enumerate([f"{head}Content-Length: {len(x)}\r\n\r\n{x}".encode() for x in bodies])
    answers = [b""] * len(requests)

    async def client() -> None:
        for index, message in unsent:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(message)
            answers[index] = await reader.read()
            writer.close()

    async def clients() -> float:
        start = time.perf_counter()
        await asyncio.gather(*(client() for _ in range(work.args.clients)))
        return time.perf_counter() - start

    seconds = asyncio.run(asyncio.wait_for(clients(), 300))
    work.check(requests, [body_of(answer) for answer in answers])
    return seconds


def in_process(work: Embeddings | Chats, requests: list[Request]) -> float:
    start = time.perf_counter()
    work.run(requests)
    return time.perf_counter() - start


@contextlib.contextmanager
def llama_serving(gguf: str, flags: list[str]) -> Iterator[tuple[int, int]]:
    """Gives the server's process id and port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = [f"--model={gguf}", "--host=127.0.0.1", f"--port={port}", "--log-disable", *flags]
    words = [word for flag in flags for word in flag.split("=", 1)]  # It takes no "=".
    with subprocess.Popen([os.environ.get("LLAMA_SERVER", "llama-server"), *words]) as server:

        def is_ready() -> bool:
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                with contextlib.suppress(ConnectionError):
                    connection.request("GET", "/health")
                    return connection.getresponse().status == 200
                return False

        try:
            while not is_ready():
                assert server.poll() is None
                time.sleep(0.05)
            yield server.pid, port
        finally:
            server.terminate()


def compare(args: argparse.Namespace) -> None:
    work = Embeddings(args) if args.task == "embed" else Chats(args)
    flags = [f"--device={args.device}", f"--max-queue={args.clients}", *args.flags]
    flags += [f"--precision={args.precision}"] if args.precision else []
    with contextlib.ExitStack() as stack:
        servers = {"tiercel serve": stack.enter_context(serving(args.model, flags))}
        for gguf in args.gguf:
            flags = [f"--threads={len(os.sched_getaffinity(0))}", f"--parallel={args.clients}"]
            started = llama_serving(gguf, [*flags, *work.llama_flags()])
            servers[f"llama-server, {Path(gguf).name}"] = stack.enter_context(started)
        engines: dict[str, Callable[[list[Request]], float]] = {
            name: lambda requests, port=port: through_http(work, port, requests)  # type: ignore[misc]
            for name, (_, port) in servers.items()
        }
        engines["In process"] = lambda requests: in_process(work, requests)
        rates: dict[str, list[float]] = {name: [] for name in engines}
        for _ in range(1 + args.repeats):  # The first makes the plans.
            requests, tokens = zip(*(work.request() for _ in range(args.requests)), strict=True)
            for name, engine in engines.items():
                time.sleep(0.2)  # The last one's threads stop spinning.
                rates[name].append(sum(tokens) / engine(list(requests)))
        ours = statistics.median(rates["tiercel serve"][1:])
        print("| | Tokens a second | Range | tiercel serve / this | MB |\n" + "|---" * 5 + "|")
        for name, (_, *each) in rates.items():
            rate = statistics.median(each)
            memory = f"{resident_mb(servers[name][0]):.0f}" if name in servers else ""
            spread = f"{min(each):,.0f} to {max(each):,.0f}"
            print(f"| {name} | {rate:,.0f} | {spread} | {ours / rate:.2f} | {memory} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("task", choices=["embed", "chat"])
    add("model")
    add("--device", default="cpu")
    add("--precision")
    add("--gguf", nargs="+", default=[], help="the same model, for llama-server")
    add("--clients", type=int, default=8)
    add("--requests", type=int, help="in each repeat; by default one for each client")
    add("--lengths", type=int, nargs=2, default=[32, 128], help="of texts and replies, in tokens")
    add("--texts", type=int, default=1, help="to embed, in each request")
    add("--floats", action="store_true", help="instead of base64, which OpenAI's client asks for")
    add("--repeats", type=int, default=3)
    add("--flag", dest="flags", action="append", default=[], help="as in --flag=--replicas=4")
    args = parser.parse_args()
    args.requests = args.requests or args.clients
    with tempfile.TemporaryDirectory() as folder:
        written = Path(folder) / "m.tier"
        if args.model == "bert-base":
            seeded_bert.write(Path(folder))
            tiercel.convert(folder, written)
        elif args.model in generation.SHAPES:
            generation.write_seeded(args.model, written, None)
        args.model = written if written.exists() else Path(args.model)
        compare(args)


if __name__ == "__main__":
    main()
