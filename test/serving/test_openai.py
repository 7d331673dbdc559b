"""OpenAI's client against the native server, on tiny models."""

import contextlib
import http.client
import json
import re
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openai
import pytest

import tiercel
from test.zoo.engines import command_line
from test.zoo.tiny_chat import CONTEXT, END, TinyChat, chat_tokens, write_encoder

KEY = "secret"
HELLO = [{"role": "user", "content": "Héllo"}]
TEXTS = ["a falcon", "a hawk dives from a great height", "owl"]
# Keeps the model busy for long.
LENGTHY = {"prompt": "a", "n": 128, "max_tokens": CONTEXT, "temperature": 9, "ignore_eos": True}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("text")
    TinyChat(root / "chat-0.1")
    write_encoder(root / "embed")
    write_encoder(root / "rank", reranks=True)
    tiercel.convert(root / "embed", root / "embed.tier")
    return root


@pytest.fixture(scope="module")
def generator(folders):
    return tiercel.Generator(folders / "chat-0.1")


class Server:
    def __init__(self, process):
        self.process = process
        self.port = int(re.search(r":(\d+)/", process.stdout.readline())[1])
        self.client = openai.OpenAI(
            base_url=f"http://127.0.0.1:{self.port}/v1",
            api_key=KEY,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(trust_env=False),
        )

    def begin(self, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        text = body if isinstance(body, str | None) else json.dumps(body)
        connection.request(
            "POST" if body else "GET", path, text, {"Authorization": f"Bearer {KEY}"}
        )
        return connection

    def send(self, path, body=None):
        with contextlib.closing(self.begin(path, body)) as connection:
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metric(self, name, model="chat-0.1", more=""):
        pattern = rf'^tiercel_{name}{{model="{model}"{more}}} (\S+)$'
        found = re.search(pattern, self.send("/metrics")[1], re.M)
        return float(found[1]) if found else 0


@contextlib.contextmanager
def serve(*arguments):
    command = [command_line(), "serve", "--port=0", f"--api-key={KEY}", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()
            process.communicate(timeout=120)
    assert process.returncode == 0


@pytest.fixture(scope="module")
def server(folders, models):
    paths = [folders / name for name in ["chat-0.1", "embed.tier", "rank"]]
    with serve(*paths, models["affine"], "--replicas=1") as started:
        yield started


@pytest.fixture
def chat(server):
    def create(messages=HELLO, model="chat-0.1", **options):
        return server.client.chat.completions.create(model=model, messages=messages, **options)

    return create


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_models(server):
    assert [model.id for model in server.client.models.list()] == ["chat-0.1", "embed", "rank"]
    assert server.client.models.retrieve("embed").object == "model"
    with pytest.raises(openai.NotFoundError):
        server.client.models.retrieve("affine")
    assert server.send("/v2/models/affine")[0] == server.send("/v2/health/ready")[0] == 200


def test_a_chat_is_the_generators(chat, generator):
    options = {"max_tokens": 40, "temperature": 0.9, "top_p": 0.8, "seed": 4, "presence_penalty": 1}
    expected = generator.generate(HELLO, **options)
    parts = [{"role": "user", "content": [{"type": "text", "text": "Héllo"}]}]
    for answer in [chat(**options), chat(parts, **options)]:
        (choice,) = answer.choices
        assert (choice.message.role, choice.message.content) == ("assistant", expected.text)
        assert choice.finish_reason == expected.finish_reason
        assert answer.usage.prompt_tokens == len(chat_tokens(HELLO))
        assert answer.usage.completion_tokens == len(expected.tokens)
    assert chat(logit_bias={END: 100}).choices[0].finish_reason == "stop"


def test_a_stream_gives_the_same_choices_and_usage(chat):
    options = {"max_completion_tokens": 30, "temperature": 1, "seed": 1, "n": 3}
    whole = chat(**options)
    *chunks, last = chat(**options, stream=True, stream_options={"include_usage": True})
    assert (last.choices, last.usage) == ([], whole.usage)
    assert len({choice.message.content for choice in whole.choices}) == 3
    for choice in whole.choices:
        own = [each for chunk in chunks for each in chunk.choices if each.index == choice.index]
        assert "".join(each.delta.content for each in own) == choice.message.content
        assert own[0].delta.role == "assistant"
        assert [each.finish_reason for each in own][::-1] == [choice.finish_reason] + [None] * (
            len(own) - 1
        )


def test_metrics_count_tokens(server, chat):
    def counts():
        names = ["input_tokens_total", "output_tokens_total"]
        return np.array([[server.metric(name, m) for name in names] for m in ["chat-0.1", "embed"]])

    before = counts()
    chat(max_tokens=5)
    list(chat(max_tokens=7, stream=True))
    server.client.embeddings.create(model="embed", input=["owl", "hawk"])
    assert (counts() - before).tolist() == [[2 * len(chat_tokens(HELLO)), 12], [7, 0]]


def test_log_probabilities(server, chat, generator):
    expected = generator.generate(HELLO, max_tokens=5, logprobs=2)
    entries = chat(max_tokens=5, logprobs=True, top_logprobs=2).choices[0].logprobs.content
    assert [entry.bytes for entry in entries] == [[token] for token in expected.tokens]
    np.testing.assert_allclose([entry.logprob for entry in entries], expected.logprobs, atol=1e-3)
    assert [[other.bytes[0] for other in entry.top_logprobs] for entry in entries] == [
        list(likeliest) for likeliest in expected.top_logprobs
    ]
    answer = server.client.completions.create(
        model="chat-0.1", prompt="a", max_tokens=2, logprobs=1, logit_bias={66: 100}
    )
    scores = answer.choices[0].logprobs
    assert (scores.tokens, scores.text_offset, len(scores.top_logprobs)) == (["B", "B"], [0, 1], 2)


def test_completions(server, generator):
    def complete(prompt, **options):
        return server.client.completions.create(model="chat-0.1", prompt=prompt, **options)

    expected = [generator.generate(text, max_tokens=16).text for text in ["one", "three"]]
    answer = complete(["one", "three"])
    assert [choice.text for choice in answer.choices] == expected
    assert (answer.usage.prompt_tokens, answer.usage.total_tokens) == (8, 40)
    assert complete(list(b"one")).choices[0].text == expected[0]
    assert "".join(chunk.choices[0].text for chunk in complete("one", stream=True)) == expected[0]
    (stopped,) = complete("a", logit_bias={66: 100}, stop="BBB").choices
    assert (stopped.text, stopped.finish_reason) == ("", "stop")


def test_concurrent_chats_keep_their_own_replies(chat, generator):
    chats = [[{"role": "user", "content": "falcon " * i}] for i in range(16)]
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda messages: chat(messages, max_tokens=12), chats))
    assert [answer.choices[0].message.content for answer in answers] == [
        generator.generate(messages, max_tokens=12).text for messages in chats
    ]


