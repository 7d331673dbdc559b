"""A Ray cluster of two nodes, both in this network namespace."""

import contextlib
import http.client
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

PORT = 8002


def add_node(ray, cpus):
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    cluster.head_node = ray._private.worker._global_node
    return cluster.add_node(num_cpus=cpus)


def kill(node):
    """Gives none of its processes time to say goodbye."""
    roots = [psutil.Process(i.process.pid) for infos in node.all_processes.values() for i in infos]
    for process in roots + [child for root in roots for child in root.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def test_killing_the_worker_node_loses_no_request(ray, serving, models):
    from ray import serve

    worker = add_node(ray, cpus=4)
    # The nodes share their ports, so only one can have a proxy.
    serve.start(proxy_location="HeadOnly", http_options={"host": "127.0.0.1", "port": PORT})
    answered, stop = [], threading.Event()

    def load(seed):
        connection = http.client.HTTPConnection("127.0.0.1", PORT, timeout=300)
        x = {"name": "x", "datatype": "FP32", "shape": [1, 3], "data": [[0, seed, 0]]}
        while not stop.is_set() and len(answered) < 20_000:
            connection.request("POST", "/v2/models/m/infer", json.dumps({"inputs": [x]}))
            body = connection.getresponse().read()
            assert b'"outputs"' in body, body
            assert json.loads(body)["outputs"][0]["data"] == [3 * seed, 4 * seed]
            answered.append(seed)

    def wait_for_answers():
        before, deadline = len(answered), time.monotonic() + 300
        while not any(user.done() for user in users):
            if all(answered[before:].count(seed) >= 10 for seed in range(len(users))):
                return
            assert time.monotonic() < deadline
            time.sleep(0.05)

    address = ray.get_runtime_context().gcs_address
    options = ["--address", address, "--replicas=4", "--gateways=2", "--timeout=240"]
    with serving(f"m={models['affine']}", *options), ThreadPoolExecutor(8) as pool:
        details = serve.context._get_global_client().get_serve_details()
        replicas = details["applications"]["tiercel"]["deployments"]["model-m"]["replicas"]
        assert sum(replica["node_id"] == worker.node_id for replica in replicas) == 2
        users = [pool.submit(load, seed) for seed in range(8)]
        try:
            wait_for_answers()
            kill(worker)
            wait_for_answers()
        finally:
            stop.set()
        for user in users:
            user.result()
