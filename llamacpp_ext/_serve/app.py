"""The routes, and the API key that guards them."""

from __future__ import annotations

import hmac
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from .backends import Backend
from .errors import ApiError
from .exchange import Exchange
from .jobs import Defaults, Job, chat_job, completion_job
from .workers import Workers

_PATHS = "POST /v1/chat/completions, POST /v1/completions, GET /v1/models and GET /health"


def make_app(
    backend: Backend, defaults: Defaults, *, api_key: str | None, queue_length: int, largest_body: int
) -> Starlette:
    workers, started = Workers(backend, queue_length), int(time.time())

    def guarded(respond: Callable[[Request], Response]) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            if api_key is None or _has_key(request, api_key):
                return respond(request)
            message = "The API key is missing or wrong. Send it as the header `Authorization: Bearer KEY`."
            return ApiError(message, status=401, code="invalid_api_key").response()

        return endpoint

    def completing(read: Callable[[bytes, Defaults], Job]) -> Callable[[Request], Response]:
        return lambda request: Exchange(request, lambda body: read(body, defaults), workers, largest_body)

    def models(request: Request, *, as_list: bool) -> Response:
        model = {"id": backend.name, "object": "model", "created": started, "owned_by": "llamacpp-ext"}
        return JSONResponse({"object": "list", "data": [model]} if as_list else model)

    async def health(request: Request) -> Response:
        if not backend.capacity:
            return ApiError("No llama-server answers.", status=503, code="no_server").response()
        return JSONResponse({"status": "ok", "requests": workers.requests})

    routes = [
        Route("/v1/chat/completions", guarded(completing(chat_job)), methods=["POST"]),
        Route("/v1/completions", guarded(completing(completion_job)), methods=["POST"]),
        Route("/v1/models", guarded(partial(models, as_list=True))),
        Route("/v1/models/{name:path}", guarded(partial(models, as_list=False))),
        Route("/health", health),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: _no_such_route})


def _has_key(request: Request, key: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode("latin-1"), key.encode())


async def _no_such_route(request: Request, error: Any) -> Response:
    message = f"There is no {request.method} {request.scope['path'][:100]}. This server has {_PATHS}."
    return ApiError(message, status=error.status_code, code="unknown_url").response()
