"""The operators that Python can reach, as graphs with one output for each use."""

import megengine as mge
import megengine.functional as F
import megengine.module as M
import numpy as np
from megengine.core._imperative_rt.core2 import apply
from megengine.core.ops import builtin
from recording import USUAL_FORMS, Case, integers, normal, uniform


def op(name, *inputs, **parameters):
    return apply(getattr(builtin, name)(**parameters), *inputs)[0]


def weights(*shape):
    return mge.Parameter(normal(*shape))


def constant(values, dtype="int32"):
    return mge.Tensor(np.array(values, dtype))


def _modes(names, *inputs, prefix=""):
    return {prefix + mode: op("Elemwise", *inputs, mode=mode) for mode in names.split()}


def elementwise():
    def function(x, y, unit, halves):
        return {
            **_modes("relu abs ceil cos exp expm1 floor negate sigmoid sin tanh fast_tanh erf", x),
            **_modes("erfc h_swish silu gelu sinh cosh asinh softplus relu6 hsigmoid", 3 * x),
            **_modes("logsigmoid square", x),
            **_modes("acos asin log log1p erfinv erfcinv atanh tan sqrt", unit),
            **_modes("acosh", unit + 1),
            **_modes("round", halves),
            **_modes("add floor_div max min mod mul sub switch_gt0 true_div log_sum_exp", x, y),
            **_modes("atan2 fuse_add_relu fuse_add_sigmoid fuse_add_tanh prelu", x, y),
            **_modes("fuse_add_h_swish", x, y),
            **_modes("lt leq eq", F.round(x), F.round(y)),
            **_modes("pow", unit, y),
            **_modes("cond_leq_mov cond_lt_mov fuse_mul_add3", F.round(x), halves, unit),
            **_modes("fuse_mul_add4", x, unit, halves, x),
            **{f"power {p}": unit**p for p in (2, 3, 0.5, -0.5, -1, 1.7)},
            "odd power": x**3,
            "two products": x * y + unit * halves,
        }

    halves = (np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 12) / 2
    inputs = {"x": normal(2, 3, 4), "y": normal(3, 1), "unit": uniform(0.01, 0.99, 2, 3, 4)}
    return Case(function, [inputs | {"halves": halves}])


def newer_operators():
    """Only a raw dump keeps these. What the others make of them is not always the same function."""
    scale, bias = weights(1, 4, 1, 1), weights(1, 4, 1, 1)

    def function(x, special):
        return {
            **_modes("sign", x),
            **_modes("clip", x, constant([-0.5], "float32"), F.abs(x) / 2),
            "isinf": F.isinf(special),
            "group norm": F.group_norm(x, 2, True, scale, bias),
        }

    inputs = {"x": normal(2, 4, 3, 2), "special": np.array([0, np.inf, -np.inf], np.float32)}
    return Case(function, [inputs], {form: USUAL_FORMS[form] for form in ("v1_raw", "v2_raw")})


def logic():
    def function(a, b, x):
        p, q = a < b, a == b + 1
        return {
            **_modes("relu abs negate", a),
            **_modes("add sub mul floor_div mod min max lt leq eq", a, b),
            **_modes("rmulh", a * constant([241127 << 9]), b * constant([458141 << 9])),
            **_modes("shl shr", a, F.abs(b)),
            **_modes("and or xor", p, q),
            **_modes("not", p),
            "bool less": p,
            "bool at most": a <= b,
            "bool unequal": a != b,
            "isnan": F.isnan(x),
            "where": F.where(p, a, b),
            **{
                f"to {t}": (F.abs(a) * 1.7).astype(t) for t in ("uint8", "int16", "float16", "bool")
            },
        }

    b = np.array([-3, 2, 1, -1, 4, 5], np.int32)
    x = np.array([0, np.nan, np.inf, -np.inf, 1], np.float32)
    return Case(function, [{"a": integers(-8, 8, 5, 6), "b": b, "x": x}])


