"""Times Tiercel where it stands in for ONNX Runtime or MegEngine Lite, and under torch.compile.

    ./dev python --models -m benchmarks.drop_in [--only fastembed compile-resnet] [--device cuda]

Each library runs unchanged in two processes, with and without `install()`, which take turns and
use all cores. So does `megenginelite`, on our library and on its own with fast-run. The other rows
time torch.compile beside `model.run`, on batches of changing size.
A row is timed only if its two results agree.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import megengine_lite
from test.zoo import libraries
from test.zoo.engines import FP32_TOLERANCE, relative_error
from test.zoo.export import DEFAULT_FOLDER
from test.zoo.published import kept

LIBRARIES = ("fastembed", "sentence-transformers", "optimum", "insightface")
LITE_NETWORKS = {"resnet": "ResNet-50", "shufflenet": "ShuffleNetV2"}
BATCHES = (1, 4, 2, 8)
# A GPU's calls are queued, so they are timed as a loop that ends with one wait.
GPU_PASSES = 10
# Idle threads of both engines spin for a while, and would take the other's cores.
PAUSE_S = 0.1

# Gives its result, and then the median time of three runs for each line that it reads.
ANSWER = """
import statistics, sys, timeit
print("answer", json.dumps(work()), flush=True)
for _ in sys.stdin:
    print("answer", statistics.median(timeit.repeat(work, repeat=3, number=1)), flush=True)
"""

Timer = Callable[[], float]


def programs(library: str, folder: Path) -> Iterator[tuple[str, libraries.Program]]:
    if library == "optimum":
        yield "distilgpt2, 32 tokens", libraries.optimum(folder, 32, binds=False)
    elif library == "insightface":
        yield "seeded models, 3 faces", libraries.insightface(folder, layers=4)
    else:
        embed = libraries.fastembed if library == "fastembed" else libraries.sentence_transformers
        texts = [" ".join(libraries.TEXTS[i % 3 :] * (1 + i % 4)) for i in range(32)]
        yield "MiniLM, 1 text", embed(folder, texts[:1], 1)
        yield "MiniLM, 32 texts", embed(folder, texts, 32)


def answer(process: subprocess.Popen[str]) -> Any:
    assert process.stdout
    for line in process.stdout:
        if line.startswith("answer "):
            return json.loads(line.removeprefix("answer "))
    raise RuntimeError(f"the program exited with {process.wait()}")


def timer_of(process: subprocess.Popen[str]) -> Timer:
    def measure() -> float:
        print(file=process.stdin, flush=True)
        return float(answer(process))

    return measure


def numbers(result: Any) -> np.ndarray:
    parts = result.values() if isinstance(result, dict) else [result]
    return np.concatenate([np.ravel(part) for part in parts])


def compare(name: str, results: list[Any], timers: list[Timer], rounds: int) -> None:
    error = relative_error(numbers(results[0]), numbers(results[1]))
    if not error <= FP32_TOLERANCE:
        raise SystemExit(f"{name}: the results differ by {error:.1e}")
    times: list[list[float]] = [[], []]
    for _ in range(rounds):
        for own, timer in zip(times, timers, strict=True):
            time.sleep(PAUSE_S)
            own.append(timer())
    print_row(name, *(1000 * statistics.median(own) for own in times))


def print_row(name: str, ours: float, theirs: float) -> None:
    print(f"| {name} | {ours:.4g} | {theirs:.4g} | {ours / theirs:.2f} |", flush=True)


def time_library(name: str, options: argparse.Namespace) -> None:
    for work, program in programs(name, options.folder):
        with ExitStack() as stack:
            processes = [stack.enter_context(program.start(ANSWER, ours)) for ours in (True, False)]
            results = [answer(process) for process in processes]
            compare(f"{name}: {work}", results, [*map(timer_of, processes)], options.rounds)


def time_lite(name: str, options: argparse.Namespace) -> None:
    def write(draft: Path) -> None:
        oracle = Path(__file__).parents[1] / "test/mge/oracle"
        command = [*megengine_lite.LITE_PYTHON, str(oracle), str(draft), "--full", *LITE_NETWORKS]
        subprocess.run(command, check=True)

    arguments = argparse.Namespace(
        folder=kept(options.folder / "mge-networks", write),
        settings=["fast_run"],
        threads=len(os.sched_getaffinity(0)),
        rounds=options.rounds,
        turn_seconds=0.1,
    )
    for network, title in LITE_NETWORKS.items():
        times = megengine_lite.measure(network, arguments)
        print_row(f"{name}: {title}", times[megengine_lite.DROP_IN][0], times["fast_run"][0])


def time_compiled(name: str, module: Any, batches: list[Any], options: argparse.Namespace) -> None:
    import torch

    import tiercel

    module = module.eval().to(options.device)
    batches = [batch.to(options.device) for batch in batches]
    compiled = torch.compile(module, backend="tiercel", dynamic=True)
    threads = torch.get_num_threads()
    model = tiercel.load(module, example_inputs=batches[1], device=options.device, threads=threads)

    on_gpu = options.device != "cpu"
    synchronize = torch.cuda.synchronize if on_gpu else torch.cpu.synchronize
    passes = GPU_PASSES if on_gpu else 1

    def through_compile(x: Any) -> Any:
        y = compiled(x)
        return y if isinstance(y, torch.Tensor) else y[0]

    def through_run(x: Any) -> Any:
        return torch.from_dlpack(next(iter(model.run({model.inputs[0].name: x}).values())))

    def timer(function: Callable[[Any], Any]) -> Timer:
        def measure() -> float:
            function(batches[-1])  # Wakes its threads.
            synchronize()
            start = time.perf_counter()
            for batch in batches * passes:
                function(batch)
            synchronize()
            return (time.perf_counter() - start) / passes

        return measure

    ways = through_compile, through_run
    with torch.inference_mode():
        results = [{i: way(x).cpu().numpy() for i, x in enumerate(batches)} for way in ways]
        compare(f"compile: {name}", results, [*map(timer, ways)], options.rounds)


def time_pytorch(name: str, options: argparse.Namespace) -> None:
    import torch

    torch.manual_seed(0)
    if name == "compile-resnet":
        import torchvision

        images = [torch.randn(batch, 3, 224, 224) for batch in BATCHES]
        time_compiled("ResNet-18", torchvision.models.resnet18(), images, options)
        return
    import transformers

    config = transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
    tokens = [torch.randint(config.vocab_size, (batch, 64)) for batch in BATCHES]
    time_compiled("MiniLM, 64 tokens", transformers.BertModel(config), tokens, options)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = dict.fromkeys(LIBRARIES, time_library) | {"megenginelite": time_lite}
    parts |= dict.fromkeys(("compile-resnet", "compile-minilm"), time_pytorch)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--device", default="cpu", help="for torch.compile")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="keeps the models")
    options = parser.parse_args()
    print("| Work | Stand-in or compiled, ms | The original or `model.run`, ms | Ratio |")
    print("|---|---|---|---|")
    for name in options.only:
        parts[name](name, options)


if __name__ == "__main__":
    main()
