"""Quantized operators. Each integer output is one operator away from exactly known integers."""

import megengine as mge
import megengine.functional as F
import numpy as np
from megengine.core.tensor.dtype import qint8, qint32, quint8
from operators import constant, op
from recording import USUAL_FORMS, Case, integers, normal, uniform

_INPUT, _WEIGHT = 1 / 32, 1 / 128


def _quantized(array, dtype):
    return mge.Parameter(mge.Tensor(array).astype(dtype).numpy())


def _layer(*shape):
    outputs = int(np.prod(shape[:-3]))
    weight = _quantized(normal(*shape) / np.prod(shape[-3:]) ** 0.5, qint8(_WEIGHT))
    bias = _quantized(normal(1, outputs, 1, 1) / 4, qint32(_INPUT * _WEIGHT))
    groups = shape[0] if len(shape) == 5 else 1

    def layer(x, scale, **options):
        convolve = F.quantized.conv_bias_activation
        return convolve(x, weight, bias, qint8(scale), padding=1, groups=groups, **options)

    return layer


def _modes(names, *inputs):
    return {
        mode: op("ElemwiseMultiType", *inputs, mode=mode, dtype=qint8(0.03))
        for mode in names.split()
    }


def int8_operators():
    dense, grouped = _layer(4, 4, 3, 3), _layer(2, 3, 2, 3, 3)
    linear = mge.module.quantized.Linear(qint8(0.02))
    linear.weight, linear.bias = (
        _quantized(normal(3, 5) / 3, qint8(_WEIGHT)),
        mge.Parameter(normal(3)),
    )
    linear.eval()
    kernel = _quantized(normal(4, 4, 2, 2) / 3, qint8(_WEIGHT))

    def function(x, unit):
        a, b, u = x.astype(qint8(_INPUT)), (x[:, ::-1] + 0.3).astype(qint8(0.05)), unit
        u = u.astype(qint8(1 / 128))
        shifted = x.astype(quint8(0.02, 100))
        return {
            "quantize": x.astype(qint8(0.011)),
            "quantize with a zero point": shifted,
            "requantize": a.astype(qint8(0.021)),
            "dequantize": shifted.astype("float32"),
            **{
                f"conv {name}": dense(a, 0.03, nonlinear_mode=name)
                for name in ("identity", "relu", "h_swish")
            },
            "conv grouped": grouped(a, 0.02, stride=2),
            "conv sums": op("ConvBias", a, kernel, dtype=qint32(_INPUT * _WEIGHT)),
            "conv transposed": F.quantized.conv_transpose2d(a, kernel, dtype=qint8(0.04), stride=2),
            "matmul": linear(a.reshape(-1, 5)),
            "max pool": F.max_pool2d(a, 3, 2, 1),
            "average pool": F.avg_pool2d(a, 2),
            "global pool": F.adaptive_avg_pool2d(a, 1),
            "resize": F.vision.interpolate(a, (6, 7)),
            "concat": F.concat([a, a[:, 1:3]], 1),
            "pad": F.nn.pad(a, ((0, 0), (0, 0), (1, 0), (0, 1))),
            **_modes("qadd qfuse_add_relu qmul qmin qmax qsub qfuse_add_sigmoid", a, b),
            **_modes("qfuse_add_tanh qfuse_add_h_swish qswitch_gt0 qlt qleq qeq", a, b),
            **_modes("qlog_sum_exp qatan2", a, b),
            **_modes("qtrue_div qfloor_div qmod", a, u),
            **_modes("qpow", u, b),
            **_modes("qrelu qabs qsigmoid qexp qtanh qfast_tanh qnegate qceil qcos qexpm1", a),
            **_modes("qfloor qsin qround qerf qerfc qh_swish", a),
            **_modes("qacos qasin qlog qlog1p qerfinv qerfcinv", u),
            **_modes("qfuse_mul_add3 qcond_leq_mov qcond_lt_mov", a, b, u),
        }

    return Case(function, [{"x": normal(1, 4, 4, 5), "unit": uniform(0.1, 0.9, 1, 4, 4, 5)}])


def fixed_point():
    factor, offset = mge.Tensor(normal(1, 3, 1) / 50), mge.Tensor(normal(1, 3, 1))
    whole = mge.Tensor(integers(-99, 99, 1, 3, 1))

    def function(x):
        short, byte = x.astype("int16"), F.abs(x % 256).astype("uint8")
        shift, low, high = (constant([value], "int8") for value in (3, -100, 90))

        def mode(name, dtype, *inputs):
            return {name: op("ElemwiseMultiType", *inputs, mode=name, dtype=dtype)}

        def rescale(bits, a, factor):
            name = f"fuse_add_rmulh_round_shr_saturate_int{bits}x{bits}x{bits}x8"
            multiplier = constant([factor], a.dtype)
            return mode(name, "int8", a, whole.astype(a.dtype), multiplier, shift, low, high)

        row = x.reshape(-1, 3)
        return {
            **mode("fuse_mul_add3_int16x32x32x32", "int32", short, whole, whole),
            **mode("fuse_mul_add3_iXxf32xf32xi8", "int8", row, factor[:, :, 0], offset[:, :, 0]),
            **mode("round_shr_saturate_iXxi8xi8", "int8", x, shift),
            **mode("round_shr_saturate_iXxi8xi16", "int16", x, shift),
            **rescale(16, short, 20000),
            **rescale(32, x, 1500000000),
            **mode("fuse_mul_add3_int16xf32xf32xf32", "float32", short, factor, offset),
            **mode("mul_int16xf32xf32", "float32", short, factor),
            **mode("fuse_mul_add3_uint8xf32xf32xf32", "float32", byte, factor, offset),
        }

    return Case(function, [{"x": integers(-2000, 2000, 2, 3, 8)}])


def int8_layouts():
    first, second, depthwise = _layer(32, 3, 3, 3), _layer(32, 32, 1, 1), _layer(32, 1, 1, 3, 3)

    def function(x):
        y = F.max_pool2d(first(x.astype(qint8(_INPUT)), _INPUT, nonlinear_mode="relu"), 2)
        y = second(y, _INPUT)
        y = op("ElemwiseMultiType", y, depthwise(y, 0.06), mode="qadd", dtype=qint8(0.05))
        return {"y": y.astype("float32").astype(qint8(0.2))}

    layouts = ("nchw4", "nchw32", "chwn4", "nchw44", "nchw44_dot")
    forms = {"v2": USUAL_FORMS["v2"]} | {name: {f"enable_{name}": True} for name in layouts}
    return Case(function, [{"x": normal(1, 3, 6, 6)}, {"x": normal(2, 3, 4, 8)}], forms)


CASES = {f.__name__: f for f in (int8_operators, fixed_point, int8_layouts)}
