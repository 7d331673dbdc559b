"""Deploys the models and their gateway on a Ray cluster, until the process is told to stop."""

import logging
import os
import signal

import ray
from ray import serve
from ray.exceptions import AuthenticationError

import tiercel
from tiercel import _native
from tiercel.serve._gateway import Gateway, deployment_name
from tiercel.serve._replica import Replica, most_requests
from tiercel.serve._settings import Answer, Settings

_APPLICATION = "tiercel"
# Ray's own lines for each request cost more than many models do.
_LOGGING = {"log_level": "WARNING", "enable_access_log": False}
_HEALTH_CHECK_SECONDS = 2
# Leaves a gateway room to answer health checks, and to refuse, while its queues are full.
_SPARE_REQUESTS = 256
# A gateway holds the requests that it has accepted, so it must outlive any worker node.
_ON_HEAD_NODE = {"node:__internal_head__": 0.001}


def _deploy_model(name: str, settings: Settings) -> tuple[str, Answer, serve.Application]:
    options = settings.options()
    # Loading here reports a bad file at once. This machine need not have the replicas' device.
    metadata = _native.describe_served_model(name, settings.models[name])
    gpus = settings.gpus if options.device.startswith(("cuda", "vulkan")) else 0
    deployment = serve.deployment(
        name=deployment_name(name),
        num_replicas=options.replicas or 1,
        max_ongoing_requests=most_requests(options),
        health_check_period_s=_HEALTH_CHECK_SECONDS,
        ray_actor_options={"num_cpus": options.threads, "num_gpus": gpus},
    )(Replica)
    return name, metadata, deployment.bind(name, settings)


def _application(settings: Settings) -> serve.Application:
    options = settings.options()
    gateway = serve.deployment(
        name="gateway",
        num_replicas=options.gateways,
        max_ongoing_requests=len(settings.models) * options.max_queue + _SPARE_REQUESTS,
        max_queued_requests=_SPARE_REQUESTS,
        health_check_period_s=_HEALTH_CHECK_SECONDS,
        ray_actor_options={"num_cpus": 0, "resources": _ON_HEAD_NODE},
    )(Gateway)
    return gateway.bind([_deploy_model(name, settings) for name in settings.models], settings)


def _join(address: str) -> None:
    """Replicas listen on every interface, and without a token they run whatever they are sent."""
    try:
        ray.init(address=address, logging_level=logging.WARNING)
    except AuthenticationError as error:
        raise ConnectionError(f"--address needs the cluster's token: {error}") from error
    # A cluster that checks no token takes any. Its workers have the settings of their node.
    worker_mode = ray.remote(num_cpus=0)(lambda: os.environ.get("RAY_AUTH_MODE", ""))
    if ray.get(worker_mode.remote()).lower() != "token":
        raise tiercel.UnsupportedError("the cluster must be started with RAY_AUTH_MODE=token")


def _checked_listener(options: _native.ServeOptions) -> str:
    """A Serve that was already running keeps its own host, which may reach beyond loopback."""
    config = serve.context._get_global_client().http_config
    host = config.host
    if host != options.host and not options.api_key and not options.no_api_key:
        cause = f"Serve already listens on {host}; give that as --host"
        raise tiercel.InvalidArgumentError(cause)
    return f"{host}:{config.port}"


def serve_until_stopped(settings: Settings) -> None:
    options = settings.options()
    application = _application(settings)
    _join(settings.address)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    serve.start(http_options={"host": options.host, "port": options.port}, logging_config=_LOGGING)
    listener = _checked_listener(options)
    try:
        serve.run(application, name=_APPLICATION, route_prefix="/v2", logging_config=_LOGGING)
        names = ", ".join(settings.models)
        print(f"serving {names} at http://{listener}/v2", flush=True)
        while True:
            signal.pause()
    finally:
        # This lets the requests in flight finish. A cluster's other applications go on.
        serve.delete(_APPLICATION)
