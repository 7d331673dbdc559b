"""Models with their inputs and expected outputs, for the programs in runners/.

Each of those reads the file `cases`, and writes `results`, in the current folder. A number is a
little-endian int64, a blob is a size and its bytes, and a tensor is a type, a rank, the sizes and a
blob. A case is a blob with the model's path, a count, and each input's name and tensor. Its result
is a count and the output tensors.
"""

import io
import os
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime
from onnx import helper, numpy_helper

import tiercel
from test.compatibility.test_files import HERE, assert_same, cases_of
from test.packages import networks

# What stands before the model in a file that is loaded by its descriptor: see run_cases.c.
PREFIX_BYTES = 4096 + 64


@dataclass
class Case:
    name: str
    file: bytes
    inputs: dict
    outputs: list


def converted(folder, name, text, weights=None):
    """Converts a graph in ONNX's text syntax, and gives the .tier file's path."""
    model = onnx.parser.parse_model(
        f'<ir_version: 13, opset_import: ["": 25, "ai.onnx.ml": 3]> {text}'
    )
    model.graph.initializer.extend(
        numpy_helper.from_array(v, k) for k, v in (weights or {}).items()
    )
    helper.set_model_props(model, {"bird": "fälcon 🦅"})
    (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
    tiercel.convert(folder / f"{name}.onnx", folder / f"{name}.tier")
    return folder / f"{name}.tier"


def _integer_product(folder):
    """Large enough for whole tiles of the int8 kernels, and ragged on every side."""
    random = np.random.default_rng(1)
    x = random.integers(0, 256, (37, 301), np.uint8)
    w = random.integers(-128, 128, (301, 70), np.int8)
    graph = "g (uint8[37, 301] x) => (int32[37, 70] y) { y = MatMulInteger(x, w) }"
    path = converted(folder, "product", graph, {"w": w})
    return Case("int8 product", path.read_bytes(), {"x": x}, [x.astype(np.int32) @ w])


def _text(folder):
    """What each system's locales do."""
    graph = """g (float[2] x, int64[3] i) => (bool[3] upper, bool[2] printed, float[2] parsed) {
        chosen = Gather(words, i)
        changed = StringNormalizer<case_change_action="UPPER">(chosen)
        upper = Equal(changed, capitals)
        text = Cast<to=8>(x)
        printed = Equal(text, numbers)
        parsed = Cast<to=1>(text) }"""
    texts = {
        "words": ["fälcon", "сокол", "a🦅b"],
        "capitals": ["FÄLCON", "СОКОЛ", "A🦅B"],
        "numbers": ["1.5", "-0.25"],
    }
    path = converted(folder, "text", graph, {k: np.array(v, object) for k, v in texts.items()})
    x = np.array([1.5, -0.25], np.float32)
    outputs = [np.ones(3, bool), np.ones(2, bool), x]
    return Case("text", path.read_bytes(), {"x": x, "i": np.arange(3)}, outputs)


def network_case(build, folder):
    path, x, y = build(folder)
    return Case(build.__name__, path.read_bytes(), {"x": x}, [y])


def _minilm(source, folder):
    tiercel.convert(source, folder / "minilm.tier")
    ids = np.array([[101, 1037, 11684, 2003, 1037, 4743, 102], [101, 7592, 2088, 102, 0, 0, 0]])
    inputs = {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids}
    outputs = onnxruntime.InferenceSession(source).run(None, inputs)
    return Case("MiniLM", (folder / "minilm.tier").read_bytes(), inputs, outputs)


def all_cases(folder):
    """The kept files of every release, some larger models, and MiniLM if it has been fetched."""
    kept = [
        Case(name, case["file"][""].tobytes(), case["input"], [*case["output"].values()])
        for collection in sorted(HERE.glob("files_*.npz.xz"))
        for name, case in cases_of(collection).items()
    ]
    assert len(kept) > 100
    larger = [network_case(n, folder) for n in (networks.mobilenet_v2, networks.encoder_layer)]
    minilm = [_minilm(path, folder)] if (path := os.environ.get("TIERCEL_MINILM")) else []
    return [*kept, *larger, _integer_product(folder), _text(folder), *minilm]


def _numbers(*values):
    return struct.pack(f"<{len(values)}q", *values)


def _blob(data):
    return _numbers(len(data)) + data


def write(cases, folder, prefix=b"", stem="mödel-🦅"):
    with (folder / "cases").open("wb") as stream:
        for index, case in enumerate(cases):
            path = Path(f"{stem}-{index}.tier")
            (folder / path).write_bytes(prefix + case.file)
            stream.write(_blob(bytes(path)) + _numbers(len(case.inputs)))
            for name, x in case.inputs.items():
                code = helper.np_dtype_to_tensor_dtype(x.dtype)
                stream.write(_blob(name.encode()) + _numbers(code, x.ndim, *x.shape))
                stream.write(_blob(x.tobytes()))


def check(cases, folder):
    stream = io.BytesIO((folder / "results").read_bytes())

    def number():
        return struct.unpack("<q", stream.read(8))[0]

    for case in cases:
        assert number() == len(case.outputs), case.name
        for expected in case.outputs:
            dtype = helper.tensor_dtype_to_np_dtype(number())
            shape = [number() for _ in range(number())]
            found = np.frombuffer(stream.read(number()), dtype).reshape(shape)
            assert_same(found, expected, case.name)
    assert stream.read() == b""
