"""A small file that stands for a huge model is refused by name, in little memory and time."""

import numpy as np
import onnx.parser
import pytest
from onnx import TensorProto, helper, numpy_helper

import tiercel

# The time only ends a runaway. A refusal takes a small part of it.
CAPS = {"RLIMIT_AS": 1 << 30, "RLIMIT_CPU": 20}
FUNCTION = '\n<domain: "local", opset_import: ["": 21, "local": 1]>\n'


def parse(text):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21, "local": 1]>' + text)


def adding_w():
    return parse("g (float[1] x) => (float[] y) { y = Add(x, w) }")


def huge_weights():
    model = adding_w()
    model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[1 << 20, 1 << 20])
    return model


def huge_sparse_weights(count=1, size=1 << 31):
    model = adding_w()
    for i in range(count):
        values = numpy_helper.from_array(np.float32([1]), "w" * (i + 1))
        sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([0])), [size])
        model.graph.sparse_initializer.append(sparse)
    return model


def many_sparse_weights():
    return huge_sparse_weights(count=100, size=1 << 23)


def classic_models(op, count=1, **attributes):
    model = parse("g (float[1, 1] x) => (float[] y0) {}")
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    for i in range(count):
        model.graph.node.append(
            helper.make_node(op, ["x"], [f"y{i}"], domain="ai.onnx.ml", **attributes)
        )
    return model


def leaf_of_many_targets(count=1, targets=(1 << 31) - 1):
    nodes = ["treeids", "nodeids", "featureids", "truenodeids", "falsenodeids"]
    zeros = [f"nodes_{name}" for name in nodes] + ["target_treeids", "target_nodeids", "target_ids"]
    leaf = dict.fromkeys(zeros, (0,)) | {"nodes_modes": ["LEAF"], "target_weights": [1.0]}
    return classic_models("TreeEnsembleRegressor", count, n_targets=targets, **leaf)


def many_leaves_of_many_targets():
    return leaf_of_many_targets(count=100, targets=1 << 22)


def machine_of_many_classes(classes=30_000):
    vectors = [1] + [0] * (classes - 1)
    return classic_models(
        "SVMClassifier", vectors_per_class=vectors, coefficients=[1.0] * (classes - 1)
    )


def high_rank():
    return parse("g (float[1,1,1,1,1,1,1,1,1,1,1] x) => (float[] y) { y = Neg(x) }")


def calling(bodies):
    functions = (f"{FUNCTION}F{i} (a) => (b) {{ {body} }}" for i, body in enumerate(bodies))
    return parse("g (float[1] x) => (float[] y) { y = local.F0(x) }" + "".join(functions))


def mutual_recursion():
    return calling(["b = local.F1(a)", "b = local.F0(a)"])


def long_chain_of_calls():
    return calling([*(f"b = local.F{i + 1}(a)" for i in range(5000)), "b = Neg(a)"])


def doubling_calls():
    twice = (f"t = local.F{i + 1}(a) \n b = local.F{i + 1}(t)" for i in range(50))
    return calling([*twice, "b = Identity(a)"])


def nested_branches():
    model = parse("g (bool x) => (bool y) { y = Identity(x) }")
    node = model.graph.node[0]
    for _ in range(60):
        node.op_type = "If"
        branch = node.attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
        node = branch.node.add(input=["x"], output=["y"])
    return model


def loops_that_each_rebuild_the_next():
    """Each body grows a value of a fixed size, so it is lowered again with a free one."""
    loop = """n = Constant<value_int = 2>()
        start = Constant<value_floats = [1.0]>()
        b = Loop(n, "", start) <body = body (int64 i, bool go, float[] v) => (bool on, float[] w) {
            on = Identity(go)
            inner = local.F%d(start)
            w = Concat<axis = 0>(v, inner)
        }>"""
    return calling([*(loop % (i + 1) for i in range(28)), "b = Identity(a)"])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (huge_weights, "expected 1099511627776 values"),
        (huge_sparse_weights, "over the limit for a sparse tensor"),
        (many_sparse_weights, "over the limit for a sparse tensor"),
        (leaf_of_many_targets, "a table of 1 by 2147483647 is over the limit"),
        (many_leaves_of_many_targets, "a table of 1 by 4194304 is over the limit"),
        (machine_of_many_classes, "a table of 1 by 449985000 is over the limit"),
        (high_rank, "rank 11 is over the limit of 10"),
        (mutual_recursion, "calls itself"),
        (long_chain_of_calls, "nest more than 64 deep"),
        (doubling_calls, "functions expand to more than 250000 nodes"),
        (nested_branches, "nested too deep"),
        (loops_that_each_rebuild_the_next, "unfolds into more than"),
    ],
)
def test_is_refused(cli, tmp_path, make, cause):
    (tmp_path / "m.onnx").write_bytes(make().SerializeToString())
    done = cli("convert", tmp_path / "m.onnx", tmp_path / "m.tier", **CAPS)
    assert done.returncode > 0 and cause in done.stderr
    assert not (tmp_path / "m.tier").exists()


def huge_fill():
    return parse("""g () => (float[] y) <int64[2] shape = {1048576, 1048576}> {
        zeros = ConstantOfShape(shape)
        y = Cos(zeros) }""")


def doubling_constant():
    steps = "\n".join(f"c{i + 1} = Concat<axis = 0>(c{i}, c{i})" for i in range(40))
    return parse(f"g () => (float[] c40) <float[1] c0 = {{1}}> {{ {steps} }}")


@pytest.mark.parametrize("make", [huge_fill, doubling_constant])
def test_a_huge_constant_is_left_to_the_run_and_its_memory_limit(cli, tmp_path, make):
    (tmp_path / "m.onnx").write_bytes(make().SerializeToString())
    done = cli("convert", tmp_path / "m.onnx", tmp_path / "m.tier", **CAPS)
    assert done.returncode == 0, done.stderr
    model = tiercel.load(tmp_path / "m.tier", host_memory_limit=1 << 30)
    (tmp_path / "m.tier").unlink()
    with pytest.raises(tiercel.OutOfMemoryError):
        model.run({})