def convolutions():
    dense, grouped, channelwise = (
        weights(6, 4, 3, 2),
        weights(2, 3, 2, 3, 3),
        weights(4, 2, 1, 3, 3),
    )
    bias, back, back_grouped = weights(1, 6, 1, 1), weights(4, 3, 3, 4), weights(2, 2, 3, 3, 3)

    def function(x):
        last = x.transpose(0, 2, 3, 1)
        return {
            "dense": F.conv2d(x, dense, bias, (2, 1), (1, 2), (1, 2)),
            "grouped": F.conv2d(x, grouped, groups=2),
            "channelwise": F.conv2d(x, channelwise, padding=1, groups=4),
            "nhwc": op("Convolution", last, dense.transpose(0, 2, 3, 1), format="NHWC"),
            **{
                f"bias and {name}": op("ConvBias", x, dense, bias, nonlineMode=name, pad_w=1)
                for name in ("identity", "relu", "sigmoid", "h_swish")
            },
            "transposed": F.conv_transpose2d(x, back, stride=(2, 3), padding=(1, 0)),
            "transposed groups": F.conv_transpose2d(x, back_grouped, dilation=2, groups=2),
            "transposed to a shape": F.conv_transpose2d(
                x, back, None, (2, 2), (0, 1), (1, 1), (1, 1)
            ),
            "max pool": F.max_pool2d(x, (3, 2), (2, 1), 1),
            "average pool": F.avg_pool2d(x, 3, 2, 1, "average"),
            "average inside": F.avg_pool2d(x, 3, 2, 1),
            "nhwc pool": op("Pooling", last, format="NHWC"),
            "adaptive average": F.adaptive_avg_pool2d(x, (3, 2)),
            "adaptive max": F.adaptive_max_pool2d(x, 2),
            "global max": F.adaptive_max_pool2d(x, 1),
        }

    return Case(function, [{"x": normal(1, 4, 7, 5)}, {"x": normal(2, 4, 4, 6)}])


def rows():
    scale, bias, mean = (weights(1, 4, 1, 1) for _ in range(3))
    variance = mge.Tensor(uniform(0.5, 2, 1, 4, 1, 1))
    matrix, row_scale, row_bias = weights(5, 5), weights(3, 5), weights(3, 5)

    def function(x):
        flat, stack = x.reshape(-1, 5), x.reshape(-1, 3, 5)
        reductions = ("sum", "sum_sqr", "product", "min", "max", "mean")
        return {
            "batch norm": F.batch_norm(x, mean, variance, scale, bias, eps=0.1),
            "layer norm": F.layer_norm(x, (3, 5), True, row_scale, row_bias),
            "bare layer norm": F.layer_norm(x, (5,), False, eps=0.1),
            "local response norm": F.local_response_norm(x, 3, 1.5, 0.2, 0.6),
            "softmax": F.softmax(x, 1),
            "last softmax": F.softmax(x, -1),
            **{mode: op("Reduce", x, mode=mode, axis=2) for mode in reductions},
            "total": x.sum(),
            "spatial mean": x.mean((2, 3)),
            "cumsum": F.cumsum(x, 1),
            "sums after": op("Cumsum", x, axis=3, exclusive=True, reverse=True),
            "argmax": F.argmax(F.round(x), 1),
            "argmin": F.argmin(F.round(x), 3, keepdims=True),
            **dict(zip(("sorted", "order"), F.sort(flat), strict=True)),
            "order descending": F.argsort(flat, descending=True),
            **dict(zip(("largest", "largest at"), F.topk(flat, 3, True), strict=True)),
            "smallest": F.topk(flat, 2)[0],
            "second largest": F.topk(flat, 2, True, kth_only=True)[0],
            "matmul": F.matmul(flat, matrix),
            "matmul a": F.matmul(flat, flat, transpose_a=True),
            "matmul b": F.matmul(flat, matrix, transpose_b=True),
            "batched": F.matmul(stack, stack, transpose_b=True),
            "dot": F.dot(flat[0], flat[1]),
        }

    return Case(function, [{"x": normal(2, 4, 3, 5)}, {"x": normal(1, 4, 3, 5)}])


def _assigned(x, where, value):
    y = F.copy(x)
    y[where] = value
    return y


