"""The deployment that speaks HTTP. It refuses what it must before a model sees it."""

import asyncio
import json
import re
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from ray import serve
from ray.exceptions import RayActorError
from ray.serve.handle import DeploymentHandle
from starlette.requests import Request
from starlette.responses import Response

import tiercel
from tiercel.serve import _protocol
from tiercel.serve._batching import Job, Outcome
from tiercel.serve._settings import Settings

_MODEL_PATH = re.compile(r"/v2/models/([^/]+)(?:/versions/([^/]+))?(|/ready|/infer)")

_STATUSES: dict[type, HTTPStatus] = {
    tiercel.InvalidArgumentError: HTTPStatus.BAD_REQUEST,
    tiercel.UnsupportedError: HTTPStatus.BAD_REQUEST,
    tiercel.OutOfMemoryError: HTTPStatus.SERVICE_UNAVAILABLE,
}


class _RefusalError(Exception):
    def __init__(self, status: HTTPStatus, cause: str) -> None:
        super().__init__(cause)
        self.status = status


@dataclass
class _Served:
    metadata: dict[str, Any]
    replicas: DeploymentHandle
    held: int = 0  # Requests that are being read, waiting or running.


def deployment_name(model: str) -> str:
    return f"model-{model}"


def _json(message: object, status: HTTPStatus = HTTPStatus.OK) -> Response:
    return Response(json.dumps(message), status, media_type="application/json")


def _expect_method(request: Request, method: str) -> None:
    if request.method != method:
        cause = f"expected {method}, found {request.method}"
        raise _RefusalError(HTTPStatus.METHOD_NOT_ALLOWED, cause)


async def _ready(models: list[str]) -> Response:
    application = serve.get_replica_context().app_name
    deployments = (await asyncio.to_thread(serve.status)).applications[application].deployments
    for name in models:
        if not deployments[deployment_name(name)].replica_states.get("RUNNING"):
            raise _RefusalError(
                HTTPStatus.SERVICE_UNAVAILABLE, f"no replica of '{name}' is running"
            )
    return _json({"ready": True})


async def _run(replicas: DeploymentHandle, job: Job) -> Outcome:
    # Running twice does no harm. More tries would let one fatal request kill every replica.
    for _ in range(2):
        response = replicas.remote(job)
        try:
            return await response
        except asyncio.CancelledError:
            response.cancel()
            raise
        except RayActorError:
            continue
    raise _RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, "two replicas died with this request")


class Gateway:
    def __init__(
        self, models: list[tuple[dict[str, Any], DeploymentHandle]], settings: Settings
    ) -> None:
        self._models = {data["name"]: _Served(data, replicas) for data, replicas in models}
        self._settings = settings

    async def __call__(self, request: Request) -> Response:
        try:
            return await self._route(request)
        except _RefusalError as error:
            return _json({"error": str(error)}, error.status)
        except tiercel.Error as error:
            status = _STATUSES.get(type(error), HTTPStatus.INTERNAL_SERVER_ERROR)
            return _json({"error": str(error)}, status)

    async def _route(self, request: Request) -> Response:
        path = request.scope["path"].rstrip("/")
        if match := _MODEL_PATH.fullmatch(path):
            return await self._route_to_model(request, *match.groups())
        if path not in ("/v2", "/v2/health/live", "/v2/health/ready"):
            raise _RefusalError(HTTPStatus.NOT_FOUND, f"there is nothing at {path}")
        _expect_method(request, "GET")
        if path == "/v2":
            extensions = ["binary_tensor_data"]
            return _json(
                {"name": "tiercel", "version": tiercel.__version__, "extensions": extensions}
            )
        return _json({"live": True}) if path.endswith("live") else await _ready([*self._models])

    async def _route_to_model(
        self, request: Request, name: str, version: str | None, action: str
    ) -> Response:
        if name not in self._models:
            cause = f"expected one of the models {[*self._models]}, found '{name}'"
            raise _RefusalError(HTTPStatus.NOT_FOUND, cause)
        if version not in (None, _protocol.VERSION):
            cause = f"expected version {_protocol.VERSION}, found '{version}'"
            raise _RefusalError(HTTPStatus.NOT_FOUND, cause)
        _expect_method(request, "POST" if action == "/infer" else "GET")
        if action == "/infer":
            return await self._admit(request, self._models[name])
        return await _ready([name]) if action else _json(self._models[name].metadata)

    async def _admit(self, request: Request, model: _Served) -> Response:
        self._check_size(int(request.headers.get("Content-Length", 0)))
        if (encoding := request.headers.get("Content-Encoding", "identity")) != "identity":
            cause = f"expected a body that is not compressed, found {encoding}"
            raise _RefusalError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, cause)
        if model.held >= self._settings.max_queue:
            cause = f"the queue is full: it holds {model.held} requests (--max-queue)"
            raise _RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, cause)
        model.held += 1
        try:
            async with asyncio.timeout(self._settings.timeout):
                return await self._infer(request, model)
        except TimeoutError:
            cause = f"no answer within {self._settings.timeout:g} s (--timeout)"
            raise _RefusalError(HTTPStatus.GATEWAY_TIMEOUT, cause) from None
        finally:
            model.held -= 1

    def _check_size(self, size: int) -> None:
        if size > self._settings.max_body:
            cause = f"expected at most {self._settings.max_body} bytes (--max-body), found {size}"
            raise _RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, cause)

    async def _infer(self, request: Request, model: _Served) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            self._check_size(len(body) + len(chunk))
            body += chunk
        asked = _protocol.decode_request(body, request.headers.get(_protocol.JSON_LENGTH))
        outcome = await _run(model.replicas, Job(asked.inputs, tuple(asked.outputs)))
        if isinstance(outcome, tiercel.Error):
            raise outcome
        text, binary = _protocol.encode_response(model.metadata["name"], asked, outcome)
        if not binary:
            return Response(text, media_type="application/json")
        return Response(
            b"".join([text, *binary]),
            headers={_protocol.JSON_LENGTH: str(len(text))},
            media_type="application/octet-stream",
        )
