"""The deployment that takes requests from Ray's proxy, and passes their bytes to replicas."""

import asyncio
from dataclasses import dataclass
from http import HTTPStatus

from ray import serve
from ray.exceptions import RayActorError
from ray.serve.handle import DeploymentHandle
from starlette.requests import Request
from starlette.responses import Response

from tiercel._native import JSON_LENGTH, Endpoint, error_answer
from tiercel.serve._settings import Answer, Settings


@dataclass
class _Served:
    name: str
    metadata: Answer
    replicas: DeploymentHandle
    held: int = 0  # Requests that are being read, waiting or running.


def deployment_name(model: str) -> str:
    return f"model-{model}"


async def _ready(models: list[_Served]) -> Answer:
    application = serve.get_replica_context().app_name
    deployments = (await asyncio.to_thread(serve.status)).applications[application].deployments
    for model in models:
        if not deployments[deployment_name(model.name)].replica_states.get("RUNNING"):
            return error_answer(HTTPStatus.SERVICE_UNAVAILABLE, "a model has no running replica")
    return HTTPStatus.OK, [("Content-Type", "application/json")], b'{"ready":true}'


async def _run(replicas: DeploymentHandle, body: bytes, json_length: str) -> Answer:
    # Running twice does no harm. More tries would let one fatal request kill every replica.
    for _ in range(2):
        response = replicas.remote(body, json_length)
        try:
            return await response
        except asyncio.CancelledError:
            response.cancel()
            raise
        except RayActorError:
            continue
    return error_answer(HTTPStatus.SERVICE_UNAVAILABLE, "two replicas died with this request")


class Gateway:
    def __init__(
        self, models: list[tuple[str, Answer, DeploymentHandle]], settings: Settings
    ) -> None:
        self._models = [_Served(*model) for model in models]
        self._options = settings.options()

    async def __call__(self, request: Request) -> Response:
        status, headers, body = await self._answer(request)
        return Response(body, status, dict(headers))

    async def _answer(self, request: Request) -> Answer:
        route = self._options.route(request.method, request.scope["raw_path"], request.headers.raw)
        models = self._models if route.model is None else [self._models[route.model]]
        match route.endpoint:
            case Endpoint.READY:
                return await _ready(models)
            case Endpoint.METADATA:
                return models[0].metadata
            case Endpoint.INFER:
                return await self._admit(request, models[0])
        return route.answer

    async def _admit(self, request: Request, model: _Served) -> Answer:
        if refusal := self._options.check_body_size(int(request.headers.get("Content-Length", 0))):
            return refusal
        if model.held >= self._options.max_queue:
            cause = f"the queue is full: it holds {model.held} requests (--max-queue)"
            return error_answer(HTTPStatus.SERVICE_UNAVAILABLE, cause)
        model.held += 1
        try:
            async with asyncio.timeout(self._options.timeout):
                return await self._infer(request, model)
        except TimeoutError:
            return error_answer(HTTPStatus.GATEWAY_TIMEOUT, "no answer in time (--timeout)")
        finally:
            model.held -= 1

    async def _infer(self, request: Request, model: _Served) -> Answer:
        body = bytearray()
        async for chunk in request.stream():
            if refusal := self._options.check_body_size(len(body) + len(chunk)):
                return refusal
            body += chunk
        return await _run(model.replicas, bytes(body), request.headers.get(JSON_LENGTH, ""))
