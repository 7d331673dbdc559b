"""Times greedy decoding of SmolLM2-135M on the CPU in Tiercel, ONNX Runtime and OpenVINO.

    python -m benchmarks.cpu_decoder [--weights fp32 int4]

All three read the same file and take turns. A speed is that of the median token after the prompt.
An error is that of the logits after the prompt, against ONNX Runtime's on the fp32 file.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cpu import LOWERED_ERROR_RATIO, PAUSE_SECONDS
from test.zoo import decoding, engines
from test.zoo.export import DEFAULT_FOLDER
from test.zoo.hub_exports import optimum_export
from test.zoo.inputs import Arrays
from test.zoo.lowered import write_four_bit
from test.zoo.published import kept

Step = Callable[[Arrays], Any]
TEXT = "The falcon is the fastest bird in the world. It hunts by diving from a great height, and "


def open_openvino(path: Path, threads: int) -> engines.Engine:
    import openvino

    settings = engines.openvino_settings(threads)
    compiled = openvino.Core().compile_model(path, "CPU", settings)
    # One request's outputs are the other's inputs, so that neither is copied.
    requests = [compiled.create_infer_request() for _ in range(2)]
    names = [output.any_name for output in compiled.outputs]

    def run(inputs: Arrays) -> Arrays:
        requests.reverse()
        results = requests[0].infer(inputs, share_inputs=True, share_outputs=True)
        return dict(zip(names, results.values(), strict=True))

    return run


def passing_cache(engine: engines.Engine, empty: Arrays) -> Step:
    cache = dict(empty)

    def step(inputs: Arrays) -> Any:
        outputs = engine(inputs | (cache if inputs["position_ids"][0, 0] else empty))
        cache.update({name: outputs[name.replace(decoding.PAST, "present")] for name in empty})
        return outputs["logits"]

    return step


def token_seconds(step: Step, prompt: list[int], count: int) -> tuple[list[float], list[int]]:
    ends = []

    def timed_step(inputs: Arrays) -> Any:
        logits = step(inputs)
        ends.append(time.perf_counter())
        return logits

    time.sleep(PAUSE_SECONDS)
    tokens, _ = decoding.generate(timed_step, prompt, count)
    return np.diff(ends).tolist(), tokens


def open_all(path: Path, threads: int) -> tuple[dict[str, Step], Arrays]:
    """The engines, and an empty cache."""
    import tiercel

    model = tiercel.load(path, threads=threads)
    empty = decoding.empty_cache(model)
    return {
        "Tiercel": decoding.tiercel_step(model),
        "ONNX Runtime": passing_cache(engines.open_onnx_runtime(path, threads), empty),
        "OpenVINO": passing_cache(open_openvino(path, threads), empty),
    }, empty


def first_logits(step: Step, prompt: list[int]) -> Arrays:
    """Those of every position of the prompt."""
    ids = np.array([prompt])
    inputs = {"attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.size)[None]}
    return {"logits": np.array(step(inputs | {"input_ids": ids}))}


def main() -> int:
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--weights", nargs="+", choices=["fp32", "int4"], default=["fp32", "int4"])
    parser.add_argument("--prompt", type=int, default=64, help="tokens in the prompt")
    parser.add_argument("--new", type=int, default=24, help="tokens to make in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="keeps the exports")
    arguments = parser.parse_args()
    export = optimum_export(
        "HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation-with-past", arguments.folder
    )
    tokenizer = Tokenizer.from_file(str(export / "tokenizer.json"))
    prompt = tokenizer.encode(TEXT * arguments.prompt).ids[: arguments.prompt]
    source, exact, status = export / "model.onnx", None, 0

    for weights in arguments.weights:
        path = source
        if weights == "int4":
            path = kept(export / "model_int4.onnx", lambda draft: write_four_bit(source, draft, 4))
        steps, empty = open_all(path, arguments.threads)
        logits = {name: first_logits(step, prompt) for name, step in steps.items()}
        if exact is None:
            reference = steps["ONNX Runtime"]
            if path != source:
                reference = passing_cache(
                    engines.open_onnx_runtime(source, arguments.threads), empty
                )
            exact = first_logits(reference, prompt)
            del reference
        errors = {name: engines.relative_errors(x, exact)["logits"] for name, x in logits.items()}
        seconds: dict[str, list[float]] = {name: [] for name in steps}
        tokens = {}
        for _ in range(arguments.rounds):
            for name, step in steps.items():
                times, tokens[name] = token_seconds(step, prompt, arguments.new)
                seconds[name] += times
        speeds = {name: 1 / statistics.median(times) for name, times in seconds.items()}
        for name, speed in speeds.items():
            same = "the same" if tokens[name] == tokens["ONNX Runtime"] else "other"
            print(
                f"{weights} {name:13}{speed:6.1f} tokens/s, error {errors[name]:.1e}, {same} tokens"
            )
        ours = speeds.pop("Tiercel")
        print(f"{weights} speed-up over the faster: {ours / max(speeds.values()):.2f}")
        limit = max(engines.FP32_TOLERANCE, LOWERED_ERROR_RATIO * errors["ONNX Runtime"])
        status |= errors["Tiercel"] > limit
    return status


if __name__ == "__main__":
    sys.exit(main())
