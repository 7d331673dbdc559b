import os
import subprocess
from pathlib import Path

import pytest

from test.zoo.catalog import EXPORTERS, MODELS, WEIGHTS, Variant
from test.zoo.engines import command_line
from test.zoo.export import DEFAULT_FOLDER
from test.zoo.runs import CORES, ModelRuns


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="cpu, cuda[:N] or vulkan[:N]")
    parser.addoption("--weights", choices=WEIGHTS, default="real")
    parser.addoption("--folder", type=Path, default=DEFAULT_FOLDER, help="keeps the exports")
    # An export takes about 3 GB of memory.
    parser.addoption("--jobs", type=int, default=max(1, CORES - 1), help="processes at once")


def pytest_generate_tests(metafunc):
    if "variant" in metafunc.fixturenames:
        weights = metafunc.config.getoption("weights")
        variants = [Variant(model, weights, exporter) for exporter in EXPORTERS for model in MODELS]
        metafunc.parametrize("variant", variants, ids=lambda v: f"{v.model}-{v.exporter}")


def pytest_terminal_summary(terminalreporter):
    """Prints what the tests measured."""
    for report in terminalreporter.getreports("passed"):
        for name, value in report.user_properties:
            terminalreporter.write_line(f"{report.head_line}: {name} {value}")


@pytest.fixture(scope="session")
def weights(pytestconfig):
    return pytestconfig.getoption("weights")


@pytest.fixture(scope="session")
def hub(weights):
    """For tests that download, which a run with seeded weights must not do."""
    if weights != "real":
        pytest.skip("needs published weights")


@pytest.fixture(scope="session")
def runs(request):
    option = request.config.getoption
    runs = ModelRuns(option("folder"), option("device"), option("jobs"))
    if option("jobs") > 1:
        os.environ.setdefault("OMP_NUM_THREADS", "2")
        for test in request.session.items:
            if "variant" in test.fixturenames:
                start_early(runs, test.callspec.params["variant"], test.originalname)
    return runs


def start_early(runs, variant, test_name):
    runs.file(variant)
    if "step" in test_name:
        runs.plans(variant)
    if "fp32" in test_name:
        runs.onnx_runtime(variant)
        runs.tiercel(variant, "fp32")
    if "fp16" in test_name and runs.device != "cpu":
        runs.onnx_runtime(variant)
        runs.pytorch_fp16(variant)
        runs.tiercel(variant, "fp16")


@pytest.fixture(scope="session")
def cli():
    """Runs the command line, checks its exit code, and returns the finished process."""

    def run(*arguments, exit_code=0):
        command = [command_line(), *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
        assert process.returncode == exit_code, process.stderr
        return process

    return run
