"""Programs that use ONNX Runtime through other projects' libraries, each in its own process."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from test.zoo.catalog import PUBLISHED_MINILM
from test.zoo.hub_exports import optimum_export, optimum_packages
from test.zoo.published import from_hub, kept, unpack

TEXTS = [
    "A tiercel is a male falcon.",
    "Hawks",
    "The peregrine dives at 390 km per hour, they say.",
]

_FASTEMBED = """
from fastembed import TextEmbedding

model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path=folder)
def work():
    return [vector.tolist() for vector in model.embed(texts, batch_size=batch)]
"""

_SENTENCE_TRANSFORMERS = """
from sentence_transformers import SentenceTransformer

model = SentenceTransformer(folder, backend="onnx")
def work():
    return model.encode(texts, batch_size=batch).tolist()
"""

_OPTIMUM = """
from optimum.onnxruntime import ORTModelForCausalLM
from transformers import AutoTokenizer

prompt = AutoTokenizer.from_pretrained(folder)("The fastest bird is", return_tensors="pt")
model = ORTModelForCausalLM.from_pretrained(folder, use_io_binding=binds)
def work():
    made = model.generate(**prompt, max_new_tokens=tokens, do_sample=False, pad_token_id=0)
    return {"tokens": made.tolist(), "logits": model(**prompt).logits[0, -1].tolist()}
"""

_INSIGHTFACE = """
import pickle, skimage.data
from insightface.app import FaceAnalysis

app = FaceAnalysis(name, folder)
app.prepare(ctx_id=-1, det_size=(128, 128))
recognition = app.models["recognition"]
recognition.session = pickle.loads(pickle.dumps(recognition.session))
photograph = skimage.data.astronaut()
def work():
    faces = app.get(photograph, max_num=3)
    return [[*face.bbox.tolist(), *face.normed_embedding.tolist()] for face in faces]
"""


@dataclass
class Program:
    """`script` loads a model, and defines `work()`, which gives plain data."""

    script: str
    packages: Sequence[Path] = ()
    variables: dict[str, Any] = field(default_factory=dict)

    def start(self, ending: str, stands_in: bool) -> subprocess.Popen[str]:
        """Runs the script and then `ending`, on Tiercel or else on ONNX Runtime."""
        prelude = "import tiercel.onnxruntime; tiercel.onnxruntime.install()" if stands_in else ""
        parts = [
            "import json",
            prelude,
            f"globals().update({self.variables!r})",
            self.script,
            ending,
        ]
        path = os.pathsep.join([*map(str, self.packages), os.environ["PYTHONPATH"]])
        return subprocess.Popen(
            [sys.executable, "-c", "\n".join(parts)],
            env=os.environ | {"PYTHONPATH": path},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )


def _embedding(folder: Path, texts: list[str], batch: int) -> dict[str, Any]:
    """With the published export, laid out as both libraries expect."""

    def write(draft: Path) -> None:
        draft.mkdir()
        files = [
            "config.json",
            "tokenizer.json",
            "tokenizer_config.json",
            "special_tokens_map.json",
        ]
        for name in [PUBLISHED_MINILM[1], *files]:
            shutil.copyfile(from_hub(PUBLISHED_MINILM[0], name), draft / Path(name).name)

    return {"folder": str(kept(folder / "all-MiniLM-L6-v2", write)), "texts": texts, "batch": batch}


def fastembed(folder: Path, texts: list[str], batch: int) -> Program:
    needs = "loguru==0.7.*", "mmh3==5.*", "py-rust-stemmers==0.1.*"
    packages = [unpack(folder / "fastembed-0.9.1", "fastembed==0.9.1", *needs)]
    return Program(_FASTEMBED, packages, _embedding(folder, texts, batch))


def sentence_transformers(folder: Path, texts: list[str], batch: int) -> Program:
    library = unpack(folder / "sentence-transformers-5.7.0", "sentence-transformers==5.7.0")
    packages = [library, optimum_packages(folder)]
    return Program(_SENTENCE_TRANSFORMERS, packages, _embedding(folder, texts, batch))


def optimum(folder: Path, tokens: int, binds: bool) -> Program:
    export = optimum_export("distilbert/distilgpt2", "text-generation-with-past", folder)
    variables = {"folder": str(export), "tokens": tokens, "binds": binds}
    return Program(_OPTIMUM, [optimum_packages(folder)], variables)


def insightface(folder: Path, layers: int) -> Program:
    """Its models begin with that many convolutions of 32 channels."""
    name = f"seeded_faces_{layers}"
    kept(folder / "models" / name, lambda draft: _write_face_models(draft, layers))
    packages = [unpack(folder / "insightface-2.1", "insightface==2.1")]
    return Program(_INSIGHTFACE, packages, {"name": name, "folder": str(folder)})


def _write_face_models(folder: Path, layers: int) -> None:
    """Seeded models with the inputs and outputs of SCRFD and ArcFace."""
    import onnx.parser

    random = np.random.default_rng(0)
    widths = [3] + [32] * layers
    trunk = "".join(
        f"c{i} = Conv <pads = [1, 1, 1, 1]> (x{i}, w{i})\n x{i + 1} = Relu(c{i})\n"
        for i in range(layers)
    )
    filters = {f"w{i}": (widths[i + 1], widths[i], 3, 3) for i in range(layers)}

    def write(name: str, ports: str, nodes: str, shapes: dict[str, Any]) -> None:
        header = '<ir_version: 8, opset_import: ["": 17]>'
        model = onnx.parser.parse_model(f"{header} g {ports} {{ {trunk} {nodes} }}")
        for key, shape in (filters | shapes).items():
            weights = random.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)
            model.graph.initializer.append(onnx.numpy_helper.from_array(weights, key))
        onnx.save(model, folder / name)

    kinds = {"Sigmoid": 1, "Exp": 4, "Tanh": 10}  # Scores, boxes and landmarks.
    heads = [(f"{op}{s}", op, width, s) for op, width in kinds.items() for s in (8, 16, 32)]
    outputs = ", ".join(f"float[?, {width}] {name}" for name, _, width, _ in heads)
    nodes = "".join(
        f"""c{name} = Conv <strides = [{stride}, {stride}]> (x{layers}, w{name})
        t{name} = Transpose <perm = [0, 2, 3, 1]> (c{name})
        s{name} = Constant <value_ints = [-1, {width}]> ()
        r{name} = Reshape(t{name}, s{name})
        {name} = {op}(r{name})
        """
        for name, op, width, stride in heads
    )
    shapes = {f"w{name}": (2 * width, widths[-1], side, side) for name, _, width, side in heads}
    folder.mkdir()
    write("detector.onnx", f"(float[1, 3, ?, ?] x0) => ({outputs})", nodes, shapes)
    ports = "(float[n, 3, 112, 112] x0) => (float[n, 16] y)"
    nodes = f"c = Conv(x{layers}, w)\n y = Flatten(c)"
    write("recognizer.onnx", ports, nodes, {"w": (16, widths[-1], 112, 112)})
