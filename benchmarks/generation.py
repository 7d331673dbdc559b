"""Measures text generation: prompt and decoding rates, memory, perplexity and concurrent requests.

    python -m benchmarks.generation smol.tier [--device cuda] [--threads 2] [--text FILE]
        [--requests 256 --lengths 100 1024] [--genai FOLDER] [--gguf FILE]
    python -m benchmarks.generation llama.tier --write llama-1b [--method int4]

The second form writes a model of a published shape with seeded weights, and needs no download.
Each engine runs in a process of its own, on the same tokens, and they take turns. A rate is the
median of its repeats, and no repeat shares a prefix with another. onnxruntime-genai and llama.cpp
are measured if their models are given, through the packages `onnxruntime_genai` and `llama_cpp`.
"""

import argparse
import contextlib
import functools
import importlib
import math
import multiprocessing
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import tiercel
from test.zoo.llama_folder import TINY
from test.zoo.tiny_chat import write_decoder

# Continues a prompt greedily for so many tokens. It yields how many it has, first as soon as it has
# any, and last when it has all.
Decode = Callable[[list[int], int], Iterator[int]]
# Gives the log-probability of each token but the first.
Score = Callable[[list[int]], list[float]]

WINDOW = 512
PERPLEXITY_TOKENS = 20_000
SIZE_NAMES = [
    *("vocab_size", "hidden_size", "intermediate_size"),
    *("num_hidden_layers", "num_attention_heads", "num_key_value_heads"),
]
SHAPES = {"llama-1b": [128256, 2048, 8192, 16, 32, 8], "smollm2": [49152, 576, 1536, 30, 9, 3]}


def write_seeded(shape: str, path: Path, method: Any) -> None:
    sizes = dict(zip(SIZE_NAMES, SHAPES[shape], strict=True))
    with tempfile.TemporaryDirectory() as folder:
        write_decoder(Path(folder), TINY | sizes | {"max_position_embeddings": 16384})
        if method:
            tiercel.quantize(folder, path, method=method)
        else:
            tiercel.convert(folder, path)


def random_prompt(draw: random.Random, length: int) -> list[int]:
    return [draw.randrange(100, 10_000) for _ in range(length)]


def make_generator(args: argparse.Namespace, drafts: bool = False) -> tiercel.Generator:
    return tiercel.Generator(
        args.model,
        device=args.device,
        threads=args.threads,
        precision=args.precision,
        drafts=drafts,
    )


def open_tiercel(args: argparse.Namespace) -> tuple[Decode, Score]:
    # Drafts are off, since a reply to random tokens soon repeats itself.
    generator = make_generator(args)

    def decode(prompt: list[int], count: int) -> Iterator[int]:
        stream = generator.stream(prompt, max_tokens=count, temperature=0, ignore_eos=True)
        next(stream)
        yield len(stream.reply.tokens)
        list(stream)
        yield len(stream.reply.tokens)

    def score(tokens: list[int]) -> list[float]:
        return generator.generate(tokens, max_tokens=0, prompt_logprobs=True).prompt_logprobs

    return decode, score


def logprobs_of(logits: Any, tokens: list[int]) -> list[float]:
    rows = np.asarray(logits, np.float32)[: len(tokens) - 1]
    rows = rows - rows.max(-1, keepdims=True)
    return (rows[np.arange(len(rows)), tokens[1:]] - np.log(np.exp(rows).sum(-1))).tolist()


def open_genai(args: argparse.Namespace) -> tuple[Decode, Score]:
    genai = importlib.import_module("onnxruntime_genai")
    config = genai.Config(args.genai)
    if args.threads:
        options = f'{{"session_options": {{"intra_op_num_threads": {args.threads}}}}}'
        config.overlay(f'{{"model": {{"decoder": {options}}}}}')
    model = genai.Model(config)

    def start(prompt: list[int], count: int) -> Any:
        parameters, length = genai.GeneratorParams(model), len(prompt) + count
        parameters.set_search_options(do_sample=False, min_length=length, max_length=length)
        generator = genai.Generator(model, parameters)
        generator.append_tokens(prompt)
        return generator

    def decode(prompt: list[int], count: int) -> Iterator[int]:
        generator = start(prompt, count)
        for done in range(1, count + 1):
            generator.generate_next_token()
            yield done

    return decode, lambda tokens: logprobs_of(start(tokens, 1).get_output("logits")[0], tokens)


def open_llama(args: argparse.Namespace) -> tuple[Decode, Score]:
    def load(context: int, **options: Any) -> Any:
        return importlib.import_module("llama_cpp").Llama(
            args.gguf,
            n_ctx=context,
            n_threads=args.threads,
            n_threads_batch=args.threads,
            n_gpu_layers=0 if args.device == "cpu" else -1,
            flash_attn=True,
            verbose=False,
            **options,
        )

    model = load(max(args.prompts, default=0) + args.tokens)
    scorers: list[Any] = []

    def decode(prompt: list[int], count: int) -> Iterator[int]:
        tokens = model.generate(prompt, temp=0)
        for done in range(1, count + 1):
            next(tokens)
            yield done

    def score(tokens: list[int]) -> list[float]:
        if not scorers:
            scorers.append(load(WINDOW, logits_all=True))
        scorers[0].reset()
        scorers[0].eval(tokens)
        return logprobs_of(scorers[0].scores, tokens)

    return decode, score


ENGINES = {"Tiercel": open_tiercel, "onnxruntime-genai": open_genai, "llama.cpp": open_llama}


def peak_megabytes() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


@functools.cache
def opened(engine: str) -> tuple[Decode, Score, float]:
    """In the engine's own process. The number is that process's memory beforehand."""
    before = peak_megabytes()
    return *ENGINES[engine](parse_arguments()), before


