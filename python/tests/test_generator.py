"""The Generator and `tiercel chat`, on a tiny model. text/generation tests the scheduler."""

import os
import pty
import random
import shutil
import subprocess
import sys
import textwrap
import time
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tiercel
from test.zoo.engines import command_line
from test.zoo.tiny_chat import CONTEXT, END, VOCABULARY, TinyChat, chat_tokens, text_of

HELLO = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Héllo"}]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return TinyChat(tmp_path_factory.mktemp("chat") / "tiny-0.1")


@pytest.fixture(scope="module")
def generator(tiny):
    return tiercel.Generator(tiny.folder, threads=1)


def spelling(data, then=END):
    """A mask that makes the model write these bytes."""
    return lambda reply: [data[len(reply)] if len(reply) < len(data) else then]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_chat_gets_the_models_greedy_reply(generator, tiny):
    reply = generator.generate(HELLO, max_tokens=150, temperature=0)
    assert (len(reply.tokens), reply.finish_reason) == (150, "length")
    assert reply.prompt_tokens == len(chat_tokens(HELLO))
    assert tiny.is_greedy(chat_tokens(HELLO), reply.tokens)
    assert reply.text == text_of(reply.tokens)


def test_a_file_carries_all_that_a_generator_needs(generator, tiny, tmp_path):
    tiercel.convert(tiny.folder, tmp_path / "tiny.tier")
    from_file = tiercel.Generator(tmp_path / "tiny.tier", threads=1)
    assert from_file.generate(HELLO, max_tokens=9, seed=1).tokens == (
        generator.generate(HELLO, max_tokens=9, seed=1).tokens
    )


def test_only_a_plain_prompt_can_spell_a_special_token(generator):
    assert generator.generate("a<|end|>", max_tokens=0).prompt_tokens == 2
    message = [{"role": "user", "content": "a<|end|>"}]
    assert generator.generate(message, max_tokens=0).prompt_tokens == len(chat_tokens(message))


def test_log_probabilities_are_the_models(generator, tiny):
    prompt = list(b"The falcon dives. " * 9)
    for _ in range(2):  # The second time, the prompt is in the cache.
        reply = generator.generate(
            prompt, max_tokens=9, temperature=2, seed=0, logprobs=3, prompt_logprobs=True
        )
        rows = tiny.logprobs(prompt + reply.tokens)[:-1]
        expected = rows[np.arange(len(rows)), prompt[1:] + reply.tokens]
        np.testing.assert_allclose(reply.prompt_logprobs + reply.logprobs, expected, atol=0.02)
        likeliest = [list(each.values()) for each in reply.top_logprobs]
        np.testing.assert_allclose(likeliest, -np.sort(-rows[len(prompt) - 1 :])[:, :3], atol=0.02)


def test_a_seed_repeats_the_draws(generator):
    def draw(**options):
        return generator.generate("a", max_tokens=30, temperature=3, **options).tokens

    assert draw(seed=-5) == draw(seed=-5) != draw(seed=6)
    assert draw() != draw()
    assert draw(top_k=1) == draw(top_p=0) == draw(min_p=1)


def test_a_stream_never_splits_a_character(generator):
    characters = ["é", "\0", "🦅", "!"]
    stream = generator.stream("a", mask=spelling("".join(characters).encode()))
    assert list(stream) == characters
    assert (stream.reply.finish_reason, stream.reply.tokens[-1]) == ("stop", END)
    assert generator.generate("a", mask=spelling(b"x\xf0\x9f")).text == "x\ufffd"


def test_stop_strings_are_never_shown(generator):
    mask = spelling(b"one, two. three")
    stream = generator.stream("a", mask=mask, stop=["two!", ". t"])
    assert "".join(stream) == "one, two"
    assert (stream.reply.finish_reason, len(stream.reply.tokens)) == ("stop", 11)
    assert generator.generate("a", mask=mask, stop="two!", max_tokens=7).text == "one, tw"


