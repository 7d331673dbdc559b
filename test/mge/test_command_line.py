import json
import os
import subprocess

import numpy as np
import pytest


@pytest.fixture
def cli(tmp_path):
    def run(command, file, *arguments, exit_code=0):
        (tmp_path / "model.mge").write_bytes(file)
        line = [os.environ["TIERCEL_CLI"], command, "model.mge", *arguments]
        process = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert process.returncode == exit_code, process.stderr
        return process.stdout + process.stderr

    return run


@pytest.mark.parametrize(("kind", "cases"), [("v1", 1), ("v2", 2), ("io16xc32", 1)])
def test_embedded_cases_pass(cli, recorded, kind, cases):
    report = json.loads(
        cli("run", recorded("wrappers").file(f"tests_{kind}"), "--test-cases", "--json")
    )
    assert report["cases"] == cases
    assert [(c["case"], c["output"], c["passed"]) for c in report["checks"]] == [
        (case, output, True) for case in range(cases) for output in ("best", "y")
    ]


def test_a_changed_weight_fails_the_cases(cli, recorded):
    file = bytearray(recorded("wrappers").file("tests_v1"))
    first_weight = len(b"mgbtest0") + 4 + 24
    file[first_weight : first_weight + 4] = np.float32(50).tobytes()
    assert "FAILED" in cli("run", file, "--test-cases", exit_code=3)


def test_cases_without_answers_are_run_and_said_to_be_unchecked(cli, recorded):
    file = recorded("wrappers").file("tests_without_answers")
    assert "no expected outputs" in cli("run", file, "--test-cases")


def test_a_file_without_cases_says_so(cli, recorded):
    file = recorded("wrappers").file("package_v2")
    assert "expected test cases" in cli("run", file, "--test-cases", exit_code=1)


def test_a_second_model_is_not_overwritten(cli, recorded):
    file = recorded("resnet").file("v2")
    assert "a .tier file to write" in cli("convert", file, "other.mge", exit_code=2)


def test_bench_takes_the_dumped_shape(cli, recorded):
    report = json.loads(cli("bench", recorded("resnet").file("v2"), "--runs", "1", "--json"))
    assert report["inputs"][0]["shape"] == [1, 3, 16, 16]


@pytest.mark.parametrize("layout", ["nchw44", "nchw88", "hwcd4"])
def test_a_blocked_layout_leaves_no_step_behind(cli, recorded, layout):
    def steps(form):
        report = cli(
            "bench", recorded("filter_layouts").file(form), "--runs", "1", "--profile", "--json"
        )
        return len(json.loads(report)["steps"])

    # MegEngine pads the three channels of the input for hwcd4.
    assert steps(layout) <= steps("v2") + (layout == "hwcd4")


def test_check_inspect_and_diff_take_a_dump(cli, recorded):
    file = recorded("resnet").file("v2")
    assert "no blockers" in cli("check", file)
    steps = json.loads(cli("inspect", file, "--json"))["steps"]
    assert any(step["op"] == "Conv" and step["sources"] for step in steps)
    assert "The outputs agree" in cli("diff", file)


@pytest.mark.parametrize(
    ("kind", "op"), [("unsupported", "MatrixInverse"), ("training_v2", "ConvolutionBackwardFilter")]
)
def test_check_lists_what_cannot_run(cli, recorded, kind, op):
    report = cli("check", recorded("refused").file(kind), exit_code=3)
    assert f"({op}" in report
    assert "float32 [1, 2, 4, 4]" in report
