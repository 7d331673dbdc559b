"""Fixtures whose files we write or wrap. MegEngine loads them and gives the outputs."""

import io
import struct
import tempfile

import megengine as mge
import megengine.functional as F
import megenginelite
import numpy as np
from operators import newer_operators
from recording import dump, fixture, normal, run_file, uniform
from writer import Graph, i32, package, u8, u32, u64

_POLICY = {10: np.array([55], u8), 11: [{}]}


def _run_by_megengine(build, inputs):
    files = {"v1": build(Graph()), "v1_old": build(Graph(old=True))}
    return fixture(files, [(inputs, run_file(files["v1"], inputs))])


def local_convolutions():
    x = normal(2, 4, 6, 5)
    local, shared, grouped = (
        normal(3, 4, 4, 3, 2, 3),
        normal(2, 5, 4, 3, 3, 3),
        normal(2, 3, 1, 2, 1, 1, 3),
    )

    def build(g):
        data, filters = g.input("x", x), g.constant(local)

        def unshared(mode):
            table = {0: u32(mode), 1: u32(1), 3: u32(2)}
            return g.add("LocalV2", data, filters, tag=3, table=table)

        def share(weights, table):
            inputs = data, g.constant(weights)
            return g.add("LocalShareForwardV1", *inputs, tag=47, table=table, slots=_POLICY)

        return g.finish(
            local=unshared(0),
            flipped=unshared(1),
            shared=share(shared, {1: u32(1), 2: u32(1), 7: u32(2), 8: u32(5)}),
            shared_groups=share(grouped, {4: u32(2), 7: u32(3), 9: u32(1)}),
        )

    return _run_by_megengine(build, {"x": x})


def rare_operators():
    x, kernel, bias = normal(2, 4, 3, 2), normal(4, 4, 1, 1), normal(1, 4, 1, 1)
    wide_kernel = normal(2, 4, 2, 2)
    values = [normal(2) for _ in range(7)]

    def build(g):
        data, plain = g.input("x", x), struct.pack("<I", 0)
        two, one = struct.pack("<I", 2), struct.pack("<I", 1)
        held = g.constant(*values[:2], kind="MultipleDeviceTensorHolder", blobs=[two])
        weights = {
            "second_held": held + 1,
            "shared": g.constant(values[2], kind="SharedDeviceTensor"),
            "volatile": g.constant(values[3], kind="VolatileSharedDeviceTensor"),
            "format": g.constant(values[4], kind="SharedDeviceTensorWithFormat", blobs=[plain]),
            "held_format": g.constant(
                values[5], kind="MultipleDeviceTensorWithFormatHolder", blobs=[one, plain]
            ),
        }

        def reduce_to(*shape):
            return g.add("ReduceV2", data, g.constant(np.array(shape, i32)), tag=23)

        def relayout(x, mode):
            return g.add("RelayoutFormatV1", x, tag=45, table={0: u32(mode)})

        flipped = data, g.constant(wide_kernel)
        fused = data, g.constant(kernel), g.constant(bias), data
        return g.finish(
            **{
                k: g.add("Elemwise", data, v, tag=17, table={0: u32(16)})
                for k, v in weights.items()
            },
            marked=g.add("MarkNoBroadcastElemwise", data, tag=1),
            copied=g.add("Copy", data, tag=1),
            reduced=reduce_to(1, 4, 1, 2),
            total=reduce_to(1),
            residual=g.add("ConvBiasForwardV4", *fused, tag=6, table={0: u32(1)}, slots=_POLICY),
            flipped=g.add("ConvolutionV2", *flipped, tag=3, table={0: u32(1)}, slots=_POLICY),
            joint_shape=g.add("GetVarShapeV1", held, data, tag=54),
            to_nchw88=relayout(data, 20),
            from_nchw88=relayout(relayout(data, 20), 21),
            to_nchw4=relayout(data, 24),
            to_chwn4=relayout(relayout(data, 24), 15),
            to_nhwcd4=relayout(data, 3),
            from_nhwcd4=relayout(relayout(data, 3), 6),
        )

    # MegEngine's x86 kernel leaves ConvBias's last operand out, so NumPy gives that result.
    residual = np.maximum(np.einsum("oi,nihw->nohw", kernel[:, :, 0, 0], x) + bias + x, 0)
    return _run_by_megengine(build, {"x": x}) | {"output/0/residual": residual}