@pytest.mark.parametrize("form", ["float", "base64"])
def test_embeddings(server, folders, form):
    expected = tiercel.Embedder(folders / "embed").embed(TEXTS)
    options = {"encoding_format": "float"} if form == "float" else {}  # The client decodes base64.

    def embed(texts):
        return server.client.embeddings.create(model="embed", input=texts, **options)

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(embed, [TEXTS, *TEXTS] * 4))
    vectors = [item.embedding for answer in answers for item in answer.data]
    np.testing.assert_allclose(vectors, np.tile(expected, (8, 1)), atol=1e-5)
    assert [answer.usage.prompt_tokens for answer in answers[1:4]] == [len(text) for text in TEXTS]


@pytest.mark.parametrize("replicas", [1, 3])
def test_large_requests_are_cut_into_runs_by_their_tokens(folders, replicas):
    texts = [f"{i} " + "falcon " * (i % 70) for i in range(300)]
    expected = tiercel.Embedder(folders / "embed").embed(texts)
    with serve(folders / "embed.tier", f"--replicas={replicas}") as server:

        def embed(batch):
            status, body = server.send("/v1/embeddings", {"input": batch})
            return json.loads(body) if status == 200 else status

        embed(["a"] * 200)
        assert server.metric("runs_total", "embed") == 1
        embed(["a" * 500] * 200)
        assert server.metric("runs_total", "embed") > 20
        # An empty text has no tokens, and fails only its own request.
        batches = [texts, [*texts, "", *texts], texts[:3], [""], texts[::-1]] * 2
        with ThreadPoolExecutor(len(batches)) as pool:
            answers = list(pool.map(embed, batches))
        assert server.metric("queue_size", "embed") == 0
        assert "only models of text" in server.send("/v2/models/embed")[1]
    for batch, answer in zip(batches, answers, strict=True):
        if "" in batch:
            assert answer == 400
            continue
        rows = expected[[texts.index(text) for text in batch]]
        np.testing.assert_allclose([item["embedding"] for item in answer["data"]], rows, atol=1e-5)
        assert answer["usage"]["prompt_tokens"] == sum(map(len, batch))


