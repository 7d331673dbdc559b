"""`tiercel check`."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

FINDING = 3


def test_five_different_blockers_in_a_chain_are_all_reported(cli, network):
    add = network.add
    x = add("Relu", "sound", network.input("x", [1, 3, 8, 8]))
    wrong_bias = add("Conv", "bias", x, network.normal(4, 3, 1, 1), network.normal(5))
    x = add("Warp", "unknown", x, domain="com.example")
    x = add("Relu", "attribute", add("Neg", "between", x), sharpness=2)
    x = add("Pad", "mode", x, np.zeros(8, np.int64), mode="mirror")
    network.input("z", [2], onnx.TensorProto.COMPLEX64)
    network.save("m.onnx", add("Abs", "end", x), wrong_bias)

    report = cli.json("check", "m.onnx", exit_code=FINDING)
    found = {blocker["node"]: blocker for blocker in report["blockers"]}
    assert (list(found), report["doubts"]) == (["z", "bias", "unknown", "attribute", "mode"], [])
    assert (found["unknown"]["op"], found["unknown"]["version"]) == ("com.example.Warp", 3)
    assert (found["bias"]["op"], found["bias"]["version"]) == ("Conv", 20)
    assert found["bias"]["inputs"][::2] == [
        "'sound', float32 [1, 3, 8, 8]",
        "'bias.2', float32 [5]",
    ]
    text = cli("check", "m.onnx", exit_code=FINDING)
    for words in ("5 blockers", "COMPLEX64", "float32 [5]", "Warp", "'sharpness'", "'mirror'"):
        assert words in text


@pytest.mark.parametrize("declared", [False, True])
def test_a_failure_on_a_guessed_shape_is_only_a_doubt(cli, network, declared):
    x = network.add("Warp", "warp", network.input("x", [1, 3]), domain="com.example")
    model = onnx.load(
        network.save("m.onnx", network.add("MatMul", "next", x, network.normal(7, 2)))
    )
    if declared:
        model.graph.value_info.append(helper.make_tensor_value_info(x, 1, [1, 7]))
    onnx.save(model, "m.onnx")
    report = cli.json("check", "m.onnx", exit_code=FINDING)
    assert [blocker["node"] for blocker in report["blockers"]] == ["warp"]
    assert [doubt["node"] for doubt in report["doubts"]] == ([] if declared else ["next"])
    assert "only your own program" in cli(
        "check", "m.onnx", "--custom-operator", "com.example.Warp"
    )


def test_an_unsupported_weight_hides_no_other_blocker(cli, network):
    x = network.add("Add", "add", network.input("x", [2]), np.zeros(2, np.complex64))
    value = onnx.numpy_helper.from_array(np.zeros([1] * 12, np.float32))
    deep = network.add("Constant", "deep", value=value)
    network.save("m.onnx", network.add("Last", "last", x, deep))
    blockers = cli.json("check", "m.onnx", exit_code=FINDING)["blockers"]
    assert [blocker["node"] for blocker in blockers] == ["deep", "add.1", "last"]
    assert "COMPLEX64" in blockers[1]["reason"]
    assert "'deep' (Constant): attribute 'value': rank 12" in cli("convert", "m.onnx", exit_code=1)


def test_blockers_inside_and_after_branches(cli, network):
    def branch(op, *inputs):
        result = helper.make_empty_tensor_value_info(op)
        return helper.make_graph([helper.make_node(op, ["x"], [op])], op, inputs, [result])

    network.input("x", [2])
    flag = network.input("flag", [], onnx.TensorProto.BOOL)
    network.add("If", "choice", flag, then_branch=branch("Up"), else_branch=branch("Down"))
    extra = helper.make_empty_tensor_value_info("extra")
    network.add("If", "arity", flag, then_branch=branch("Neg", extra), else_branch=branch("Abs"))
    network.save("m.onnx", network.add("Last", "last", "x"))
    blockers = cli.json("check", "m.onnx", exit_code=FINDING)["blockers"]
    assert [blocker["node"] for blocker in blockers] == ["Up", "Down", "arity", "last"]


def test_a_sound_model_passes_and_a_reference_kernel_is_a_warning(cli, encoder):
    report = cli.json("check", encoder(layers=1), "--strict")
    assert (report["blockers"], report["warnings"], report["unplanned"]) == ([], [], None)
    assert report["planned_for"][0]["shape"] == [1, 16, 32]
    slow = ["check", "encoder.onnx", "--disable-kernel", "*"]
    assert "'layer0/feed/norm' (Norm, float32 1x16x32) runs on a slow reference" in cli(*slow)
    cli(*slow, "--strict", exit_code=FINDING)


def test_a_step_off_the_device_is_a_warning(faulty, encoder):
    warnings = faulty.json("check", encoder(layers=1), "--device", "cuda")["warnings"]
    assert ("Attention", "cpu") in [(step["op"], step["device"]) for step in warnings]
    assert "on cpu and not cuda:0" in faulty("check", "encoder.onnx", "--device", "cuda")


def test_a_flipped_bit_in_the_weights_is_found(cli, encoder):
    cli("convert", encoder(layers=1), "m.tier")
    assert cli.json("check", "m.tier")["weights_verified"]
    file = bytearray(Path("m.tier").read_bytes())
    file[-1000] ^= 1
    Path("m.tier").write_bytes(file)
    assert "m.tier: the file is damaged" in cli("inspect", "m.tier", exit_code=1)
    assert "for its weights" in cli("check", "m.tier", exit_code=FINDING)


def test_a_bad_file_is_a_finding_and_a_missing_one_a_failure(cli):
    Path("page.onnx").write_text("<html>Not found</html>")
    assert "page.onnx" in cli("check", "page.onnx", exit_code=FINDING)
    assert "gone.onnx" in cli("check", "gone.onnx", exit_code=1)


def test_a_model_of_strings_is_checked_without_a_plan(cli, network):
    network.save("m.onnx", network.add("Identity", "y", network.input("x", [1], 8)))
    assert "string" in cli.json("check", "m.onnx")["unplanned"]
