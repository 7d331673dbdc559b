"""The full-size models through the `tiercel` program."""

import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

from test.zoo.catalog import HUB_NAMES, Variant
from test.zoo.engines import command_line
from test.zoo.inputs import make_inputs

# Each model's published preprocessing.
PREPROCESSING = {
    "resnet50": "--resize 235 --crop 224 --filter bicubic "
    "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225",
    "vit": "--resize 224x224 --mean 0.5 --std 0.5",
}
# Photographs that ship with scikit-image, and the ImageNet names that fit them.
SUBJECTS = {"chelsea.png": ("cat", "tabby"), "coffee.png": ("espresso", "cup")}


@pytest.mark.parametrize("model", PREPROCESSING)
def test_names_the_subject_of_a_photograph(runs, cli, weights, model, record_property):
    if weights != "real":
        pytest.skip("needs --weights real")
    from huggingface_hub import hf_hub_download
    from skimage.data import data_dir

    process = cli(
        "run",
        runs.file(Variant(model)).result(),
        *(os.path.join(data_dir, name) for name in SUBJECTS),
        *PREPROCESSING[model].split(),
        *("--labels", hf_hub_download(HUB_NAMES["vit"], "config.json")),
        *("--device", runs.device, "--json"),
    )
    for (name, words), run in zip(
        SUBJECTS.items(), json.loads(process.stdout)["runs"], strict=True
    ):
        label = run["outputs"][0]["top"][0][0]["label"]
        assert any(word in label for word in words), f"{name}: {label}"
        record_property(name, label)


def test_every_step_has_a_tuned_kernel_on_the_device(runs, variant, record_property):
    for batch, steps in runs.plans(variant).result().items():
        assert steps
        assert [
            step
            for step in steps
            if step["kernel"].startswith("reference") or not step["device"].startswith(runs.device)
        ] == []
        record_property(f"steps at batch {batch}:", len(steps))


def test_a_bias_of_the_wrong_length_is_refused_by_node(runs, cli, weights, tmp_path):
    """Repeats what onnxscript 0.5.6 does to ResNet: a narrow Conv gets a wider one's bias."""
    model = onnx.load(runs.file(Variant("resnet50", weights, "dynamo")).result())
    lengths = {tensor.name: tensor.dims[0] for tensor in model.graph.initializer if tensor.dims}
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    narrow, wide = convolutions[1], convolutions[3]
    expected, found = lengths[narrow.input[2]], lengths[wide.input[2]]
    assert expected < found
    narrow.input[2] = wide.input[2]
    onnx.save(model, tmp_path / "invalid.onnx")

    message = cli("convert", tmp_path / "invalid.onnx", exit_code=1).stderr
    assert narrow.name in message
    reason = message.partition(narrow.name)[2]
    assert str(expected) in reason
    assert str(found) in reason
    assert os.listdir(tmp_path) == ["invalid.onnx"]


def peak_resident_bytes(command):
    # A child's peak starts from its parent's, so the parent is a new, small process.
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return 1024 * int(subprocess.check_output([sys.executable, "-c", launcher, *command]))


def test_bert_peaks_below_1_3_times_its_weights(runs, cli, weights, tmp_path, record_property):
    if weights == "tiny" or runs.device != "cpu":
        pytest.skip("needs a full-size model on the CPU")
    variant = Variant("bert", weights)
    source = runs.file(variant).result()
    tier, inputs = tmp_path / "bert.tier", tmp_path / "inputs.npz"
    cli("convert", source, tier)
    np.savez(inputs, **make_inputs(variant, batch=1, length=128))
    peak = peak_resident_bytes([command_line(), "run", tier, inputs, inputs])
    # Either file is its weights and under a megabyte more.
    ratio = peak / min(source.stat().st_size, tier.stat().st_size)
    tier.unlink()
    assert ratio < 1.3
    record_property("peak resident memory / weights", f"{ratio:.2f}")
