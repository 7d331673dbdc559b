"""Times the Generator and the Embedder on a GPU, in fp16, with seeded models of published shapes.

    python -m benchmarks.gpu_text [--models llama-1b smollm2 llama-1b-int4 bert] [--profile]

It writes the models first, and keeps them in --folder. A rate includes the choice of tokens, or
tokenizing and pooling, and is a median. Drafts are off, since a seeded model soon repeats itself.
--profile needs PyTorch, whose profiler sees the kernels as they run, overlapped, in their graphs.
"""

import argparse
import collections
import itertools
import multiprocessing
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import tiercel
from benchmarks.generation import concurrent_rate, random_prompt, write_seeded
from test.zoo import seeded_bert
from test.zoo.export import DEFAULT_FOLDER

MODELS = ["llama-1b", "smollm2", "llama-1b-int4", "bert"]
SAMPLINGS: dict[str, dict[str, Any]] = {
    "greedy": {"temperature": 0},
    "temperature 0.8": {"temperature": 0.8},
    "top-k 50, top-p 0.9": {"temperature": 0.8, "top_k": 50, "top_p": 0.9},
}
REPLY_TOKENS = 256


def write(name: str, folder: Path) -> tuple[str, Path]:
    path = folder / f"{name}.tier"
    if path.exists():
        return name, path
    if name == "bert":
        with tempfile.TemporaryDirectory() as source:
            seeded_bert.write(Path(source))
            tiercel.convert(source, path)
    else:
        shape = name.removesuffix("-int4")
        write_seeded(shape, path, "int4" if shape != name else None)
    return name, path


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median_seconds(action: Callable[[], object], repeats: int) -> float:
    action()  # It makes the plans.
    return statistics.median(seconds_of(action) for _ in range(repeats))


def print_profile(action: Callable[[], object], runs: int) -> None:
    """Charges each kernel with the time from the end of the one before it to its own."""
    from torch.profiler import ProfilerActivity, profile

    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        action()
    events = [event for event in profiler.events() if event.device_type.name == "CUDA"]
    events.sort(key=lambda event: event.time_range.end)
    # A layer has several kernels of one name, which the three before them tell apart.
    names = ["", *(event.name[:24] for event in events)]
    times = collections.defaultdict(list)
    for i, (before, event) in enumerate(itertools.pairwise(events)):
        times[tuple(names[max(i - 1, 0) : i + 3])].append(
            event.time_range.end - before.time_range.end
        )
    whole = sum(map(sum, times.values()))
    print(f"  {'Kernel':24} {'Count':>6} {'Median us':>10} {'All, us':>9}")
    for (*_, name), each in times.items():
        if sum(each) >= 0.003 * whole:
            count, total = len(each) / runs, sum(each) / runs
            print(f"  {name:24} {count:6.1f} {statistics.median(each):10.1f} {total:9.1f}")


def time_decoding(generator: tiercel.Generator, length: int, title: str, profiles: bool) -> None:
    prompt, options = random_prompt(random.Random(length), length), SAMPLINGS[title]

    def reply(count: int) -> None:
        generator.generate(prompt, max_tokens=count, ignore_eos=True, **options)

    seconds = median_seconds(lambda: reply(1 + REPLY_TOKENS), 3)
    rate = REPLY_TOKENS / (seconds - median_seconds(lambda: reply(1), 3))
    print(f"Decoding after {length:,}, {title}: {rate:,.0f} tokens a second", flush=True)
    if profiles:
        print_profile(lambda: reply(64), 64)


def time_prompt(generator: tiercel.Generator, length: int, profiles: bool) -> None:
    draw = random.Random(0)
    prompts = [random_prompt(draw, length) for _ in range(9)]  # None is in the cache.

    def first_token() -> None:
        generator.generate(prompts.pop(), max_tokens=1, temperature=0)

    print(f"Prompt of {length:,}: {1e3 * median_seconds(first_token, 7):.2f} ms", flush=True)
    if profiles:
        print_profile(first_token, 1)


def time_generator(model: tiercel.Model, requests: int, profiles: bool) -> None:
    generator = tiercel.Generator(model, drafts=False)
    for title in SAMPLINGS:
        time_decoding(generator, 128, title, profiles and title == "greedy")
    time_decoding(generator, 8192, "greedy", profiles)
    time_prompt(generator, 2048, profiles)
    del generator
    generator = tiercel.Generator(model, drafts=False)
    for title in list(SAMPLINGS)[1:] if requests else []:
        rate = concurrent_rate(generator, requests, (100, 1024), SAMPLINGS[title])
        print(f"{requests} requests, {title}: {rate:,.0f} new tokens a second", flush=True)


def time_embedder(model: tiercel.Model, profiles: bool) -> None:
    embedder = tiercel.Embedder(model)
    for words in [(8, 32), (32, 192), (256, 384)]:
        texts = seeded_bert.texts(1_000_000 // sum(words) * 2, *words)
        tokens = sum(map(seeded_bert.count_tokens, texts))
        rate = tokens / median_seconds(lambda: embedder.embed(texts), 3)  # noqa: B023
        print(f"Texts of {tokens / len(texts):.0f} tokens: {rate:,.0f} tokens a second", flush=True)
    if profiles:
        print_profile(lambda: embedder.embed(texts[:32]), 1)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="keeps the models")
    parser.add_argument("--requests", type=int, default=256, help="at once, on llama-1b")
    parser.add_argument("--profile", action="store_true", help="also show where the time goes")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for done in as_completed(pool.submit(write, name, args.folder) for name in args.models):
            name, path = done.result()
            print(f"\n{name}", flush=True)
            model = tiercel.load(path, device="cuda", precision="fp16")
            if name == "bert":
                time_embedder(model, args.profile)
            else:
                time_generator(model, args.requests if name == "llama-1b" else 0, args.profile)


if __name__ == "__main__":
    main()
