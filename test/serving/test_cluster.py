"""A Ray that is already running."""

import http.client
import json
import os
import subprocess
import sys

import numpy as np

from tiercel.serve import Predictor

WEIGHTS = np.array([[1, -2], [3, 4], [-5, 6]], np.float32)


# A process reads Ray's settings once, so this cluster needs one of its own.
JOIN_OPEN_CLUSTER = """
import os, subprocess, sys, ray
ray.init(address="local", include_dashboard=False, num_cpus=1)
address = ray.get_runtime_context().gcs_address
command = [sys.executable, "-m", "tiercel.serve", sys.argv[1], "--address", address]
for settings in ({}, {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "any"}):
    assert subprocess.run(command, env=os.environ | settings, timeout=600).returncode != 0
"""


def test_a_cluster_without_tokens_is_refused(isolated, models):
    process = subprocess.run(
        [sys.executable, "-c", JOIN_OPEN_CLUSTER, models["affine"]],
        env=os.environ | {"RAY_AUTH_MODE": "disabled"},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert "--address needs RAY_AUTH_MODE=token" in process.stderr
    assert "the cluster must be started with RAY_AUTH_MODE=token" in process.stderr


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
    options = ["--address", address, "--port", 8001, "--timeout", 8, "--api-key", "jess"]
    key = {"Authorization": "Bearer jess"}
    with serving(f"m={models['affine']}", *options):
        assert list(serve.status().applications) == ["tiercel"]
        stalled, whole = (http.client.HTTPConnection("127.0.0.1", 8001, timeout=60) for _ in "ab")
        stalled.request("POST", "/v2/models/m/infer", headers={"Content-Length": 9} | key)
        x = {"name": "x", "datatype": "FP32", "shape": [1, 3], "data": [[0, 1, 0]]}
        whole.request("POST", "/v2/models/m/infer", json.dumps({"inputs": [x]}), key)
        assert json.load(whole.getresponse())["outputs"][0]["data"] == [3, 4]
        whole.request("GET", "/v2/models/m")
        assert whole.getresponse().status == 401
        assert stalled.getresponse().status == 504
    assert not serve.status().applications
