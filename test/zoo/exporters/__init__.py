"""Programs that write small seeded models with exporters other than PyTorch's.

Each takes a folder, and leaves there NAME.onnx with its inputs in NAME.npz.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx

from test.zoo.hub_exports import OLDER_TRANSFORMERS
from test.zoo.inputs import Arrays
from test.zoo.published import kept, unpack

# What each needs beyond the environment.
PROGRAMS = {
    "tabular": (
        "skl2onnx==1.20.0",
        "onnxmltools==1.16.0",
        "xgboost-cpu==3.2.0",
        "lightgbm==4.7.0",
    ),
    "keras_layers": (
        "tf2onnx==1.17.0",
        "tensorflow-cpu==2.22.1",
        "keras==3.16.0",
        *("absl-py", "astunparse", "gast", "google-pasta", "h5py", "namex", "opt-einsum"),
        *("optree", "termcolor", "wrapt", "protobuf==7.37.1"),
    ),
    "genai": ("onnxruntime-genai==0.18.0",),
    "genai_gemma3": ("onnxruntime-genai==0.11.4", *OLDER_TRANSFORMERS),
}


def exports_of(program: str, folder: Path) -> list[Path]:
    """Gives the program's models, running it if they are missing."""

    def write(draft: Path) -> None:
        packages = unpack(folder / f"{program}-packages", *PROGRAMS[program])
        path = os.pathsep.join([str(packages), str(Path(__file__).parents[3])])
        draft.mkdir()
        command = [sys.executable, "-W", "ignore", "-m", f"{__name__}.{program}", str(draft)]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, check=True)

    return sorted(kept(folder / f"{program}-exports", write).glob("*.onnx"))


def ask_for_exact_products(model: onnx.ModelProto) -> bool:
    """Returns whether any MatMulNBits was allowed to round its input to 8 bits."""
    levels = [a for node in model.graph.node for a in node.attribute if a.name == "accuracy_level"]
    for level in levels:
        level.i = 0
    return bool(levels)


def keep(name: str, model: onnx.ModelProto, inputs: Arrays) -> None:
    path = Path(sys.argv[1]) / name
    onnx.save(model, f"{path}.onnx")
    np.savez(f"{path}.npz", allow_pickle=False, **inputs)