def time_reply(engine: str, prompt: list[int], count: int) -> tuple[float, float, float]:
    """The rates of the prompt and of decoding, and the engine's peak memory so far."""
    decode, _, before = opened(engine)
    start = time.perf_counter()
    marks = [(done, time.perf_counter()) for done in decode(prompt, count)]
    (first, begun), (last, ended) = marks[0], marks[-1]
    time.sleep(0.05)  # Its threads stop spinning before the next engine is timed.
    return (
        len(prompt) / (begun - start),
        (last - first) / (ended - begun),
        peak_megabytes() - before,
    )


def perplexity(engine: str, text: list[int]) -> float:
    score, starts = opened(engine)[1], range(0, len(text) - 1, WINDOW)
    scores = [value for start in starts for value in score(text[start : start + WINDOW])]
    return math.exp(-statistics.fmean(scores))


def file_megabytes(path: Path) -> float:
    return (
        sum(file.stat().st_size for file in [path, *path.glob("*.onnx*")] if file.is_file()) / 1e6
    )


def print_row(title: str, values: Iterable[float]) -> None:
    print("|", title, "|", " | ".join(f"{value:,.2f}" for value in values), "|", flush=True)


def compare(args: argparse.Namespace, text: list[int]) -> None:
    given = zip(ENGINES, [args.model, args.genai, args.gguf], strict=True)
    paths, draw = {engine: Path(path) for engine, path in given if path}, random.Random(0)
    print("| |", " | ".join(paths), "|\n" + "|---" * (len(paths) + 1) + "|")
    print_row("File, MB", map(file_megabytes, paths.values()))
    with contextlib.ExitStack() as stack:
        spawning = multiprocessing.get_context("spawn")
        processes = {name: stack.enter_context(ProcessPoolExecutor(1, spawning)) for name in paths}

        def on_each(function: Callable[..., Any], *arguments: Any) -> list[Any]:
            return [
                own.submit(function, name, *arguments).result() for name, own in processes.items()
            ]

        for length in args.prompts:
            prompts = [random_prompt(draw, length) for _ in range(args.repeats + 1)]
            # The first makes the plans. Later ones leave their prompts in the cache.
            first, *rest = (np.array(on_each(time_reply, each, args.tokens)) for each in prompts)
            print_row(f"Prompt of {length:,}, tokens a second", np.median(rest, 0)[:, 0])
            print_row(f"Decoding after {length:,}, tokens a second", np.median(rest, 0)[:, 1])
            print_row(f"Peak host MB after {length:,}", first[:, 2])
        if text:
            print_row(f"Perplexity on {len(text):,} tokens", on_each(perplexity, text))


def concurrent_rate(
    generator: tiercel.Generator, requests: int, lengths: tuple[int, int], options: dict[str, Any]
) -> float:
    """New tokens a second, over requests that all arrive at once."""
    # The same lengths every time, but tokens that are not in the cache.
    draw, fresh = random.Random(1), random.Random()
    for _ in range(2):  # The first round makes the plans.
        work = [
            (random_prompt(fresh, draw.randint(*lengths)), draw.randint(*lengths))
            for _ in range(requests)
        ]
        start = time.perf_counter()
        streams = [
            generator.stream(prompt, max_tokens=count, ignore_eos=True, **options)
            for prompt, count in work
        ]
        while generator.counts["unfinished"]:
            time.sleep(0.005)
        seconds = time.perf_counter() - start
        for stream, (_, count) in zip(streams, work, strict=True):
            list(stream)
            assert len(stream.reply.tokens) == count
    return sum(count for _, count in work) / seconds


def draft_speedup(args: argparse.Namespace, text: list[int]) -> float:
    """On the continuation of real text."""
    seconds = []
    for drafts in (False, True):
        generator = make_generator(args, drafts)
        for _ in range(2):
            start = time.perf_counter()
            for first in range(0, min(len(text), 4 * WINDOW), WINDOW):
                prompt = text[first : first + WINDOW]
                generator.generate(prompt, max_tokens=args.tokens, temperature=0, ignore_eos=True)
        seconds.append(time.perf_counter() - start)
    return seconds[0] / seconds[1]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("model", help="a .tier file; a source would add its conversion to the peak memory")
    add("--device", default="cpu")
    add("--precision")
    add("--threads", type=int)
    add("--prompts", type=int, nargs="*", default=[64, 4000], help="their lengths")
    add("--tokens", type=int, default=128, help="to decode after each")
    add("--repeats", type=int, default=3)
    add("--text", type=Path, help="for the perplexity")
    add("--drafts", action="store_true", help="also time what they gain on --text")
    add("--requests", type=int, default=8, help="at once; 0 skips that")
    add("--lengths", type=int, nargs=2, default=[32, 128], help="of their prompts and replies")
    add("--temperature", type=float, default=0, help="of those requests")
    add("--genai", help="the same model as a folder of onnxruntime-genai's")
    add("--gguf", help="the same model for llama.cpp")
    add("--write", choices=SHAPES, help="write the model, and measure nothing")
    add("--method", help="quantize what --write writes")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    if args.write:
        write_seeded(args.write, Path(args.model), args.method)
        return

    text = []
    if args.text:
        text = list(tiercel.Tokenizer(args.model).encode(args.text.read_text()))[:PERPLEXITY_TOKENS]
    compare(args, text)
    if args.requests:
        options = {"temperature": args.temperature}
        rate = concurrent_rate(make_generator(args), args.requests, args.lengths, options)
        print(f"\n{args.requests} requests at once: {rate:,.0f} new tokens a second")
    if text and args.drafts:
        print(f"\nSpeed-up from drafts: {draft_speedup(args, text):.2f}")


if __name__ == "__main__":
    main()