def test_the_end_of_sequence_can_be_ignored(generator):
    options = {"logit_bias": {END: 100}, "max_tokens": 3}
    assert generator.generate("a", **options).tokens == [END]
    assert generator.generate("a", **options, ignore_eos=True).tokens == [END] * 3


def test_masks_of_bools_and_masks_that_fail(generator):
    digits = np.isin(np.arange(VOCABULARY), list(b"0123456789"))
    assert generator.generate("a", max_tokens=20, mask=lambda _: digits).text.isdigit()
    with pytest.raises(ZeroDivisionError):
        generator.generate("a", mask=lambda _: 1 / 0)
    with pytest.raises(tiercel.InvalidArgumentError, match="allow no token"):
        generator.generate("a", mask=lambda _: [])
    with pytest.raises(tiercel.InvalidArgumentError, match="expected ids below"):
        generator.generate("a", mask=lambda _: [-1])


def test_one_thread_reads_more_masked_streams_than_the_cache_holds(generator):
    small = tiercel.Generator(generator.model, cache_tokens=64)
    streams = [small.stream(prompt, mask=spelling(b"owl")) for prompt in "abc"]
    for stream in streams:
        next(stream)
    for stream in streams:
        list(stream)
        assert stream.reply.text == "owl"


def test_a_final_message_is_continued(generator, tiny):
    chat = [*HELLO, {"role": "assistant", "content": "Hi"}]
    reply = generator.generate(chat, continue_final_message=True, max_tokens=8, temperature=0)
    assert tiny.is_greedy([*chat_tokens(HELLO), *b"Hi"], reply.tokens)


def test_the_default_cache_fits_a_container(tiny, tmp_path):
    """In a mount namespace of its own, where the cgroup's files are ours."""
    (tmp_path / "memory").mkdir()
    for name in ["memory.max", "memory/memory.limit_in_bytes"]:
        (tmp_path / name).write_text("4000000")
    inside = ["unshare", "-rm", "sh", "-c", 'mount --bind "$0" /sys/fs/cgroup && "$@"', tmp_path]
    if not shutil.which("unshare") or subprocess.run([*inside, "true"], check=False).returncode:
        pytest.skip("no mount namespace can be made")
    code = "import sys, tiercel; g = tiercel.Generator(sys.argv[1]); print(g.model.host_bytes)"
    command = [sys.executable, "-c", code, tiny.folder]
    limited, free = (int(subprocess.check_output([*start, *command])) for start in (inside, []))
    assert limited < 4_000_000 < free


def test_a_shared_prefix_is_reused(generator, tiny):
    shared = list(random.Random(1).randbytes(200))
    assert generator.generate(shared, max_tokens=1).cached_tokens == 0
    reply = generator.generate([*shared, 7], max_tokens=20, temperature=0)
    assert reply.cached_tokens >= 128
    assert tiny.is_greedy([*shared, 7], reply.tokens)


def test_drafts_save_steps_and_change_nothing(generator):
    plain = tiercel.Generator(generator.model, drafts=False)
    options = {"max_tokens": 100, "logit_bias": {7: 100}, "logprobs": 0}
    before = generator.counts["steps"]
    drafted, expected = generator.generate("abc", **options), plain.generate("abc", **options)
    assert generator.counts["steps"] - before < 30 < 100 <= plain.counts["steps"]
    np.testing.assert_allclose(drafted.logprobs, expected.logprobs, atol=0.02)


def test_threads_wait_their_turn_in_a_small_pool(generator, tiny):
    small = tiercel.Generator(generator.model, cache_tokens=384, step_tokens=48)
    prompts = [list(random.Random(i).randbytes(5 + 9 * i)) for i in range(16)]
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda p: small.generate(p, max_tokens=90, temperature=0), prompts))
    for prompt, reply in zip(prompts, replies, strict=True):
        assert len(reply.tokens) == 90 and tiny.is_greedy(prompt, reply.tokens)
    assert small.counts["step_requests"] > small.counts["steps"]


