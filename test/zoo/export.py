"""Fetches and exports the models as ONNX, with dynamic batch and length and no simplifier.

    python -m test.zoo.export FOLDER [--models bert vit] [--weights seeded] [--exporters dynamo]

Files that are already in the folder are kept.
"""

import argparse
import multiprocessing
import os
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from test.zoo.broad import Broad
from test.zoo.catalog import (
    ARCHITECTURES,
    EXPORTERS,
    MODELS,
    PUBLISHED_MINILM,
    WEIGHTS,
    Variant,
)
from test.zoo.inputs import make_inputs

# Where the tests and benchmarks keep their exports.
DEFAULT_FOLDER = Path(os.environ.get("TIERCEL_MODELS", Path.home() / ".cache/tiercel/exports"))


def export(variant: Variant, folder: Path) -> Path:
    """Returns the variant's file in `folder`, writing it if it is missing."""
    path = folder / variant.file_name
    if path.exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".export") as scratch:
        draft = Path(scratch) / path.name
        if variant.is_published:
            from huggingface_hub import hf_hub_download

            shutil.copyfile(hf_hub_download(*PUBLISHED_MINILM), draft)
        else:
            _export_from_pytorch(variant, draft)
        # The model's file goes last, so that its presence vouches for its external weights.
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file == draft):
            file.replace(folder / file.name)
    return path


def _export_from_pytorch(variant: Variant, path: Path) -> None:
    import torch

    from test.zoo.networks import build_network

    # Tracing fixes a dimension of size 1, and drops a mask that has no zeros.
    batch = min(2, variant.kind.batch) if isinstance(variant, Broad) else 2
    example = make_inputs(variant, batch=batch, length=16, padded=True)
    axes = {0: "batch", 1: "length"} if variant.is_text else {0: "batch"}
    options: dict[str, Any]
    if variant.exporter == "dynamo":
        options = {"dynamo": True, "dynamic_shapes": tuple(axes for _ in example)}
    else:
        named_axes = dict.fromkeys(example, axes)
        for name in variant.output_names:
            named_axes[name] = axes if name == "last_hidden_state" else {0: "batch"}
        options = {"dynamo": False, "dynamic_axes": named_axes}
    torch.onnx.export(
        build_network(variant),
        tuple(torch.from_numpy(array) for array in example.values()),
        path,
        input_names=list(example),
        output_names=list(variant.output_names),
        verbose=False,
        **options,
    )


def export_all(variants: list[Variant], folder: Path, jobs: int) -> list[Path]:
    """Exports in `jobs` new processes, which keeps PyTorch out of the caller's."""
    with ProcessPoolExecutor(jobs, mp_context=multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(export, variants, [folder] * len(variants)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS + ARCHITECTURES, default=MODELS)
    parser.add_argument("--weights", choices=WEIGHTS, default="real")
    parser.add_argument("--exporters", nargs="+", choices=EXPORTERS, default=["torchscript"])
    parser.add_argument("--jobs", type=int, default=1, help="exports to run at once")
    arguments = parser.parse_args()
    variants = [
        Variant(model, arguments.weights, exporter)
        for exporter in arguments.exporters
        for model in arguments.models
    ]
    for path in export_all(variants, arguments.folder, arguments.jobs):
        print(path)


if __name__ == "__main__":
    main()
