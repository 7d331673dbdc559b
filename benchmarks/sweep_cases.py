"""The cases of benchmarks.sweep: one ONNX operator each, in usual and in awkward types and shapes.

In each family `n` multiplies the size. ONNX Runtime has a kernel for every case.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

F16, F32, F64 = "float16", "float32", "float64"
I8, U8, I16, I32, I64, BOOL = "int8", "uint8", "int16", "int32", "int64", "bool"
_ML = {"LabelEncoder", "Normalizer", "Scaler", "Binarizer", "LinearRegressor", "SVMRegressor"}


@dataclass
class Drawn:
    """An operand of random numbers from `low` up to `high`: an input, unless it is constant."""

    type: str
    shape: tuple[int, ...]
    low: float = -3
    high: float = 3
    constant: bool = False

    def draw(self, random: np.random.Generator) -> Any:
        if self.type == BOOL:
            return random.random(self.shape) < 0.5
        if np.dtype(self.type).kind == "f":
            return random.uniform(self.low, self.high, self.shape).astype(self.type)
        low = max(int(self.low), np.iinfo(self.type).min)
        return random.integers(low, int(self.high), self.shape).astype(self.type)


def _describe(value: Any) -> str:
    if isinstance(value, Drawn):
        return f"{value.type}{list(value.shape)}"
    return str(np.asarray(value).tolist()) if np.size(value) <= 10 else "..."


class Case:
    """An operand is Drawn, a constant, or None where an optional one is left out."""

    def __init__(self, op: str, *operands: Any, outputs: int = 1, **attributes: Any) -> None:
        self._op, self._operands, self._outputs = op, operands, outputs
        self._attributes = attributes
        self.is_random = op.startswith("Random") or op == "Bernoulli"
        words = [op, *(_describe(operand) for operand in operands if operand is not None)]
        words += [f"{key}={_describe(value)}" for key, value in attributes.items()]
        words += [f"outputs={outputs}"] if outputs > 1 else []
        self.name = " ".join(words).replace(", ", ",")

    def build(self) -> tuple[bytes, dict[str, Any]]:
        """Gives the model and its inputs."""
        random = np.random.default_rng(0)
        names, inputs, constants = [], {}, []
        for i, operand in enumerate(self._operands):
            names.append("" if operand is None else f"x{i}")
            if isinstance(operand, Drawn) and not operand.constant:
                inputs[names[-1]] = np.asarray(operand.draw(random))
            elif operand is not None:
                value = operand.draw(random) if isinstance(operand, Drawn) else operand
                constants.append(numpy_helper.from_array(np.asarray(value), names[-1]))
        results = [f"y{i}" for i in range(self._outputs)]
        domain = "ai.onnx.ml" if self._op in _ML else ""
        graph = helper.make_graph(
            [helper.make_node(self._op, names, results, domain=domain, **self._attributes)],
            "sweep",
            [
                helper.make_tensor_value_info(name, _code(array.dtype), array.shape)
                for name, array in inputs.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in results],
            constants,
        )
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
        model = helper.make_model(graph, ir_version=10, opset_imports=opsets)
        return model.SerializeToString(), inputs


def _code(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _weights(dtype: str, *shape: int) -> Drawn:
    return Drawn(dtype, shape, constant=True)


def _unary(n: int) -> Iterator[Case]:
    shape = (256 * n, 512)
    anywhere = "Abs Neg Relu Sigmoid Tanh Exp Erf Floor Ceil Round Sign Sin Cos Atan Sinh Cosh"
    anywhere += " Asinh Softplus Softsign Elu Selu Celu LeakyRelu HardSigmoid HardSwish Gelu Mish"
    for op in f"{anywhere} IsNaN IsInf ThresholdedRelu Shrink".split():
        yield Case(op, Drawn(F32, shape))
    for op in ("Asin", "Acos", "Atanh", "Tan"):
        yield Case(op, Drawn(F32, shape, -0.99, 0.99))
    yield Case("Acosh", Drawn(F32, shape, 1, 9))
    for op, dtype in itertools.product(("Sqrt", "Log", "Reciprocal"), (F16, F32, F64)):
        yield Case(op, Drawn(dtype, shape, 0.1, 9))
    for op, dtype in itertools.product(("Exp", "Tanh", "Sigmoid", "Floor", "Sin"), (F16, F64)):
        yield Case(op, Drawn(dtype, shape))
    for op, dtype in itertools.product(("Abs", "Neg", "Sign"), (F16, F64, I8, I32, I64)):
        yield Case(op, Drawn(dtype, shape))
    for dtype in (F16, F32, F64, I8, U8, I32, I64):
        yield Case("Clip", Drawn(dtype, shape), np.array(1, dtype), np.array(2, dtype))
    yield Case("Not", Drawn(BOOL, shape))
    for source, target in itertools.permutations((F16, F32, F64, U8, I32, I64, BOOL), 2):
        yield Case("Cast", Drawn(source, shape, 0, 100), to=_code(target))
    for dtype in (I8, U8):
        parameters = (np.float32(0.125), np.array(3, dtype))
        yield Case("QuantizeLinear", Drawn(F32, shape), *parameters)
        yield Case("DequantizeLinear", Drawn(dtype, shape, -100, 100), *parameters)


def _binary(n: int) -> Iterator[Case]:
    shape = (256 * n, 512)
    for dtype in (F16, F32, F64, U8, I32, I64):
        x, positive = Drawn(dtype, shape, -9, 9), Drawn(dtype, shape, 1, 9)
        for op in ("Add", "Mul", "Div", "Max", "Less", "Equal"):
            yield Case(op, x, positive)
        yield Case("Mod", x, positive, fmod=int(dtype.startswith("float")))
        yield Case("Where", Drawn(BOOL, shape), x, positive)
    for dtype in (F32, F64):
        base = Drawn(dtype, shape, 0.1, 9)
        yield Case("Pow", base, Drawn(dtype, shape))
        for exponent in (2, 3, 0.5, 1.7):
            yield Case("Pow", base, np.array(exponent, dtype))
    for op in ("And", "Or", "Xor"):
        yield Case(op, Drawn(BOOL, shape), Drawn(BOOL, shape))
    for op, dtype in itertools.product(("BitwiseAnd", "BitwiseXor"), (U8, I16, I32)):
        yield Case(op, Drawn(dtype, shape, 0, 99), Drawn(dtype, shape, 0, 99))
    for dtype in (U8, "uint32", "uint64"):
        yield Case("BitShift", Drawn(dtype, shape), Drawn(dtype, shape), direction="LEFT")
    pixels, rows = 40000 * n, 256 * n
    wide = [(shape, ()), (shape, (512,)), (shape, (rows, 1)), ((rows, 1), (1, 512))]
    narrow = [((pixels, 3), (3,)), ((pixels, 3), (pixels, 1))]
    for dtype, (a, b) in itertools.product((F32, F64, I32), [*wide, *narrow]):
        yield Case("Sub", Drawn(dtype, a), Drawn(dtype, b))
    yield Case("PRelu", Drawn(F32, (n, 32, 64, 64)), _weights(F32, 32, 1, 1))
    for op in ("Sum", "Mean"):
        yield Case(op, *[Drawn(F32, shape)] * 4)
    for size in (1 << 20, 1 << 22):
        yield Case("Relu", Drawn(F32, (n * size,)))


def _lines(n: int) -> list[tuple[tuple[int, ...], int]]:
    """Shapes, each with an axis: long and short lines, which lie along memory or across it."""
    square, narrow = (256 * n, 512), (32768 * n, 4)
    return [(square, 1), (square, 0), (narrow, 1), (narrow, 0), ((n, 3, 200, 200), 1)]


def _reductions(n: int) -> Iterator[Case]:
    lines = _lines(n)
    for shape, axis in [*lines, ((8192 * n, 17), 1)]:
        x = Drawn(F32, shape)
        for op in ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2", "ReduceLogSumExp"):
            yield Case(op, x, [axis])
        for op in ("Softmax", "LogSoftmax", "ArgMax"):
            yield Case(op, x, axis=axis)
        yield Case("CumSum", x, axis)
    for dtype, (shape, axis) in itertools.product((F64, I32, I64), lines[:3]):
        x = Drawn(dtype, shape, -99, 99)
        yield Case("ReduceSum", x, [axis])
        yield Case("ReduceMin", x, [axis])
        yield Case("ArgMin", x, axis=axis)
        yield Case("CumSum", x, axis)
    square = lines[0][0]
    for dtype in (F16, U8):
        yield Case("ReduceMax", Drawn(dtype, square, 0, 250), [1])
    yield Case("ReduceProd", Drawn(F32, square, 0.99, 1.01), [1])
    yield Case("ReduceSum", Drawn(F32, (8 * n, 16, 32, 32)), [0, 2])
    yield Case("Hardmax", Drawn(F32, square))
    for dtype in (F16, F64):
        yield Case("Softmax", Drawn(dtype, square))
    for dtype, k in itertools.product((F32, F64, I64), (5, 512)):
        yield Case("TopK", Drawn(dtype, square, -9999, 9999), [k], outputs=2)
    for dtype, width in [(F32, 4), (F32, 24), (F32, 768), (F16, 768), (F64, 768)]:
        row = _weights(dtype, width)
        yield Case("LayerNormalization", Drawn(dtype, (n * 98304 // width, width)), row, row)
    for shape in ((n, 3, 200, 200), (n, 64, 48, 48)):
        x, row = Drawn(F32, shape), Drawn(F32, shape[1:2], 0.5, 2, constant=True)
        yield Case("InstanceNormalization", x, row, row)
        yield Case("BatchNormalization", x, row, row, row, row)
        yield Case("LpNormalization", x, axis=1)
        yield Case("LRN", x, size=3)


def _products(n: int) -> Iterator[Case]:
    for dtype in (F32, F64, I32, I64):
        yield Case("MatMul", Drawn(dtype, (128 * n, 128)), _weights(dtype, 128, 128))
        yield Case("MatMul", Drawn(dtype, (n, 512)), _weights(dtype, 512, 256))
        yield Case("MatMul", Drawn(dtype, (512 * n, 256)), Drawn(dtype, (256, 1)))
        yield Case("MatMul", Drawn(dtype, (2048 * n, 4, 4)), Drawn(dtype, (2048 * n, 4, 4)))
    for dtype in (F16, F32, F64):
        a, b = Drawn(dtype, (128 * n, 256)), _weights(dtype, 128, 256)
        yield Case("Gemm", a, b, _weights(dtype, 128), transB=1)
    yield Case("MatMul", Drawn(F32, (30000 * n, 3)), _weights(F32, 3, 3))
    yield Case("MatMulInteger", Drawn(U8, (128 * n, 256), 0, 99), _weights(I8, 256, 256))
    batch = Drawn(F32, (16 * n, 64, 64))
    for equation in ("bij,bkj->bik", "bij,bij->b"):
        yield Case("Einsum", batch, batch, equation=equation)
    yield Case("Det", Drawn(F32, (2048 * n, 3, 3)))
    for length in (256, 400):
        yield Case("DFT", Drawn(F32, (64 * n, length, 1)))
    yield Case("STFT", Drawn(F32, (n, 16000, 1)), 160, _weights(F32, 512))


def _windows(n: int) -> Iterator[Case]:
    signals = [(n, 1, 65536), (n, 64, 1024), (n, 1, 256, 256), (n, 3, 160, 160), (n, 64, 48, 48)]
    for shape in [*signals, (n, 8, 24, 24, 24)]:
        x, channels, rank = Drawn(F32, shape), shape[1], len(shape) - 2
        pads = [1] * 2 * rank
        for op in ("MaxPool", "AveragePool"):
            yield Case(op, x, kernel_shape=[2] * rank, strides=[2] * rank)
            yield Case(op, x, kernel_shape=[3] * rank, pads=pads)
        yield Case("GlobalAveragePool", x)
        taps = [3] * rank
        yield Case("Conv", x, _weights(F32, 16, channels, *taps), pads=pads)
        yield Case("Conv", x, _weights(F32, channels, 1, *taps), group=channels, pads=pads)
        yield Case("ConvTranspose", x, _weights(F32, channels, 4, *[2] * rank), strides=[2] * rank)
    x = Drawn(F32, (n, 64, 24, 24))
    for gap in (2, 18):
        yield Case("Conv", x, _weights(F32, 64, 64, 3, 3), dilations=[gap] * 2, pads=[gap] * 4)
    yield Case("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], outputs=2)
    yield Case("LpPool", x, kernel_shape=[3, 3])
    yield Case("GlobalMaxPool", x)
    yield Case("MaxPool", Drawn(U8, (n, 16, 96, 96), 0, 250), kernel_shape=[3, 3])
    yield Case("Col2Im", Drawn(F32, (n, 16 * 9, 30 * 30)), [32, 32], [3, 3])
    for shape, mode, scale in itertools.product(
        ((n, 3, 192, 192), (n, 32, 48, 48)), ("nearest", "linear", "cubic"), (0.5, 2)
    ):
        scales = np.array([1, 1, scale, scale], F32)
        yield Case("Resize", Drawn(F32, shape), None, scales, mode=mode)
    yield Case("GridSample", x, Drawn(F32, (n, 32, 32, 2), -1, 1))


def _movement(n: int) -> Iterator[Case]:
    rows = 256 * n
    for dtype in (U8, F16, F32, I64):
        x = Drawn(dtype, (rows, 512), -99, 99)
        yield Case("Transpose", x)
        yield Case("Transpose", Drawn(dtype, (n, 200, 200, 3), 0, 99), perm=[0, 3, 1, 2])
        yield Case("Transpose", Drawn(dtype, (n, 3, 200, 200), 0, 99), perm=[0, 2, 3, 1])
        yield Case("Slice", x, [0], [512], [1], [2])
        yield Case("Concat", *[Drawn(dtype, (32768 * n, 2), 0, 99)] * 2, axis=1)
        yield Case("Gather", x, Drawn(I64, (256,), 0, 512), axis=1)
        yield Case("GatherElements", x, Drawn(I64, (rows, 256), 0, 512), axis=1)
    x, image = Drawn(F32, (rows, 512)), Drawn(F32, (n, 16, 96, 96))
    yield Case("Slice", x, [-1], [-513], [1], [-1])
    yield Case("Concat", x, x, axis=1)
    yield Case("Split", x, axis=1, num_outputs=4, outputs=4)
    yield Case("Tile", Drawn(F32, (rows, 4)), [2, 64])
    yield Case("Expand", Drawn(F32, (rows, 1)), [rows, 512])
    yield Case("Trilu", x)
    yield Case("DepthToSpace", image, blocksize=2)
    yield Case("SpaceToDepth", image, blocksize=2)
    for mode in ("constant", "reflect", "edge"):
        yield Case("Pad", image, [0, 0, 2, 2] * 2, mode=mode)
        yield Case("Pad", Drawn(F32, (32768 * n, 3)), [0, 0, 0, 1], mode=mode)


def _indexing(n: int) -> Iterator[Case]:
    rows = 256 * n
    x = Drawn(F32, (rows, 512))
    yield Case("Gather", x, Drawn(I64, (rows,), 0, rows))
    yield Case("Gather", Drawn(F32, (4096,)), Drawn(I64, (65536 * n,), 0, 4096))
    yield Case("GatherElements", x, Drawn(I64, (rows, 512), 0, rows))
    yield Case("GatherND", x, Drawn(I64, (32768 * n, 2), 0, 256))
    for reduction, dtype in [("none", F32), ("add", F32), ("max", F32), ("add", I64)]:
        data = Drawn(dtype, (rows, 512))
        indices = Drawn(I64, data.shape, 0, 512)
        yield Case("ScatterElements", data, indices, data, axis=1, reduction=reduction)
        yield Case("ScatterND", data, Drawn(I64, (rows, 1), 0, rows), data, reduction=reduction)
    for dtype in (BOOL, F32, I64):
        yield Case("NonZero", Drawn(dtype, x.shape))
    yield Case("Compress", x, Drawn(BOOL, (rows,)), axis=0)
    yield Case("OneHot", Drawn(I64, (1024 * n,), 0, 100), 100, np.array([0, 1], F32))
    yield Case("Unique", Drawn(I64, (16384 * n,), 0, 999))
    yield Case("Range", Drawn(I64, (), 0, 1), 100000 * n, 1)
    for classes, most in ((1, 1000), (20, 50)):
        boxes, scores = Drawn(F32, (n, 2000, 4), 0, 99), Drawn(F32, (n, classes, 2000), 0, 1)
        yield Case("NonMaxSuppression", boxes, scores, [most], *np.array([[0.5], [0.3]], F32))
    image, boxes = Drawn(F32, (1, 32, 48, 48)), Drawn(F32, (32 * n, 4), 0, 47)
    yield Case("RoiAlign", image, boxes, np.zeros(32 * n, I64), output_height=7, sampling_ratio=2)
    for op in ("RandomUniformLike", "RandomNormalLike", "Bernoulli"):
        yield Case(op, Drawn(F32, x.shape, 0, 1))


def _classical(n: int) -> Iterator[Case]:
    x = Drawn(F32, (2048 * n, 20))
    numbers = np.random.default_rng(0).uniform(-1, 1, 4000).tolist()
    keys = list(range(0, 3000, 3))
    yield Case(
        "LabelEncoder", Drawn(I64, (65536 * n,), 0, 3000), keys_int64s=keys, values_int64s=keys
    )
    yield Case("Normalizer", x, norm="L2")
    yield Case("Scaler", x, offset=numbers[:20], scale=numbers[20:40])
    yield Case("Binarizer", x, threshold=0.5)
    yield Case("LinearRegressor", x, coefficients=numbers[:60], intercepts=numbers[:3], targets=3)
    for kernel in ("RBF", "POLY"):
        yield Case(
            "SVMRegressor",
            Drawn(F32, (256 * n, 20)),
            kernel_type=kernel,
            kernel_params=[0.05, 1.0, 3.0],
            n_supports=200,
            support_vectors=numbers,
            coefficients=numbers[:200],
            rho=[0.5],
        )


def all_cases(scale: int) -> list[Case]:
    families = (_unary, _binary, _reductions, _products, _windows, _movement, _indexing, _classical)
    return [case for family in families for case in family(scale)]
