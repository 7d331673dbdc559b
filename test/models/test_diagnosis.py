"""`tiercel diff` on BERT-base, with the faults of tools/cli/tests/planted_faults.cc."""

import json
import os
import subprocess

import pytest

from test.zoo.catalog import EXPORTERS, Variant

PROGRAM = os.environ.get("TIERCEL_FAULTY_CLI", "")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="needs the program with planted faults")


@pytest.fixture(scope="module")
def ask(runs, weights):
    model = runs.file(Variant("bert", weights, EXPORTERS[0])).result()

    def ask(command, exit_code=0, **faults):
        line = [PROGRAM, command, model, "--shape", "input_ids=1x4", "--json"]
        process = subprocess.run(line, env=os.environ | faults, capture_output=True, check=False)
        assert process.returncode == exit_code, process.stderr
        return json.loads(process.stdout)

    return ask


@pytest.fixture(scope="module")
def plan(ask):
    return ask("inspect")["steps"]


def test_diff_names_a_faulty_rewrite(ask, plan):
    index = [i for i, step in enumerate(plan) if step["op"] == "Norm"][15]
    departure = ask("diff", 3, FAULTY_NORM=plan[index]["name"])["departure"]
    assert (departure["culprit"], departure["step"]["index"]) == ("recognize_norm", index)
    assert departure["error_without"] < 1e-4


def test_diff_names_a_faulty_kernel(ask, plan):
    index = [i for i, step in enumerate(plan) if step["op"] == "Attention"][7]
    kernel, node = plan[index]["kernel"], str(plan[index]["first_node"])
    departure = ask("diff", 3, FAULTY_KERNEL=kernel, FAULTY_FROM=node)["departure"]
    assert (departure["culprit"], departure["step"]["index"]) == (kernel, index)
    assert departure["error_without"] < 1e-4
