"""Times the local convolutions against PyTorch's unfold and batched matmul, on a GPU, in fp32.

    python -m benchmarks.local_conv [--json FILE]

Both take and give NCHW on the device. Each time is the median of single calls between two CUDA
events, and counts only if the two results agree.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx
import torch
from onnx import helper, numpy_helper

import tiercel
from benchmarks.report import TIERCEL, Row, publish
from test.zoo import engines

SIDE, CHANNELS, KERNEL = 32, 64, 3
# Groups, and tiles along each side.
LAYERS = {"Local": (1, SIDE), "GroupLocal": (4, SIDE), "LocalShare": (1, 4)}
CALLS = 100


def write_model(weight: torch.Tensor, path: Path) -> None:
    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", CHANNELS, SIDE, SIDE])
        for name in "xy"
    )
    node = helper.make_node("LocalConv", "xw", "y", domain="ai.tiercel", pads=[KERNEL // 2] * 4)
    stored = numpy_helper.from_array(weight.cpu().numpy(), "w")
    graph = helper.make_graph([node], "local", [x], [y], [stored])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.tiercel", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets), path)


def unfold_and_multiply(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    groups, tiles = weight.shape[:2]
    batch, side = len(x), SIDE // tiles
    windows = torch.nn.functional.unfold(x, KERNEL, padding=KERNEL // 2)
    rows = windows.view(batch, groups, -1, tiles, side, tiles, side).permute(1, 3, 5, 0, 4, 6, 2)
    matrices = weight.flatten(3, 5).flatten(0, 2)
    sums = torch.bmm(rows.reshape(len(matrices), batch * side * side, -1), matrices)
    image = sums.view(groups, tiles, tiles, batch, side, side, -1).permute(3, 0, 6, 1, 4, 2, 5)
    return image.contiguous().view(x.shape)


def median_ms(call: Callable[[], object]) -> float:
    begin, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    times = []
    for _ in range(CALLS):
        begin.record()
        call()
        end.record()
        end.synchronize()
        times.append(begin.elapsed_time(end))
    return statistics.median(times)


def measure(name: str, batch: int, weight: torch.Tensor, path: Path) -> Row:
    row = Row(name, batch)
    x = torch.randn(batch, CHANNELS, SIDE, SIDE, device="cuda")
    inputs = {"x": x.cpu().numpy()}
    expected = {"y": unfold_and_multiply(x, weight).cpu().numpy()}
    found = tiercel.load(path, device="cuda").run(inputs)
    row.error[TIERCEL] = engines.relative_errors(found, expected)["y"]
    if row.error[TIERCEL] > engines.FP32_TOLERANCE:
        row.failure[TIERCEL] = f"relative error {row.error[TIERCEL]:.1e}"
        return row
    report = engines.bench(path, inputs, ["--device", "cuda", "--runs", str(CALLS)])
    row.median_ms[TIERCEL] = report["device_median_ms"]
    row.median_ms["PyTorch"] = median_ms(lambda: unfold_and_multiply(x, weight))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        unfold_and_multiply(x, weight)
    row.median_ms["PyTorch in a CUDA graph"] = median_ms(graph.replay)
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results to this file")
    parser.add_argument("--chart", type=Path, help="draw the results in this .svg or .png file")
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        source, path = Path(folder) / "local.onnx", Path(folder) / "local.tier"
        for name, (groups, tiles) in LAYERS.items():
            shape = (groups, tiles, tiles, CHANNELS // groups, KERNEL, KERNEL, CHANNELS // groups)
            weight = torch.randn(shape, device="cuda")
            write_model(weight, source)
            tiercel.convert(source, path)
            rows += [measure(name, batch, weight, path) for batch in (1, 32)]
    title = f"{torch.cuda.get_device_name()}, fp32, PyTorch {torch.__version__}"
    return publish(title, rows, arguments)


if __name__ == "__main__":
    sys.exit(main())
