"""`convert`, `bench`, and what all commands share."""

from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize("command", ["convert", "run", "bench", "inspect", "check", "diff"])
def test_help(cli, command):
    assert command in cli("--help")
    assert "--json" in cli(command, "--help")


@pytest.mark.parametrize(
    "arguments",
    [[], ["walk"], ["run"], ["run", "m", "--nope"], ["bench", "m", "--precision", "fp12"]],
)
def test_a_wrong_command_line_exits_with_2(cli, arguments):
    assert "--help" in cli(*arguments, exit_code=2)


@pytest.mark.parametrize("command", ["convert", "run", "bench", "inspect", "diff"])
def test_a_bad_model_is_named(cli, arithmetic, command):
    Path("cut.onnx").write_bytes(arithmetic.read_bytes()[:40])
    Path("foreign.onnx").write_text("<html>Not found</html>")
    for name in ("gone.onnx", "cut.onnx", "foreign.onnx"):
        assert name in cli(command, name, exit_code=1)
    assert list(Path().glob("*.tier")) == []


@pytest.mark.parametrize(
    ("arguments", "target"),
    [([], "arithmetic.tier"), (["m.tier"], "m.tier"), (["-o", "m.bin"], "m.bin")],
)
def test_a_converted_model_runs(cli, arithmetic, arguments, target):
    report = cli.json("convert", arithmetic.name, *arguments)
    assert (report["target"], report["bytes"]) == (target, Path(target).stat().st_size)
    assert f"({report['bytes']} bytes)" in cli("convert", arithmetic.name, *arguments)
    np.savez("in.npz", a=np.float32([[1, 2, 3]]), b=np.float32([[1, 1, 1]]))
    assert "sum: float32 1x3 [2 3 4]" in cli(
        "run", target, "in.npz", "--verify-weights", "--map-file"
    )


def test_convert_keeps_its_source(cli, arithmetic):
    before = arithmetic.read_bytes()
    assert "overwrite" in cli("convert", arithmetic, arithmetic.name, exit_code=2)
    for other in ("next.onnx", "samples.npz"):
        assert "a .tier file to write" in cli("convert", arithmetic, other, exit_code=2)
    assert arithmetic.read_bytes() == before


def test_a_tier_file_is_already_optimized(cli, arithmetic):
    cli("convert", arithmetic, "m.tier")
    assert "m.tier" in cli("bench", "m.tier", "--no-optimize", exit_code=2)
    assert "m.tier" in cli("convert", "m.tier", "again.tier", exit_code=1)


def test_a_missing_gpu_is_an_error(cli, arithmetic):
    message = cli("bench", arithmetic, "--dim", "batch=1", "--device", "cuda:99", exit_code=1)
    assert "cuda" in message.lower()


def test_bench_names_the_dimension_it_needs(cli, arithmetic):
    assert "--dim batch=SIZE" in cli("bench", arithmetic, exit_code=2)


@pytest.mark.parametrize("sizing", [["--dim", "batch=4"], ["--shape", "b=4x3"], ["a.npy"]])
def test_bench_reports_times_and_steps(cli, arithmetic, sizing):
    np.save("a.npy", np.ones((4, 3), np.float32))
    report = cli.json("bench", arithmetic, *sizing, "--runs", 7, "--profile")
    assert [feed["shape"] for feed in report["inputs"]] == [[4, 3], [4, 3]]
    assert (report["runs"], report["device"], report["precision"]) == (7, "cpu", "fp32")
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"] <= report["max_ms"]
    assert {(step["op"], step["device"]) for step in report["steps"]} == {("Map", "cpu")}
    printed = cli("bench", arithmetic, *sizing, "--seconds", 0.01, "--profile")
    assert report["steps"][0]["kernel"] in printed


def test_bench_refuses_a_shape_that_the_model_does(cli, arithmetic):
    assert "'a'" in cli("bench", arithmetic, "--shape", "a=4x5", exit_code=1)
