"""Runs outputs in threads, in the order of their arrival, and bounds how many requests may wait for that."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import anyio
from anyio.from_thread import check_cancelled

from .._generation.outcomes import Outcome
from .._work import supervised
from .backends import Backend
from .errors import ApiError
from .jobs import Output

T = TypeVar("T")


class Board:
    """The latest outcome of each output of one request.

    A result holds the whole text so far, so a slow reader misses nothing, and never makes the model wait.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._latest: dict[int, Outcome] = {}
        self._has_news = asyncio.Event()

    def post(self, index: int, outcome: Outcome) -> None:
        """From any thread."""
        self._loop.call_soon_threadsafe(self._put, index, outcome)

    async def news(self) -> dict[int, Outcome]:
        await self._has_news.wait()
        self._has_news.clear()
        latest, self._latest = self._latest, {}
        return latest

    def _put(self, index: int, outcome: Outcome) -> None:
        self._latest[index] = outcome
        self._has_news.set()


class Workers:
    """A cancelled task leaves the queue at once. If its thread has begun, that stops at its next checkpoint."""

    def __init__(self, backend: Backend, queue_length: int) -> None:
        self.backend = backend
        self.requests = 0
        self._queue_length = queue_length
        self._places = anyio.CapacityLimiter(1)
        self._unlimited = anyio.CapacityLimiter(math.inf)

    @contextmanager
    def admitted(self) -> Iterator[None]:
        if self.requests >= self._counted_places() + self._queue_length:
            message = f"The server is busy with {self.requests} requests, and its queue is full. Try again later."
            raise ApiError(message, status=429, code="queue_full")
        self.requests += 1
        try:
            yield
        finally:
            self.requests -= 1

    async def prepare(self, work: Callable[[], T]) -> T:
        """For work that needs no place on the model."""
        return await anyio.to_thread.run_sync(work, limiter=self._unlimited)

    async def run(self, output: Output, index: int, board: Board, is_stream: bool) -> None:
        post = partial(board.post, index)

        def generate() -> None:
            try:
                with supervised(check_cancelled):
                    post(self.backend.run(output, post if is_stream else None))
            except Exception as error:
                post(ApiError.of(error))

        await anyio.to_thread.run_sync(generate, limiter=self._places)
        self._counted_places()

    def _counted_places(self) -> int:
        """Servers come and go. With none, a request still needs a place in which to fail."""
        self._places.total_tokens = count = max(self.backend.capacity, 1)
        return count
