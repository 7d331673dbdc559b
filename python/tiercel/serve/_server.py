"""Deploys the models and their gateway on Ray, until the process is told to stop."""

import logging
import signal
from typing import Any

import ray
from ray import serve

import tiercel
from tiercel.serve import _batching, _protocol
from tiercel.serve._gateway import Gateway, deployment_name
from tiercel.serve._replica import Replica
from tiercel.serve._settings import Settings

_APPLICATION = "tiercel"
# Ray's own lines for each request cost more than many models do.
_LOGGING = {"log_level": "WARNING", "enable_access_log": False}
_HEALTH_CHECK_SECONDS = 2
# Leaves a gateway room to answer health checks, and to refuse, while its queues are full.
_SPARE_REQUESTS = 256


def _gpus(settings: Settings) -> float:
    return settings.gpus if settings.device == "cuda" else 0


def _deploy_model(name: str, settings: Settings) -> tuple[dict[str, Any], serve.Application]:
    path = settings.models[name]
    # Loading here reports a bad file at once. This machine need not have the replicas' device.
    model = tiercel.load(path, precision="fp32", threads=1)
    max_batch = settings.max_batch if _batching.has_rows(model) else 1
    if max_batch != settings.max_batch:
        print(f"'{name}' is not batched: an input or output has no free first dimension")
    deployment = serve.deployment(
        name=deployment_name(name),
        num_replicas=settings.replicas,
        # The next batch gathers while one runs.
        max_ongoing_requests=2 * max_batch,
        health_check_period_s=_HEALTH_CHECK_SECONDS,
        ray_actor_options={"num_cpus": settings.threads, "num_gpus": _gpus(settings)},
    )(Replica)
    return _protocol.describe(name, model), deployment.bind(path, max_batch, settings)


def _application(settings: Settings) -> serve.Application:
    gateway = serve.deployment(
        name="gateway",
        num_replicas=settings.gateways,
        max_ongoing_requests=len(settings.models) * settings.max_queue + _SPARE_REQUESTS,
        max_queued_requests=_SPARE_REQUESTS,
        health_check_period_s=_HEALTH_CHECK_SECONDS,
        ray_actor_options={"num_cpus": 0},
    )(Gateway)
    return gateway.bind([_deploy_model(name, settings) for name in settings.models], settings)


def _start_ray(settings: Settings) -> None:
    replicas = len(settings.models) * settings.replicas
    # Ray would wait for ever for resources that this machine does not have.
    ray.init(
        address="local",
        include_dashboard=False,
        num_cpus=replicas * settings.threads,
        logging_level=logging.WARNING,
    )
    needed, found = replicas * _gpus(settings), ray.cluster_resources().get("GPU", 0)
    if needed > found:
        raise tiercel.DeviceError(f"the replicas need {needed:g} GPUs (--gpus), found {found:g}")


def serve_until_stopped(settings: Settings) -> None:
    application = _application(settings)
    if settings.address is None:
        _start_ray(settings)
    else:
        ray.init(address=settings.address, logging_level=logging.WARNING)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    serve.start(
        http_options={"host": settings.host, "port": settings.port}, logging_config=_LOGGING
    )
    try:
        serve.run(application, name=_APPLICATION, route_prefix="/v2", logging_config=_LOGGING)
        names = ", ".join(settings.models)
        print(f"serving {names} at http://{settings.host}:{settings.port}/v2", flush=True)
        while True:
            signal.pause()
    finally:
        # This lets the requests in flight finish. A cluster's other applications go on.
        serve.delete(_APPLICATION)
