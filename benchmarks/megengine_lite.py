"""Times Tiercel and MegEngine Lite on the same .mge files, on the CPU, taking turns.

    ./dev python --megengine test/mge/oracle FOLDER --full resnet shufflenet group_local
    ./dev python -m benchmarks.megengine_lite FOLDER [--threads 2]

Each engine has a process of its own, and is timed only after its output agrees with MegEngine's.
Lite runs under several settings. Memory is how far loading and running raise the resident peak.
"""

import argparse
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

TIERCEL = "Tiercel"
DROP_IN = "Tiercel under megenginelite"
LIBRARY = Path(__file__).parents[1] / "dist/lib/liblite_shared.so"
# Lite's options, and "fast_run", which times its algorithms.
SETTINGS = {
    "plain": [],
    "preprocessed": ["weight_preprocess"],
    "nchw88": ["weight_preprocess", "enable_nchw88"],
    "fast_run": ["weight_preprocess", "fast_run"],
    "nchw88_fast_run": ["weight_preprocess", "enable_nchw88", "fast_run"],
}
# MegEngine needs an older Python than Tiercel does.
LITE_PYTHON = [str(Path(__file__).parents[1] / "dev"), "python", "--megengine"]
TOLERANCE = 1e-4

Engine = Callable[[], np.ndarray]


def open_lite(path: Path, x: np.ndarray, threads: int, settings: list[str]) -> Engine:
    import megenginelite as lite

    options = lite.LiteOptions()
    options.var_sanity_check_first_run = False
    options.comp_node_seq_record_level = 1
    for name in set(settings) - {"fast_run"}:
        setattr(options, name, True)
    network = lite.LiteNetwork(lite.LiteConfig(option=options))
    network.enable_cpu_inplace_mode()
    network.threads_number = threads
    if "fast_run" in settings:
        strategy = lite.LiteAlgoSelectStrategy
        network.set_network_algo_policy(strategy.LITE_ALGO_PROFILE | strategy.LITE_ALGO_OPTIMIZED)
    network.load(str(path))
    network.get_io_tensor("x").set_data_by_copy(x)
    output = network.get_io_tensor("y")

    def run() -> np.ndarray:
        network.forward()
        network.wait()
        return output.to_numpy()

    return run


def open_tiercel(path: Path, x: np.ndarray, threads: int) -> Engine:
    import tiercel

    model = tiercel.load(path, threads=threads)
    return lambda: model.run({"x": x})["y"]


def status_megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def time_turn(engine: Engine, seconds: float) -> list[float]:
    engine()  # Wakes the threads and refills the caches.
    milliseconds: list[float] = []
    while sum(milliseconds) < 1000 * seconds:
        start = time.perf_counter()
        engine()
        milliseconds.append(1000 * (time.perf_counter() - start))
    return milliseconds


def serve(name: str, folder: Path, threads: int) -> None:
    """Prints the megabytes that an engine takes, then the times of a turn for each line read."""
    x, y, path = np.load(folder / "x.npy"), np.load(folder / "y.npy"), folder / "model.mge"
    if name == DROP_IN:
        os.environ["LITE_LIB_PATH"] = str(LIBRARY)
    import_module("tiercel" if name == TIERCEL else "megenginelite")
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before = status_megabytes("VmRSS")
    if name == TIERCEL:
        engine = open_tiercel(path, x, threads)
    else:
        engine = open_lite(path, x, threads, SETTINGS.get(name, []))
    for _ in range(2):
        error = np.linalg.norm(engine() - y) / np.linalg.norm(y)
        if not error <= TOLERANCE:
            raise RuntimeError(f"{name} has a relative error of {error:.1e}")
    print(status_megabytes("VmHWM") - before, flush=True)
    for line in sys.stdin:
        print(time_turn(engine, float(line)), flush=True)


def ask(worker: subprocess.Popen[str], request: str = "") -> Any:
    """Gives None if the worker has failed, as Lite does on GroupLocal in a blocked layout."""
    assert worker.stdin is not None
    assert worker.stdout is not None
    worker.send_signal(signal.SIGCONT)
    print(request, end="", file=worker.stdin, flush=True)
    reply = json.loads(worker.stdout.readline() or "null")
    worker.send_signal(signal.SIGSTOP)  # Its threads might spin through the others' turns.
    return reply


def measure(model: str, arguments: argparse.Namespace) -> dict[str, tuple[float, float]]:
    """Gives each engine's median milliseconds and peak megabytes."""
    arrays = np.load(arguments.folder / f"{model}.npz")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        # Lite is faster on a dump whose convolutions are fused.
        arrays["file/fused" if "file/fused" in arrays else "file/v2"].tofile(folder / "model.mge")
        np.save(folder / "x.npy", arrays["input/0/x"])
        np.save(folder / "y.npy", arrays["output/0/y"])
        workers, memory = {}, {}
        for name in [TIERCEL, DROP_IN, *arguments.settings]:
            python = [sys.executable] if name == TIERCEL else LITE_PYTHON
            job = [__file__, str(folder), f"--serve={name}", f"--threads={arguments.threads}"]
            pipe = subprocess.PIPE
            workers[name] = stack.enter_context(
                subprocess.Popen([*python, *job], stdin=pipe, stdout=pipe, text=True)
            )
            stack.callback(workers[name].kill)
            memory[name] = ask(workers[name])
            if memory[TIERCEL] is None:
                sys.exit(f"Tiercel failed on {model}")
            if memory[name] is None:
                print(f"| {model} | {name} | fails | | |")
                del workers[name]
        times: dict[str, list[float]] = {name: [] for name in workers}
        for name in [*workers] * arguments.rounds:
            times[name] += ask(workers[name], f"{arguments.turn_seconds}\n")
    return {name: (statistics.median(samples), memory[name]) for name, samples in times.items()}


def compare(model: str, arguments: argparse.Namespace) -> None:
    measured = measure(model, arguments)
    for name, (median, megabytes) in measured.items():
        ratio = median / measured[TIERCEL][0]
        engine = f"Lite, {name}" if name in SETTINGS else name
        print(f"| {model} | {engine} | {median:.3g} | {ratio:.2f} | {megabytes:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", default=["resnet", "shufflenet", "group_local"])
    parser.add_argument("--settings", nargs="*", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5, help="turns that each engine takes")
    parser.add_argument("--turn-seconds", type=float, default=0.1)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        serve(arguments.serve, arguments.folder, arguments.threads)
        return
    print("| Model | Engine | Median ms | Over Tiercel's | Peak MB |\n|---|---|---|---|---|")
    for model in arguments.models:
        compare(model, arguments)


if __name__ == "__main__":
    main()
