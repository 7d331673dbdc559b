import contextlib
import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

import tiercel
from test.zoo.engines import relative_error

DIGITS = Path(__file__).parents[3] / "examples/digits"
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


@pytest.fixture
def pair(cli):
    """A model of two inputs, and a folder with one sound sample for it."""
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        pair (float[batch, 32] a, float[batch, 32] b) => (float[batch, 8] y) {
            sum = Add(a, b)
            [product] y = MatMul(sum, w)
        }""")
    model.graph.initializer.append(numpy_helper.from_array(normal(32, 8), "w"))
    onnx.save(model, "pair.onnx")
    Path("samples").mkdir()
    np.savez("samples/0.npz", a=normal(50, 32), b=normal(50, 32))
    return "pair.onnx"


def test_images_calibrate_a_classifier_that_still_names_them(cli):
    shutil.copy(DIGITS / "digits.onnx", ".")
    text = cli("quantize", "digits.onnx", "--samples", DIGITS / "samples")
    assert "calibrated on 7 samples" in text
    assert "on 3 unseen samples, within 10%" in text
    assert "Because it has few input channels" in text
    images = sorted((DIGITS / "samples").iterdir())
    exact, found = (cli.output(model, *images) for model in ("digits.onnx", "digits.int8.tier"))
    np.testing.assert_array_equal(found.argmax(-1), exact.argmax(-1))
    exact, found = exact[::4], found[::4]
    assert f"{100 * relative_error(found, exact):.2f}%" in text


@pytest.mark.parametrize(("batch", "seen"), [(1, 1), (50, 0)])
def test_a_sample_that_also_calibrates_is_not_called_unseen(cli, pair, batch, seen):
    np.savez("lone.npz", a=normal(batch, 32), b=normal(batch, 32))
    command = ["quantize", pair, "--samples", "lone.npz"]
    text = cli(*command)
    assert ("also calibrated" in text, "unseen" in text) == (seen, not seen)
    assert cli.json(*command)["seen_samples"] == seen


def test_python_reads_images_in_the_same_way(cli):
    model, samples = DIGITS / "digits.onnx", DIGITS / "samples"
    cli("quantize", model, "cli.tier", "--samples", samples, "--mean", 0.25, "--resize", "9x10")
    pictures = tiercel.PictureOptions(mean=0.25, resize=(9, 10))
    tiercel.quantize(model, "python.tier", samples=samples, pictures=pictures)
    tiercel.quantize(model, "plain.tier", samples=samples)
    written = {name: Path(f"{name}.tier").read_bytes() for name in ("cli", "python", "plain")}
    assert written["cli"] == written["python"] != written["plain"]


def test_the_report_in_json(cli, pair):
    Path("other/one").mkdir(parents=True)
    for name in "ab":
        np.save(f"other/one/{name}.npy", normal(5, 32))
    Path("other/one/loop").symlink_to("..")
    Path("other/notes.txt").touch()
    report = cli.json("quantize", pair, "--samples", "samples", "--test-samples", "other")
    exact, found = (
        cli.output(model, "other/one/a.npy", "other/one/b.npy")
        for model in (pair, report["target"])
    )
    error = relative_error(found, exact)
    assert report["outputs"] == [
        {"name": "y", "sample_count": 1, "error": pytest.approx(error, 1e-4)}
    ]
    assert report["skipped_files"] == ["other/notes.txt"]
    assert report["bytes"] == Path("pair.int8.tier").stat().st_size
    assert [(s["name"], s["type"], s["reason"]) for s in report["steps"]] == [
        ("product", "int8", None)
    ]


def test_the_report_names_the_steps_that_the_budget_leaves_in_float(cli, network):
    x = network.linear("calm", network.input("x", ["batch", 32]), 32, 32)
    # One channel is far larger than the others, and the product ignores it.
    x = network.add("Add", "spike", network.add("Tanh", "bent", x), np.float32([1000] + [0] * 31))
    weights = network.normal(32, 8) * np.float32([0] + [1] * 31)[:, None]
    model = network.save("m.onnx", network.add("MatMul", "spiked", x, weights))
    np.save("x.npy", normal(64, 32))
    text = cli("quantize", model, "--samples", "x.npy")
    assert re.search(r"over the budget.*\n.*would cause about:\n +\d+\.\d+%  spiked\n\n", text)
    report = cli.json("quantize", model, "--samples", "x.npy", "--max-error", 0.05)
    assert report["outputs"][0]["error"] <= report["max_error"] == 0.05 < report["first_error"]
    assert [step["type"] for step in report["steps"]] == ["int8", "float32"]


@pytest.mark.parametrize(("method", "target"), [("dynamic-int8", "int8"), ("int4", "int4")])
def test_the_other_methods_need_no_samples(cli, pair, method, target):
    assert "was not measured" in cli("quantize", pair, "--method", method)
    exact, found = (cli.output(model, "samples/0.npz") for model in (pair, f"pair.{target}.tier"))
    assert 0 < relative_error(found, exact) < 0.1


def with_b(b):
    return lambda path: np.savez(path, a=normal(2, 32), b=b)


FAULTS = {
    "a missing file": (lambda path: path.symlink_to("gone.npz"), "cannot open"),
    "a missing input": (lambda path: np.savez(path, a=normal(2, 32)), "'b'"),
    "an empty file": (lambda path: path.touch(), "an empty file"),
    "a cut file": (lambda path: path.write_bytes(Path("samples/0.npz").read_bytes()[:999]), ""),
    "a wrong size": (with_b(normal(2, 31)), "31"),
    "a wrong rank": (with_b(normal(32)), "'b'"),
    "a wrong type": (with_b(np.zeros((2, 32))), "float64"),
    "NaN": (with_b(np.full((2, 32), np.nan, np.float32)), "found NaN"),
    "an infinity": (with_b(np.full((2, 32), np.inf, np.float32)), "found an infinity"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("method", ["static-int8", "int4"])
def test_a_bad_sample_is_named_and_nothing_is_written(cli, pair, fault, method):
    write, cause = FAULTS[fault]
    write(Path("samples/1.npz"))
    message = cli("quantize", pair, "--method", method, "--samples", "samples", exit_code=1)
    assert "samples/1.npz: " in message
    assert cause in message
    assert sorted(os.listdir()) == ["pair.onnx", "samples"]


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        ([], 2, "needs --samples"),
        (["--samples", "samples", "--max-error", "5"], 1, "such as 0.05"),
        (["--samples", "samples", "--max-error", "0"], 2, "--max-error"),
        (["--samples", "samples", "--max-error", "1e-6"], 1, "at most 1e-06"),
        (["--samples", "absent"], 1, "absent: cannot open"),
        (["--samples", "samples", "empty"], 1, "empty: expected .npy"),
        (["--samples", "samples", "--mean", "1"], 2, "no sample is a PNG"),
        (["--method", "int4", "-o", "other.onnx"], 2, "a .tier file to write"),
        (["--method", "int4", "-o", "absent/a.tier"], 1, "no such folder"),
        (["--method", "int4", "--keep-float", "sum"], 1, "none named 'sum'"),
    ],
)
def test_wrong_arguments(cli, pair, arguments, exit_code, message):
    Path("empty").mkdir()
    assert message in cli("quantize", pair, *arguments, exit_code=exit_code)
    assert sorted(os.listdir()) == ["empty", "pair.onnx", "samples"]


def test_a_tier_file_is_no_source(cli, pair):
    cli("convert", pair)
    assert "found a .tier file" in cli("quantize", "pair.tier", "--method", "int4", exit_code=1)


def test_a_terminal_shows_progress(cli, pair):
    ours, theirs = pty.openpty()
    command = [cli.program, "quantize", pair, "--samples", "samples", "--test-samples", "samples"]
    subprocess.run(command, stderr=theirs, stdout=subprocess.DEVNULL, check=True)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while part := terminal.read(4096):
            shown += part
    assert all(title in shown for title in (b"Calibrating", b"Quantizing", b"Comparing"))