def test_the_context_limits_prompts_and_replies(generator):
    assert generator.context_length == CONTEXT
    reply = generator.generate("a" * (CONTEXT - 2), max_tokens=9, ignore_eos=True)
    assert (len(reply.tokens), reply.finish_reason) == (2, "length")
    for prompt in [
        "a" * CONTEXT,
        [1] * 9999,
        "a" * 10**7,
        [{"role": "user", "content": "a" * 600}],
    ]:
        with pytest.raises(tiercel.InvalidArgumentError, match=r"too long.*512"):
            generator.generate(prompt)
    with pytest.raises(tiercel.InvalidArgumentError, match="it has 600 tokens,"):
        generator.generate("a" * 600)
    for prompt in ["a " * 9000, [{"role": "a " * 10**6, "content": "a"}]]:
        with pytest.raises(tiercel.InvalidArgumentError, match="it has 1024 tokens or more"):
            generator.generate(prompt)
    with pytest.raises(tiercel.InvalidArgumentError, match="KV cache"):
        tiercel.Generator(generator.model, cache_tokens=128).generate("a" * 200)


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ("", {}, "at least one token"),
        ([VOCABULARY], {}, "expected tokens from 0 to 257"),
        ([2**40], {}, "prompt: expected"),
        (b"a", {}, "prompt: expected"),
        ("a", {"temperature": float("nan")}, "temperature: expected"),
        ("a", {"temperature": "hot"}, "temperature: cannot be 'hot'"),
        ("a", {"max_tokens": -1}, "max_tokens: expected"),
        ("a", {"logprobs": 21}, "0 to 20"),
        ("a", {"logit_bias": {999: 1}}, "logit_bias: expected"),
        ("a", {"stop": [""]}, "stop: expected"),
        ("a", {"mask": 3}, "mask: cannot be 3"),
    ],
)
def test_wrong_arguments_are_named(generator, prompt, options, message):
    with pytest.raises(tiercel.InvalidArgumentError, match=message):
        generator.generate(prompt, **options)


def test_another_model_is_refused(model):
    with pytest.raises(tiercel.UnsupportedError, match="expected a language model"):
        tiercel.Generator(model)


def test_dropping_or_closing_a_stream_cancels_it(generator):
    dropped, closed = (generator.stream("a", mask=spelling(b"", 65)) for _ in range(2))
    assert (next(dropped), next(closed), generator.counts["unfinished"]) == ("A", "A", 2)
    del dropped
    closed.close()
    eventually(lambda: generator.counts["unfinished"] == 0)
    assert list(closed) == []


