"""Runs real models on real input, in Tiercel and in ONNX Runtime.

python -m examples.models whisper smollm2
"""

import argparse
import sys
from pathlib import Path

from examples.models import EXAMPLES
from examples.models.comparison import compare
from test.zoo.engines import open_onnx_runtime, open_tiercel
from test.zoo.export import DEFAULT_FOLDER


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", nargs="+", choices=EXAMPLES)
    parser.add_argument("--device", default="cpu", help="Tiercel's: cpu, cuda[:N] or vulkan[:N]")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="keeps the files")
    arguments = parser.parse_args()
    agreed = True
    for name in arguments.examples:
        job = EXAMPLES[name](arguments.folder)
        found = compare(
            job,
            [open_tiercel(path, arguments.threads, arguments.device) for path in job.files],
            [open_onnx_runtime(path, arguments.threads) for path in job.files],
        )
        print(f"{name}\n  Tiercel:      {found.text}\n  ONNX Runtime: {found.onnx_runtime_text}")
        print(f"  relative error {found.describe_error()}")
        agreed &= found.agrees
    return int(not agreed)


if __name__ == "__main__":
    sys.exit(main())
