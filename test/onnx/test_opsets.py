"""An opset newer than the newest known."""

import os
import subprocess

import numpy as np
import onnx
import onnx.parser
import pytest

import tiercel

NEWER = onnx.defs.onnx_opset_version() + 1
X = np.float32([[1, -2]])
NEGATING = "m (float[1, 2] x) => (float[1, 2] y) { y = Neg(x) }"


def parse(opsets, text):
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> {text}")


def test_the_newest_known_opsets_are_those_of_the_pinned_onnx(models):
    models.expect(parse(f'"": {NEWER - 1}', NEGATING), {"x": X}, [-X])
    scaling = NEGATING.replace("Neg", "ai.onnx.ml.Scaler<scale = [-1.0]>")
    newest = onnx.defs.onnx_ml_opset_version()
    models.expect(parse(f'"ai.onnx.ml": {newest}', scaling), {"x": X}, [-X])


@pytest.mark.parametrize(
    ("domain", "opset", "op"),
    [
        ("ai.onnx", NEWER, "Neg"),
        ("ai.onnx.ml", 6, "ai.onnx.ml.Binarizer"),
        ("com.microsoft", 2, "com.microsoft.Gelu"),
    ],
)
def test_a_newer_opset_is_refused_by_name(models, domain, opset, op):
    model = parse(f'"{domain}": {opset}', NEGATING.replace("Neg", op))
    with pytest.raises(tiercel.UnsupportedError, match=f"of '{domain}', found opset {opset}"):
        models.load(model)
    found = models.load(model, allow_newer_opsets=True).run({"x": X})["y"]
    model.opset_import[0].version -= 1
    np.testing.assert_array_equal(found, models.run(model, {"x": X})[0])


def test_in_a_branch_or_a_function(models):
    branch = "b () => (float[1, 2] z) { z = com.microsoft.Gelu(x) }"
    branching = f"""m (float[1, 2] x, bool c) => (float[1, 2] y) {{
        y = If<then_branch = {branch}, else_branch = {branch}>(c) }}"""
    calling = NEGATING.replace("Neg", "local.F")
    calling += f'<domain: "local", opset_import: ["": {NEWER}]> F (a) => (b) {{ b = Neg(a) }}'
    for text in (branching, calling):
        with pytest.raises(tiercel.UnsupportedError, match="found opset"):
            models.load(parse('"": 21, "com.microsoft": 2, "local": 1', text))


def test_one_that_gives_no_operator_its_meaning_is_accepted(models):
    models.expect(parse('"": 21, "ai.onnx.ml": 99', NEGATING), {"x": X}, [-X])
    custom = parse('"com.microsoft": 2', NEGATING.replace("Neg", "com.microsoft.Gelu"))
    model = models.load(custom, operators={"com.microsoft.Gelu": np.negative})
    np.testing.assert_array_equal(model.run({"x": X})["y"], -X)


@pytest.fixture
def source(models, tmp_path):
    model, _ = models.node("MatMul", [models.floats(1, 64), models.floats(64, 64)], opset=NEWER)
    onnx.save(model, tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


@pytest.mark.parametrize(
    "call",
    [
        lambda source, target, **options: tiercel.load(source, **options),
        tiercel.convert,
        lambda source, target, **options: tiercel.quantize(
            source, target, method="int4", samples=[{"x0": np.ones((1, 64), "f")}], **options
        ),
    ],
)
def test_the_option_in_python(source, call):
    with pytest.raises(tiercel.UnsupportedError, match=r"m\.onnx.*allow_newer_opsets"):
        call(source, source.with_suffix(".tier"))
    call(source, source.with_suffix(".tier"), allow_newer_opsets=True)


@pytest.mark.parametrize("words", ["convert", "quantize --method int4", "inspect", "check", "diff"])
def test_the_option_on_the_command_line(source, words):
    command = [os.environ["TIERCEL_CLI"], *words.split(), source]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode != 0 and f"found opset {NEWER}" in refused.stdout + refused.stderr
    subprocess.run([*command, "--allow-newer-opsets"], capture_output=True, check=True)
