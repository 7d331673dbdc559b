"""The CPU's fastest fp32 kernels against its plain ones, both measured against float64."""

import platform

import numpy as np
import pytest

from test.zoo.catalog import MODELS, Variant
from test.zoo.engines import open_tiercel, relative_error
from test.zoo.real_inputs import samples_for


def in_float64(variant, feeds):
    import torch

    from test.zoo.networks import build_network

    network = build_network(variant).double()
    for feed in feeds:
        tensors = map(torch.from_numpy, feed.values())
        with torch.no_grad():
            results = network(*(x.double() if x.is_floating_point() else x for x in tensors))
        yield results[0].numpy().ravel()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has the inner product")
@pytest.mark.parametrize("model", MODELS)
def test_the_inner_product_errs_at_most_twice_as_much(
    runs, hub, model, monkeypatch, record_property
):
    variant = Variant(model)
    source = runs.file(variant).result()
    fastest = open_tiercel(source, 1)
    monkeypatch.setenv("TIERCEL_CPU_ISA", "avx512bf16")
    plain = open_tiercel(source, 1)
    feeds = samples_for(variant)[1][::3]
    exact = np.concatenate(list(in_float64(variant, feeds)))
    name = variant.output_names[0]
    error, plain_error = (
        relative_error(np.concatenate([engine(feed)[name].ravel() for feed in feeds]), exact)
        for engine in (fastest, plain)
    )
    record_property("relative error", f"{error:.1e}, and with plain products {plain_error:.1e}")
    assert error <= 2 * plain_error
