"""A Ray that is already running."""

import http.client
import json
import os

import numpy as np
import pytest

from tiercel.serve import Predictor

WEIGHTS = np.array([[1, -2], [3, 4], [-5, 6]], np.float32)


@pytest.fixture(scope="module")
def ray():
    import ray

    # At Ray's usual low priority, its workers time out on a busy machine.
    os.environ.update(RAY_worker_niceness="0")
    ray.init(address="local", include_dashboard=False, num_cpus=3)
    yield ray
    ray.shutdown()


def test_ray_data_maps_batches(ray, models):
    x = np.arange(300, dtype=np.float32).reshape(100, 3)
    rows = ray.data.from_items(
        [{"id": i, "features": row} for i, row in enumerate(x)], override_num_blocks=2
    )
    results = rows.map_batches(
        Predictor,
        fn_constructor_args=[models["affine"]],
        fn_constructor_kwargs={"columns": {"x": "features"}, "outputs": ["y"]},
        batch_size=32,
        compute=ray.data.ActorPoolStrategy(size=1),
    ).take_all()
    results.sort(key=lambda row: row["id"])
    assert set(results[0]) == {"id", "y"}
    np.testing.assert_array_equal([row["y"] for row in results], x @ WEIGHTS)


def test_the_server_joins_it_and_leaves(ray, serving, models):
    from ray import serve

    address = ray.get_runtime_context().gcs_address
    with serving(f"m={models['affine']}", "--address", address, "--port", 8001, "--timeout", 8):
        assert list(serve.status().applications) == ["tiercel"]
        stalled, whole = (http.client.HTTPConnection("127.0.0.1", 8001, timeout=60) for _ in "ab")
        stalled.request("POST", "/v2/models/m/infer", headers={"Content-Length": 9})
        x = {"name": "x", "datatype": "FP32", "shape": [1, 3], "data": [[0, 1, 0]]}
        whole.request("POST", "/v2/models/m/infer", json.dumps({"inputs": [x]}))
        assert json.load(whole.getresponse())["outputs"][0]["data"] == [3, 4]
        assert stalled.getresponse().status == 504
    assert not serve.status().applications
