"""`tiercel diff`, and the repair of fp16. The GPU of `faulty` is simulated."""

import numpy as np
import pytest

from test.zoo.engines import relative_error

FINDING = 3
FP16 = ["--device", "cuda", "--precision", "fp16"]


def step_from(cli, model, node):
    steps = cli.json("inspect", model)["steps"]
    return next((i, step) for i, step in enumerate(steps) if node in step["sources"])


def test_a_sound_model_agrees(cli, encoder):
    cli("convert", encoder(), "m.tier")
    for model, against in [("encoder.onnx", "unoptimized graph"), ("m.tier", "same graph")]:
        report = cli.json("diff", model)
        assert against in report["against"]
        assert 0 < report["outputs"][0]["error"] < 1e-5
        assert report["departure"] is None
    cli("diff", "m.tier", "--tolerance", 1e-10, exit_code=FINDING)


def test_a_faulty_rewrite_is_named(cli, faulty, encoder, monkeypatch):
    node = "layer7/feed/norm"
    monkeypatch.setenv("FAULTY_NORM", node)
    departure = faulty.json("diff", encoder(), exit_code=FINDING)["departure"]
    assert (departure["cause"], departure["culprit"]) == ("rewrite", "recognize_norm")
    assert departure["step"]["index"] == step_from(cli, "encoder.onnx", node)[0]
    assert departure["rewritten_nodes"] == [node]
    assert departure["error_without"] < 1e-5
    assert "--disable-rewrite recognize_norm" in faulty("diff", "encoder.onnx", exit_code=FINDING)
    faulty("diff", "encoder.onnx", "--disable-rewrite", "recognize_norm")


@pytest.mark.parametrize("node", ["layer5/softmax", "layer9/relu", "layer0/feed/norm"])
@pytest.mark.parametrize("model", ["encoder.onnx", "m.tier"])
def test_a_faulty_kernel_is_named(cli, faulty, encoder, monkeypatch, node, model):
    cli("convert", encoder(), "m.tier")
    index, step = step_from(cli, model, node)
    monkeypatch.setenv("FAULTY_KERNEL", step["kernel"])
    monkeypatch.setenv("FAULTY_FROM", str(step["first_node"]))
    departure = faulty.json("diff", model, exit_code=FINDING)["departure"]
    assert (departure["cause"], departure["culprit"]) == ("kernel", step["kernel"])
    assert (departure["step"]["index"], departure["step"]["sources"]) == (index, step["sources"])
    assert departure["error_without"] < 1e-5
    faulty("diff", model, "--disable-kernel", step["kernel"])


def test_an_unknown_name_is_answered_with_the_known_ones(cli, encoder):
    assert "fuse_maps" in cli("diff", encoder(1), "--disable-rewrite", "nope", exit_code=1)
    kernel = step_from(cli, "encoder.onnx", "layer0/softmax")[1]["kernel"]
    assert kernel in cli("diff", "encoder.onnx", "--disable-kernel", "nope", exit_code=1)
    assert "'nope'" in cli("convert", "encoder.onnx", "--keep-fp32", "nope", exit_code=1)


@pytest.mark.parametrize("other", [["--against-device", "cpu"], ["--against-precision", "fp32"]])
def test_another_device_or_precision(faulty, encoder, other):
    report = faulty.json("diff", encoder(layers=2), *FP16, *other)
    assert 1e-5 < report["outputs"][0]["error"] < 5e-3


def test_a_step_that_magnifies_rounding_is_not_blamed_on_its_kernel(faulty, network):
    x = network.add("MatMul", "shifted", network.input("x", [4, 8]), 100 + network.normal(8, 8) / 9)
    network.save("m.onnx", network.add("Softmax", "softmax", x))
    departure = faulty.json("diff", "m.onnx", *FP16, exit_code=FINDING)["departure"]
    assert (departure["cause"], departure["step"]["name"]) == ("rounding", "softmax")
    faulty("diff", "m.onnx", *FP16, "--keep-fp32", "shifted")


@pytest.fixture(params=["simulated", "real"])
def gpu(request, cli, arithmetic):
    if request.param == "simulated":
        return request.getfixturevalue("faulty")
    if not cli.has_gpu(arithmetic):
        pytest.skip("needs a GPU")
    return cli


def test_repair_makes_an_overflowing_model_finite_and_accurate(gpu, encoder):
    model = encoder(loud_layer=4)
    for seed, name in enumerate(["a.npy", "b.npy", "unseen.npy"]):
        np.save(name, np.random.default_rng(seed).standard_normal((1, 16, 32), np.float32))
    broken = gpu.json("diff", model, "unseen.npy", *FP16, exit_code=FINDING)
    assert broken["outputs"][0]["error"] == "inf"
    assert broken["departure"]["cause"] == "overflow"
    assert "layer4/down/product" in broken["departure"]["step"]["sources"]

    arguments = ["--precision", "fp16", "--repair", "a.npy", "b.npy"]
    repair = gpu.json("convert", model, "m.tier", *arguments)["repair"]
    kept = [overflow["node"] for overflow in repair["overflows"]]
    assert (repair["samples"], kept) == (2, ["layer4/down/product", "layer4/feed/norm"])
    plan = gpu.json("inspect", "m.tier", "--device", "cuda")
    steps = [step for step in plan["steps"] if not step["auxiliary"]]
    assert plan["precision"] == "fp16"
    assert 0 < sum(step["type"] == "float32" for step in steps) < len(steps) / 10

    repaired = gpu.output("m.tier", "unseen.npy", "--device", "cuda")
    expected = gpu.output(model, "unseen.npy")
    assert relative_error(repaired, expected) < 1e-2


def test_repair_leaves_a_masked_softmax_alone(cli, network):
    hidden = np.float32([0, 0, 0, np.finfo(np.float32).min])
    x = network.add("Add", "masked", network.input("x", [1, 4]), hidden)
    network.save("m.onnx", network.add("Softmax", "softmax", x))
    np.save("x.npy", np.ones((1, 4), np.float32))
    report = cli.json("convert", "m.onnx", "--precision", "fp16", "--repair", "x.npy")
    assert (report["repair"]["overflows"], report["repair"]["fp32_steps"]) == ([], 1)
    assert "--precision fp16" in cli("convert", "m.onnx", "--repair", "x.npy", exit_code=2)
