"""One request for a completion, from its body to the last byte of its reply, or until the client leaves."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial

import anyio
from anyio.abc import TaskGroup
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from .errors import ApiError
from .jobs import Job
from .replies import Object, Reply
from .workers import Board, Workers

_BODY_SECONDS = 60.0
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


class Exchange(Response):
    """A stream begins with its first result, so that an error before that still gets its own status."""

    def __init__(self, request: Request, read: Callable[[bytes], Job], workers: Workers, largest_body: int) -> None:
        self._request = request
        self._read = read
        self._workers = workers
        self._largest_body = largest_body
        self._is_streaming = False
        self._ending: Reply | ApiError | None = None
        """None if the client has left."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with self._workers.admitted():
                body = await self._body()
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(_cancel_on_disconnect, receive, tasks)
                    await self._answer(body, tasks, send)
                    tasks.cancel_scope.cancel()
        except ApiError as error:
            self._ending = error
        except ClientDisconnect:
            return
        # The place is free by now, so the client's next request finds it.
        ending, self._ending = self._ending, None
        if isinstance(ending, ApiError) and self._is_streaming:
            await self._send_events(send, [ending.body()], is_last=True)
        elif isinstance(ending, ApiError):
            await ending.response()(scope, receive, send)
        elif ending is not None and self._is_streaming:
            await self._send_events(send, ending.last_chunks(), is_last=True)
        elif ending is not None:
            await JSONResponse(ending.whole())(scope, receive, send)

    async def _body(self) -> bytes:
        body, declared = bytearray(), int(self._request.headers.get("content-length", 0))
        with anyio.move_on_after(_BODY_SECONDS):
            async for part in self._request.stream():
                body += part
                if max(len(body), declared) > self._largest_body:
                    message = f"The body is larger than {self._largest_body:,} bytes."
                    raise ApiError(message, status=413, code="request_too_large")
            return bytes(body)
        raise ApiError(f"The body did not arrive within {_BODY_SECONDS:g} s.", status=408, code="request_timeout")

    async def _answer(self, body: bytes, tasks: TaskGroup, send: Send) -> None:
        try:
            job = await self._workers.prepare(partial(self._read, body))
            reply, board = Reply(job, self._workers.backend.name), Board()
            for index, output in enumerate(job.outputs):
                tasks.start_soon(self._workers.run, output, index, board, job.request.stream)
            while not reply.is_whole:
                chunks = []
                for index, outcome in (await board.news()).items():
                    if isinstance(outcome, Exception):
                        raise outcome
                    chunks += reply.add(index, outcome)
                if chunks:
                    await self._send_events(send, chunks)
            self._ending = reply
        except Exception as error:
            self._ending = ApiError.of(error)

    async def _send_events(self, send: Send, objects: list[Object], *, is_last: bool = False) -> None:
        if not self._is_streaming:
            self._is_streaming = True
            await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        # In ASCII, since some clients also end a line at U+2028 and the like.
        lines = [json.dumps(each, separators=(",", ":")) for each in objects] + ["[DONE]"] * is_last
        body = "".join(f"data: {line}\n\n" for line in lines).encode()
        await send({"type": "http.response.body", "body": body, "more_body": not is_last})


async def _cancel_on_disconnect(receive: Receive, tasks: TaskGroup) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    tasks.cancel_scope.cancel()