def batch_norm_outputs():
    """Before release 1.7 BatchNorm had one output fewer."""
    x, statistics = normal(2, 3, 2, 2), [uniform(0.5, 2, 1, 3, 1, 1) for _ in range(4)]

    def build(g):
        inputs, count = [g.input("x", x), *map(g.constant, statistics)], 3 if g.old else 4
        first = g.add("BatchNormV1", *inputs, tag=11, table={0: u32(2), 1: u32(1)}, outputs=count)
        return g.finish(y=first + count - 1)

    return _run_by_megengine(build, {"x": x})


def many_inputs():
    inputs = {f"x{i:03}": normal(2) for i in range(130)}

    def build(g):
        given = {name: g.input(name, x) for name, x in inputs.items()}
        return g.finish(**{f"{name}_copy": g.add("Copy", x, tag=1) for name, x in given.items()})

    file = build(Graph())
    return fixture({"v1": file}, [(inputs, run_file(file, inputs))])


def rewritten_operators():
    case = newer_operators()
    file = dump(case.function, case.runs[0])
    return fixture({"v2": file}, [(case.runs[0], run_file(file, case.runs[0]))])


def _run_by_lite(file, x):
    with tempfile.NamedTemporaryFile() as stored:
        stored.write(file)
        stored.flush()
        network = megenginelite.LiteNetwork()
        network.load(stored.name)
    network.get_io_tensor("x").set_data_by_copy(x)
    network.forward()
    network.wait()
    return {name: network.get_io_tensor(name).to_numpy() for name in ("y", "best")}


def wrappers():
    weight, x = mge.Parameter(normal(3, 4)), normal(2, 4)

    def function(x):
        y = F.linear(x, weight)
        return {"y": F.tanh(y), "best": y.max(1)}

    def tested(**options):
        return dump(function, {"x": x}, input_data=["#rand(-1,1)"], silent=True, **options)

    # The wheel stops at a second case with answers, so that comes from a second dump.
    first, second = tested(), tested()
    (model_size,) = struct.unpack_from("<I", second, 12)
    two_cases = first[:8] + struct.pack("<I", 2) + first[12:] + second[16 + model_size :]

    files = {
        "tests_v1": tested(dump_format="FBS"),
        "tests_v2": two_cases,
        "tests_io16xc32": tested(enable_io16xc32=True, maxerr=0.01),
        "tests_without_answers": tested(no_assert=True),
        "package_v1": package(dump(function, {"x": x}, dump_format="FBS")),
        "package_v2": package(dump(function, {"x": x})),
        "model_version_1": dump(function, {"x": x}, model_version=1),
        "all_names": dump(function, {"x": x}, keep_var_name=2, keep_opr_name=True),
    }
    return fixture(files, [({"x": x}, _run_by_lite(files["package_v2"], x))])


def refused():
    x, weight = normal(1, 2, 4, 4), mge.Parameter(normal(2, 2, 3, 3))

    def gradient(x):
        with mge.autodiff.GradManager().attach([weight]) as manager:
            manager.backward(F.conv2d(x, weight).sum())
        result, weight.grad = weight.grad, None
        return {"gradient": result}

    plugin, checkpoint = Graph(), io.BytesIO()
    blobs = {9: [{0: b"vendor_npu:model"}, {0: bytes(8)}]}
    unknown = Graph()
    mge.save({"weight": weight}, checkpoint)
    files = {
        "training_v1": dump(gradient, {"x": x}, dump_format="FBS"),
        "training_v2": dump(gradient, {"x": x}),
        "plugin": plugin.finish(
            y=plugin.add("ExternCOprRunner", plugin.input("x", x), slots=blobs)
        ),
        "unknown": unknown.finish(y=unknown.add("Future", slots={0: u64(0xABC)})),
        "unsupported": dump(lambda x: {"y": F.matinv(x)}, {"x": x}, dump_format="FBS"),
        "encrypted": package(bytes(range(64)), "AES_default"),
        "checkpoint": checkpoint.getvalue(),
    }
    return fixture(files, [])


FIXTURES = {
    f.__name__: f
    for f in (
        local_convolutions,
        rare_operators,
        batch_norm_outputs,
        many_inputs,
        rewritten_operators,
        wrappers,
        refused,
    )
}