def test_long_texts_leave_no_memory_behind(folders):
    with serve(folders / "embed.tier") as server:

        def resident_after(text):
            assert server.send("/v1/embeddings", {"input": text})[0] == 200
            assert server.send("/v1/embeddings", {"input": "owl"})[0] == 200
            status = Path(f"/proc/{server.process.pid}/status").read_text()
            return 1024 * int(status.partition("VmRSS:")[2].split()[0])

        before = resident_after("a" * CONTEXT)
        assert max(resident_after("falcon " * 2**20) for _ in range(4)) < before + 2**24


def test_reranking(server, folders):
    expected = tiercel.Reranker(folders / "rank").score("falcon", TEXTS)
    request = {"query": "falcon", "documents": TEXTS, "top_n": 2, "return_documents": True}
    results = json.loads(server.send("/rerank", request)[1])["results"]
    best = np.argsort(expected)[::-1][:2]
    assert [(r["index"], r["document"]["text"]) for r in results] == [(i, TEXTS[i]) for i in best]
    np.testing.assert_allclose([r["relevance_score"] for r in results], expected[best], atol=1e-5)
    status, text = server.send("/rerank", {"query": "a" * 2**20, "documents": ["a"] * 65})
    assert status == 413 and "once for each document" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"messages": [{"role": "user", "content": "a" * 999}]}, "too long"),
        ({"messages": [{"role": "user", "content": "a" * 999}], "stream": True}, "too long"),
        ({"messages": []}, "'messages': expected"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "only parts"),
        ({"temperature": -1}, "temperature: expected"),
        ({"n": 999}, "'n': expected"),
        ({"logit_bias": {"x": 1}}, "token ids"),
        ({"tools": [{"type": "function"}]}, "'tools' is not supported"),
        ({"tools": [{}], "tool_choice": {"type": "function"}}, "'tools' is not supported"),
        ({"response_format": {"type": "json_object"}}, "not supported"),
    ],
)
def test_bad_requests(chat, options, message):
    with pytest.raises(openai.BadRequestError, match=message) as caught:
        chat(**options)
    assert caught.value.type == "invalid_request_error"


def test_other_errors_have_the_same_form(server, chat):
    with pytest.raises(openai.NotFoundError, match=r"'chat-0\.1', found 'embed'"):
        chat(model="embed")
    with pytest.raises(openai.AuthenticationError) as caught:
        server.client.with_options(api_key="wrong").models.list()
    assert caught.value.code == "invalid_api_key"
    with pytest.raises(openai.BadRequestError, match="'dimensions'"):
        server.client.embeddings.create(model="embed", input="a", dimensions=3)
    for body in ["{", "[" * 1000, "[]"]:
        status, text = server.send("/v1/completions", body)
        assert (status, json.loads(text)["error"]["type"]) == (400, "invalid_request_error")


def test_a_stream_to_an_old_client_ends_with_the_connection(server):
    body = json.dumps({"prompt": "a", "stream": True})
    head = f"POST /v1/completions HTTP/1.0\r\nAuthorization: Bearer {KEY}\r\n"
    with socket.create_connection(("127.0.0.1", server.port), timeout=120) as connection:
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        events = connection.makefile("rb").read().partition(b"\r\n\r\n")[2]
    assert events.startswith(b"data: {") and events.endswith(b"}\n\ndata: [DONE]\n\n")


