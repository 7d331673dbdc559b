"""Times greedy decoding on a GPU in Tiercel and PyTorch: fp16, batch 1, SmolLM2-135M's shape.

    python -m benchmarks.gpu_decoder [--json FILE]

A time runs from the prompt to the last new token on the host. Each engine's tokens and last logits
are checked against transformers' own class in fp32.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from test.zoo import decoding
from test.zoo.decoding import Generated
from test.zoo.engines import relative_errors
from test.zoo.export import DEFAULT_FOLDER
from test.zoo.seeded_decoder import DecoderShape, build_decoder, export_decoder

SHAPE = DecoderShape()
RIVALS = {"PyTorch compiled, graph": False, "PyTorch compiled and tuned, graph": True}
# Tells a wrong answer from fp16's rounding, as a share of the logits' size.
LARGEST_ERROR = 0.05

_rival: list[Any] = []


def prepare_rival(prompt: list[int], count: int, tuned: bool) -> None:
    from benchmarks.plain_decoder import PlainDecoder

    _rival.append(PlainDecoder(SHAPE, prompt, count, tuned))


def time_rival() -> tuple[float, Generated]:
    return decoding.timed(_rival[0].generate)


def queued_generator(model: Any, prompt: list[int], count: int) -> Callable[[], Generated]:
    """Picks each token on the GPU, as the rival does, so that the host never waits."""
    import torch

    stream = torch.cuda.Stream()
    session = decoding.keeping_session(model, stream=stream.cuda_stream)
    empty, start = decoding.empty_cache(model), len(prompt)
    tokens = torch.tensor([prompt + [0] * count]).cuda()
    mask, positions = torch.ones_like(tokens), torch.arange(start + count)[None].cuda()
    all_logits = torch.zeros(1, start, SHAPE.vocab_size).cuda()
    last_logits = all_logits[:, -1:]
    torch.cuda.synchronize()

    def generate() -> Generated:
        with torch.cuda.stream(stream):
            for end in range(start, start + count):
                begin = 0 if end == start else end - 1
                inputs = {
                    "input_ids": tokens[:, begin:end],
                    "attention_mask": mask[:, :end],
                    "position_ids": positions[:, begin:end],
                }
                logits = last_logits if begin else all_logits
                session.enqueue(inputs if begin else inputs | empty, out={"logits": logits})
                torch.argmax(last_logits, 2, out=tokens[:, end : end + 1])
            session.wait()
            return tokens[0, start:].tolist(), last_logits[0, 0].cpu().numpy()

    return generate


def judge(exact: Any, prompt: list[int], generated: Generated) -> dict[str, Any]:
    """Feeds the engine's own tokens to the fp32 network, so one near tie does not spread."""
    import torch

    tokens, last_logits = generated
    ids = torch.tensor([prompt + tokens[:-1]]).cuda()
    logits = exact(ids).logits[0, len(prompt) - 1 :].cpu().numpy()
    shortfalls = (logits.max(1) - logits[np.arange(len(tokens)), tokens]) / logits.std()
    error = relative_errors({"": last_logits}, {"": logits[-1]})[""]
    right = bool(max(error, shortfalls.max()) <= LARGEST_ERROR)
    return {"right": right, "same_tokens": int((shortfalls == 0).sum()), "error": error}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--prompt", type=int, default=128, help="tokens in the prompt")
    parser.add_argument("--new", type=int, default=128, help="tokens to make")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--no-rivals", action="store_true")
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="keeps the export")
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    os.environ.setdefault("OMP_NUM_THREADS", "4")
    prompt = np.random.default_rng(0).integers(SHAPE.vocab_size, size=arguments.prompt).tolist()
    count = arguments.new

    context = multiprocessing.get_context("spawn")
    names = [] if arguments.no_rivals else RIVALS
    rivals = {name: ProcessPoolExecutor(1, mp_context=context) for name in names}
    compiling = [p.submit(prepare_rival, prompt, count, RIVALS[name]) for name, p in rivals.items()]
    import tiercel

    path = export_decoder(SHAPE, arguments.folder)
    model = tiercel.load(path, device="cuda", precision="fp16")
    exact = build_decoder(SHAPE).cuda()
    step, queued = decoding.tiercel_step(model), queued_generator(model, prompt, count)
    engines: dict[str, Callable[[], tuple[float, Generated]]] = {
        "Tiercel, tokens picked on the GPU": lambda: decoding.timed(queued),
        "Tiercel, tokens picked on the host": lambda: decoding.timed(
            lambda: decoding.generate(step, prompt, count)
        ),
    }
    for name, process in rivals.items():
        engines[name] = lambda p=process: p.submit(time_rival).result()  # type: ignore[misc]
    for future in compiling:
        future.result()

    # The first round compiles Tiercel's kernels.
    rounds = [{n: run() for n, run in engines.items()} for _ in range(1 + arguments.rounds)][1:]
    report = {}
    for name in engines:
        seconds = statistics.median(each[name][0] for each in rounds)
        row = report[name] = judge(exact, prompt, rounds[-1][name][1])
        row["tokens_per_second"] = count / seconds
        print(
            f"{name:36} {count / seconds:6.0f} tokens/s, {row['same_tokens']} of {count} tokens are"
            f" fp32's choice, error {row['error']:.1e}{'' if row['right'] else ', WRONG'}"
        )
    if arguments.json:
        arguments.json.write_text(json.dumps(report, indent=1))
    return 0 if all(row["right"] for row in report.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
