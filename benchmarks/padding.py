"""Times an encoder's ONNX export on a batch that is three quarters padding.

./dev python -m benchmarks.padding encoder.onnx [--device cuda --precision fp16] [--batch 8]
"""

import argparse
import functools
import statistics
import time

import numpy as np

import tiercel
from test.zoo.engines import Arrays, relative_error


def inputs_for(model: tiercel.Model, is_real: np.ndarray) -> Arrays:
    ids = np.random.default_rng(0).integers(1000, 9000, is_real.shape)
    given = {"input_ids": ids, "attention_mask": is_real}
    return {x.name: given.get(x.name, np.zeros_like(ids)).astype(x.dtype) for x in model.inputs}


def on_gpu(array: np.ndarray) -> object:
    import torch

    return torch.from_numpy(array).cuda()


def compare(cases: dict[str, tuple[tiercel.Model, Arrays]], rounds: int, resident: bool) -> None:
    runs = {}
    for title, (model, inputs) in cases.items():
        session = model.session()
        out = {name: on_gpu(x) for name, x in session.run(inputs).items() if resident}
        runs[title] = functools.partial(session.run, inputs, out=out or None)
    times: dict[str, list[float]] = {title: [] for title in cases}
    for _ in range(rounds):
        for title, run in runs.items():
            start = time.perf_counter()
            run()
            times[title].append(time.perf_counter() - start)
    medians = [statistics.median(each) for each in times.values()]
    for title, median in zip(cases, medians, strict=True):
        print(f"{title}: {1e3 * median:.2f} ms, {median / medians[0]:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="its first output has a vector for each token")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision")
    parser.add_argument("--batch", type=int, default=8, help="an even number")
    parser.add_argument("--length", type=int, default=128, help="a multiple of 8")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()

    plain, packed = (
        tiercel.load(args.model, device=args.device, precision=args.precision, skip_padding=skips)
        for skips in (False, True)
    )
    lengths = np.resize([args.length // 8, 3 * args.length // 8], (args.batch, 1))
    is_real = np.arange(args.length) < lengths
    padded = inputs_for(plain, is_real)
    found, expected = (next(iter(model.run(padded).values()))[is_real] for model in (packed, plain))
    print(f"Error of the real positions: {relative_error(found, expected):.1e}")
    cases = {
        "As many tokens, unpadded": (
            plain,
            inputs_for(plain, np.ones((args.batch, args.length // 4))),
        ),
        "Padded, with skip_padding": (packed, padded),
        "Padded": (plain, padded),
    }
    compare(cases, args.rounds, resident=False)
    if args.device.startswith("cuda"):
        # A padded result is four times as much to copy, however it was computed.
        print("With the results left on the device:")
        compare(cases, args.rounds, resident=True)


if __name__ == "__main__":
    main()