@pytest.mark.parametrize("streams", [False, True])
def test_a_client_that_leaves_cancels_its_work(folders, streams):
    with serve(folders / "chat-0.1", "--max-batch=1", "--max-queue=1", "--replicas=1") as server:
        with contextlib.closing(server.begin("/v1/completions", LENGTHY | {"stream": streams})):
            eventually(lambda: server.metric("runs_total") > 0)
            assert server.send("/v1/completions", {"prompt": "a"})[0] == 503
        eventually(lambda: server.metric("queue_size") == 0)
        assert server.send("/v1/completions", {"prompt": "a"})[0] == 200
        assert server.metric("runs_total") < 128 * (CONTEXT - 1) / 2
        assert server.metric("requests_total", more=',status="499"') == 1


def test_each_choice_takes_a_place_in_the_queue(folders):
    with serve(folders / "chat-0.1", "--max-batch=1", "--max-queue=2", "--replicas=1") as server:
        with contextlib.closing(server.begin("/v1/completions", LENGTHY)):
            eventually(lambda: 2 < server.metric("queue_size") < LENGTHY["n"])
            assert server.send("/v1/completions", {"prompt": "a"})[0] == 503
        eventually(lambda: server.metric("queue_size") == 0)
        assert server.send("/v1/completions", {"prompt": ["a", "a" * 999], "n": 3})[0] == 400
        assert server.send("/v1/completions", {"prompt": "a", "n": 3})[0] == 200
        assert server.metric("queue_size") == 0


def test_a_stream_that_falls_silent_ends_with_an_error(tmp_path):
    config = TinyChat(tmp_path / "chat-0.1").folder / "config.json"
    config.write_text(
        json.dumps(json.loads(config.read_text()) | {"max_position_embeddings": 2**19})
    )
    with serve(config.parent, "--timeout=2", "--replicas=1") as server:
        prompts = ["a", "a" * 500_000]  # The second takes minutes to read.
        stream = server.client.completions.create(
            model="chat-0.1", prompt=prompts, max_tokens=1, stream=True
        )
        assert next(stream).choices[0].finish_reason == "length"
        with pytest.raises(openai.APIError, match="--timeout"):
            next(stream)
        assert server.metric("requests_total", more=',status="504"') == 1
        eventually(lambda: server.metric("queue_size") == 0)


def test_a_stream_outlasts_a_reload_and_a_stop(folders):
    with serve(folders / "chat-0.1", "--max-batch=1", "--replicas=1") as server:
        request = LENGTHY | {"n": 16, "stream": True, "stream_options": {"include_usage": True}}
        with contextlib.closing(server.begin("/v1/completions", request)) as connection:
            response = connection.getresponse()
            server.process.send_signal(signal.SIGHUP)
            eventually(lambda: server.metric("model_loads_total") == 2)
            server.process.terminate()
            *_, usage, done, _ = response.read().decode().split("\n\n")
        assert json.loads(usage[6:])["usage"]["completion_tokens"] == 16 * (CONTEXT - 1)
        assert (done, server.process.wait(120)) == ("data: [DONE]", 0)


def test_a_chat_goes_on_with_its_final_message(chat):
    messages = [*HELLO, {"role": "assistant", "content": "Hi"}]
    answer = chat(messages, max_tokens=1, extra_body={"continue_final_message": True})
    assert answer.usage.prompt_tokens == len(chat_tokens(HELLO)) + len("Hi")


def test_a_classifier_with_several_labels_is_served_as_tensors(tmp_path):
    write_encoder(tmp_path / "moods", reranks=True, labels=3)
    tiercel.convert(tmp_path / "moods", tmp_path / "saved.tier")
    feed = {"input_ids": [7, 8], "token_type_ids": [0, 0], "positions": [0, 1]}
    feed["query_offsets"] = [0, 2]
    expected = tiercel.load(tmp_path / "moods").run({k: np.int32(v) for k, v in feed.items()})
    inputs = [{"name": k, "datatype": "INT32", "shape": [2], "data": v} for k, v in feed.items()]
    with serve(tmp_path / "moods", tmp_path / "saved.tier") as server:
        for name in ["moods", "saved"]:
            status, body = server.send(f"/v2/models/{name}/infer", {"inputs": inputs})
            assert status == 200, body
            found = json.loads(body)["outputs"][0]["data"]
            np.testing.assert_allclose(found, expected["logits"][0], rtol=1e-5)