def shapes():
    table = weights(6, 3)

    def function(x, index):
        n, c, w = (x.shape[axis] for axis in range(3))
        picks = F.broadcast_to(index[:1] % 3, (n, w))
        pads = ((0, 0), (1, 2), (2, 0))
        return {
            "shape": op("GetVarShape", x),
            "reshape": x.reshape(n, -1, 2),
            "computed reshape": x.reshape(n * c // 2, 2 * w),
            "broadcast": F.broadcast_to(x[:, :1], (2, n, 3, w)),
            "transpose": x.transpose(2, 0, 1),
            "shuffle and insert": op("Dimshuffle", x[:, :1], pattern=[2, -1, 0]),
            "expand": F.expand_dims(x, (0, 3)),
            "squeeze": F.squeeze(x[:, 1:2], 1),
            "slices": x[1:, ::2, -3:-1],
            "reversed": x[:, ::-1, 3:0:-2],
            "half": x[..., : w // 2],
            "indexed": x[-1, :, 2],
            "element": x[0, 1, 2],
            "slice by data": x[:, index[0] % 3 :],
            "set slice": _assigned(x, np.s_[:, 1::2], x[:, :1]),
            "set index": _assigned(x, np.s_[0, :, -1], 7),
            "set by vector": _assigned(x, np.s_[:, :, constant([3, 0])], x[:, :, :2]),
            "vector": x[:, index % 4],
            "neighbouring vectors": x[:, index % 4, -(index % 3)],
            "parted vectors": x[index % 2, 1:, index % 4],
            "embedding": F.embedding(index.reshape(1, -1), table),
            "one hot": F.indexing_one_hot(x, picks, 1),
            "make one hot": F.one_hot(index, 6),
            "concat": F.concat([x, x[:, :2] * 2], 1),
            **{f"part {i}": part for i, part in enumerate(F.split(x, [1, 3], 2))},
            "pad": F.nn.pad(x, pads, constant_value=1.5),
            **{mode: F.nn.pad(x, pads, mode) for mode in ("reflect", "replicate")},
            "linspace": F.linspace(-1, 2, 4) * x[0, 0, 0],
            "arange": F.arange(0, w, dtype="float32") + x,
            "identity": op("Identity", x) + 1,
            **dict(zip(("taken", "taken at"), F.cond_take(x > 0, x), strict=True)),
        }

    runs = [
        {"x": normal(n, 4, w), "index": integers(0, 6, k)} for n, w, k in [(2, 5, 3), (3, 6, 4)]
    ]
    return Case(function, runs)


def images():
    matrices = mge.Tensor(np.eye(3, dtype=np.float32) + normal(2, 3, 3) * [[0.3], [0.3], [0.01]])
    matrices = matrices.astype("float32")
    matrices[:, :2, 2] = -3.3
    borders = ("replicate", "reflect", "reflect_101", "wrap", "constant")

    def function(x):
        def resize(**options):
            return F.vision.interpolate(x, **options)

        def warp(image=x, **options):
            return F.vision.warp_perspective(image, matrices, (7, 8), **options)

        return {
            **{f"{mode} up": resize(size=(7, 9), mode=mode) for mode in ("nearest", "bilinear")},
            **{f"{mode} down": resize(size=(3, 2), mode=mode) for mode in ("nearest", "bilinear")},
            "bicubic": resize(size=(7, 4), mode="bicubic"),
            "doubled": resize(scale_factor=2, mode="nearest"),
            "by a fraction": resize(scale_factor=1.5),
            "aligned corners": resize(size=(6, 7), align_corners=True),
            "nhwc": op("Resize", x.transpose(0, 2, 3, 1), constant([6, 4]), format="NHWC"),
            **{f"warp {mode}": warp(border_mode=mode, border_val=0.5) for mode in borders},
            "warp chosen images": warp(mat_idx=constant([1, 1])),
            "warp nhwc": warp(F.concat([x, -x], 1).transpose(0, 2, 3, 1), format="NHWC"),
        }

    return Case(function, [{"x": normal(2, 2, 4, 5)}, {"x": normal(2, 2, 6, 3)}])


def erfc_tails():
    def function(x, tiny):
        # The logarithm makes each element's relative error count.
        return {"log erfc": F.log(op("Elemwise", x, mode="erfc")), **_modes("erfcinv", tiny)}

    x, tiny = np.linspace(3, 9, 25, dtype=np.float32), np.logspace(-36, -5, 32, dtype=np.float32)
    return Case(function, [{"x": x, "tiny": tiny}])


def warps():
    borders = ("replicate", "reflect", "reflect_101", "wrap", "constant")
    # MegEngine's CPU kernel rounds these positions to 1/32 of a pixel.
    matrices = mge.Tensor(np.round((np.eye(2, 3) + normal(2, 2, 3) * 0.4) * 16) / 16, "float32")

    def function(x, points):
        def affine(mode):
            image = x.transpose(0, 2, 3, 1)
            return F.vision.warp_affine(image, matrices, (7, 8), mode, border_val=0.5)

        return {
            **{f"affine {mode}": affine(mode) for mode in borders},
            **{f"remap {mode}": F.vision.remap(x, points, mode, 0.5) for mode in borders},
            "remap nearest": F.vision.remap(x, points, interp_mode="nearest"),
        }

    runs = [{"x": normal(2, 3, n, 5), "points": uniform(-3, 8, 2, n, 3, 2)} for n in (4, 6)]
    return Case(function, runs)


def detection():
    filters, grouped = weights(6, 4, 2, 3), weights(2, 4, 2, 2, 3)

    def function(x, boxes, scores, fields):
        rois = F.concat([(scores > 0).astype("float32").reshape(-1, 1), boxes], 1)

        def deformed(w, groups):
            offsets, mask = fields[:, :24] * 2, F.sigmoid(fields[:, 24:])
            return F.deformable_conv2d(x, w, offsets, mask, None, 2, (0, 1), 1, groups)

        return {
            "aligned": F.vision.roi_align(x, rois, (2, 3), spatial_scale=0.5),
            "unaligned": F.vision.roi_align(x, rois, 2, "average", 0.5, (1, 3), aligned=False),
            "largest sample": F.vision.roi_align(x, rois, (3, 2), "max", 0.5),
            "largest pixel": F.vision.roi_pooling(x, rois, (2, 3), scale=0.5),
            "kept": F.vision.nms(boxes, scores, 0.2, 30),
            "best": F.vision.nms(boxes, scores, 0.5, 3),
            "deformed": deformed(filters, 1),
            "deformed groups": deformed(grouped, 2),
        }

    def run(count):
        corners = uniform(-4, 12, count, 2)  # Some boxes leave the image.
        boxes = np.hstack([corners, corners + uniform(0.5, 10, count, 2)])
        x, fields = normal(2, 4, 6, 8), normal(2, 36, 3, 4)
        return {"x": x, "boxes": boxes, "scores": normal(count), "fields": fields}

    return Case(function, [run(12), run(19)])


def volumes():
    plain, grouped = weights(3, 4, 2, 3, 1), weights(2, 3, 2, 2, 2, 3)

    def function(x):
        return {
            "plain": F.conv3d(x, plain, None, (1, 2, 3), (2, 1, 0)),
            "grouped": F.conv3d(x, grouped, None, 1, 1, (1, 3, 2), 2),
        }

    return Case(function, [{"x": normal(2, 4, 3, 4, 5)}, {"x": normal(1, 4, 4, 5, 6)}])


def recurrent():
    layers = {
        "tanh": M.RNN(3, 4),
        "relu": M.RNN(3, 4, 2, bias=False, nonlinearity="relu", bidirectional=True),
        "lstm": M.LSTM(3, 4, batch_first=True),
        "stacked": M.LSTM(3, 4, 2, bidirectional=True),
    }
    rnn_cell, lstm_cell = M.RNNCell(3, 4, nonlinearity="relu"), M.LSTMCell(3, 4)

    def function(x, states):
        outputs = {"rnn cell": rnn_cell(x[0], states[0])}
        outputs["cell h"], outputs["cell c"] = lstm_cell(x[0], (states[0], states[1]))
        initial = {"relu": states, "stacked": (states, -states)}
        for name, layer in layers.items():
            layer.eval()
            outputs[name], last = layer(x, initial.get(name))
            outputs[f"{name} last"] = F.concat(list(last)) if isinstance(last, tuple) else last
        return outputs

    runs = [{"x": normal(t, n, 3), "states": normal(4, n, 4)} for t, n in [(5, 2), (7, 3)]]
    return Case(function, runs)


CASES = {
    f.__name__: f
    for f in (
        *(erfc_tails, elementwise, newer_operators, logic, convolutions, rows, shapes, images),
        *(warps, detection, volumes, recurrent),
    )
}
