"""Speech, detection, text generation and the vision families give the CPU's results on a GPU."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pytest

from test.zoo.catalog import ARCHITECTURES
from test.zoo.device_agreement import NAMES, compare
from test.zoo.engines import FP32_TOLERANCE


@pytest.fixture(scope="module")
def comparisons(request):
    option = request.config.getoption
    if option("device") == "cpu":
        pytest.skip("needs --device cuda or vulkan")
    os.environ.setdefault("OMP_NUM_THREADS", "2")
    tests = [test for test in request.session.items if "comparisons" in test.fixturenames]
    names = [test.callspec.params["name"] for test in tests]
    with ProcessPoolExecutor(option("jobs"), multiprocessing.get_context("spawn")) as pool:
        yield {n: pool.submit(compare, n, option("folder"), option("device")) for n in names}


@pytest.mark.parametrize("name", NAMES, ids=lambda n: f"timm-{n}" if n in ARCHITECTURES else n)
def test_gives_the_cpus_results_with_every_kernel_on_the_gpu(comparisons, name, record_property):
    agreement = comparisons[name].result()
    assert agreement.error <= FP32_TOLERANCE
    # The planner computes shapes, and the executor does control flow, so neither is a step.
    assert agreement.steps > 0 and agreement.host_steps == []
    slowest = sorted(agreement.kernel_times, key=agreement.kernel_times.get, reverse=True)[:5]
    times = ", ".join(f"{kernel} {agreement.kernel_times[kernel]:.2f}" for kernel in slowest)
    record_property("error, steps and ms:", f"{agreement.error:.1e}; {agreement.steps}; {times}")
