import numpy as np
import pytest

import tiercel
from test.zoo.catalog import Variant
from test.zoo.inputs import make_inputs


@pytest.mark.parametrize("map_file", [False, True])
def test_eight_sessions_of_bert_hold_one_copy_of_the_weights(
    map_file, runs, weights, tmp_path, record_property
):
    if weights == "tiny" or runs.device != "cpu":
        pytest.skip("needs a full-size model on the CPU")
    variant = Variant("bert", weights)
    tiercel.convert(runs.file(variant).result(), tmp_path / "bert.tier")
    model = tiercel.load(tmp_path / "bert.tier", map_file=map_file)
    weight_bytes = (tmp_path / "bert.tier").stat().st_size
    (tmp_path / "bert.tier").unlink()
    inputs = make_inputs(variant, batch=1, length=128)
    sessions = [model.session() for _ in range(8)]
    expected = sessions[0].run(inputs)
    with_one = model.host_bytes
    for session in sessions[1:]:
        np.testing.assert_equal(session.run(inputs), expected)
    each_more = (model.host_bytes - with_one) / 7
    # A mapping's pages are not counted. Without one, every weight is, and the arena takes 0.5%.
    assert with_one < weight_bytes * (1 if map_file else 1.01)
    assert each_more < sessions[1].arena_bytes + weight_bytes / 1000
    record_property(
        "MB for the first session, each other", f"{with_one / 1e6:.0f}, {each_more / 1e6:.1f}"
    )