def run_script(tiny, body):
    start = f"import os, signal, threading, tiercel\ng = tiercel.Generator({str(tiny.folder)!r})\n"
    command = [sys.executable, "-W", "ignore", "-c", start + textwrap.dedent(body)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_memory_is_flat_over_ten_thousand_requests(tiny):
    halfway, last = run_script(
        tiny,
        """
        import random
        g, draw = tiercel.Generator(tiercel.load(FOLDER, threads=1)), random.Random(0)
        for _ in range(2):
            for _ in range(250):
                prompts = [list(draw.randbytes(draw.randint(1, 300))) for _ in range(20)]
                streams = [g.stream(each, max_tokens=draw.randint(1, 40)) for each in prompts]
                for stream in streams[::3]:
                    draw.random() < 0.5 and next(stream, None)
                    stream.close()
                for stream in streams:
                    list(stream)
            print(int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE"))
        """.replace("FOLDER", repr(str(tiny.folder))),
    )
    assert int(last) - int(halfway) < 2**21


def test_ctrl_c_cancels_a_request_that_waits(tiny):
    printed = run_script(
        tiny,
        """
        g = tiercel.Generator(g.model, max_running=1, step_tokens=1)
        ahead = [g.stream([i] * 500, max_tokens=9) for i in range(250)]
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        try:
            g.generate("a")
        except KeyboardInterrupt:
            del ahead
            print(len(g.generate("a", max_tokens=2).tokens), g.counts["unfinished"])
        """,
    )
    assert printed == ["2", "0"]


def test_a_forked_child_takes_new_requests(tiny):
    printed = run_script(
        tiny,
        """
        expected = g.generate("a", max_tokens=9, seed=0).tokens
        busy = [g.stream([i], ignore_eos=True) for i in range(30)]
        stalled = g.stream("a", mask=lambda _: [65], max_tokens=3)
        if os.fork() == 0:
            try:
                list(stalled)
            except tiercel.Error as error:
                tokens = g.generate("a", max_tokens=9, seed=0).tokens
                print("fork" in str(error), tokens == expected)
        else:
            print(os.wait()[1], "".join(stalled))
        """,
    )
    assert printed == ["True", "True", "0", "AAA"]


def test_the_interpreter_exits_while_threads_generate(tiny):
    printed = run_script(
        tiny,
        """
        def work(mask):
            while True:
                g.generate("a", mask=mask)
        for mask in [None, None, lambda _: [65]]:
            threading.Thread(target=work, args=[mask], daemon=True).start()
        print(len(g.generate("b", max_tokens=50, ignore_eos=True).tokens))
        """,
    )
    assert printed == ["50"]


def test_hf_names_go_through_the_hubs_library(tiny, tmp_path, monkeypatch):
    asked = []

    def snapshot_download(name, revision, allow_patterns):
        asked.append((name, revision))
        if name != "owner/tiny":
            raise OSError("no such repository")
        return str(tiny.folder)

    errors = types.SimpleNamespace(HFValidationError=ValueError)
    hub = types.SimpleNamespace(snapshot_download=snapshot_download, errors=errors)
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    assert tiercel.Generator("hf://owner/tiny").context_length == CONTEXT
    tiercel.convert("hf://owner/tiny@v2", tmp_path / "tiny.tier")
    assert asked == [("owner/tiny", None), ("owner/tiny", "v2")]
    with pytest.raises(tiercel.FileError, match=r"hf://owner/absent: .*no such repository"):
        tiercel.load("hf://owner/absent")


def chat(tiny, *arguments, **options):
    command = [command_line(), "chat", tiny.folder, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=120, **options)


def test_chat_escapes_what_would_control_a_terminal(generator, tiny):
    options = {"temperature": 50, "top_k": 0, "seed": 1, "max_tokens": 400}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    piped = chat(tiny, "--system", "Be brief.", *flags, input="Héllo\n".encode())
    assert piped.stdout == chat(tiny, "--system", "Be brief.", "-p", "Héllo", *flags).stdout
    text = generator.generate(HELLO, **options).text
    controls = {*map(chr, [*range(32), *range(127, 160)])} - {"\n", "\t"}
    assert controls & {*text}
    escaped = {ord(c): "".join(f"\\x{byte:02x}" for byte in c.encode()) for c in controls}
    assert piped.stdout.decode() == text.translate(escaped) + "\n"


def test_chat_takes_no_text_for_a_models_name(tiny):
    command = [sys.executable, "-m", "tiercel", "chat", tiny.folder, "--max-tokens=1"]
    subprocess.run([*command, "-p", "hf:// is what?"], check=True, timeout=120)


def test_chat_refuses_a_stop_string_that_could_split_a_character(tiny):
    assert b"stop: " in chat(tiny, "-p", "a", "--stop", os.fsdecode(b"\xa9")).stderr


def test_chat_on_a_terminal_survives_a_message_that_is_too_long(tiny):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"one\n" + b"x" * 600 + b"\ntwo\n/clear\none\n\x04")
    done = chat(tiny, "--temperature", 0, "--max-tokens", 8, stdin=terminal)
    os.close(keyboard), os.close(terminal)
    first, second, again = done.stdout.splitlines()
    assert first == again != second
    assert done.returncode == 0 and b"too long" in done.stderr
