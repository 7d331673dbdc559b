"""Twenty-one families of vision models, with seeded weights and small inputs."""

import pytest

from test.zoo import engines
from test.zoo.catalog import ARCHITECTURES, Variant
from test.zoo.export import export_all
from test.zoo.inputs import make_inputs


@pytest.fixture(scope="module")
def files(request, runs, weights):
    """Exports the selected models, sharing processes: importing timm takes longer than most."""
    if weights == "tiny":
        pytest.skip("these models have no tiny form")
    tests = [test for test in request.session.items if "architecture" in test.fixturenames]
    variants = [Variant(test.callspec.params["architecture"], "seeded") for test in tests]
    paths = export_all(variants, runs.folder, request.config.getoption("jobs"))
    return dict(zip(variants, paths, strict=True))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_agrees_with_onnx_runtime_on_tuned_kernels(runs, files, architecture, record_property):
    import tiercel

    variant = Variant(architecture, "seeded")
    theirs = engines.open_onnx_runtime(files[variant], threads=1, spin=False)
    session = tiercel.load(files[variant], device=runs.device, threads=2).session()
    for batch in (3, 1):
        inputs = make_inputs(variant, batch)
        error = engines.relative_errors(session.run(inputs), theirs(inputs))["logits"]
        assert error <= engines.FP32_TOLERANCE
    assert [
        step
        for step in session.steps
        if step.kernel.startswith("reference") or not step.device.startswith(runs.device)
    ] == []
    record_property("relative error and steps:", f"{error:.1e}, {len(session.steps)}")
