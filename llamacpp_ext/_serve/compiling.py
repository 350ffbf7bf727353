"""Keeps a costly constraint from holding up other requests.

Each request is compiled in a thread of its own. Threads share the interpreter, so those that turn out to be slow go on
one at a time, while quick ones pass them.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from anyio.from_thread import check_cancelled

from .._work import supervised
from .errors import ApiError

MOST_BYTES = 2 << 20
MOST_SECONDS = 10.0
_QUICK_SECONDS = 0.2
# Not every front end reports its work, so a long source counts as slow from the start.
_QUICK_BYTES = 64 << 10
_LONGEST_WAIT = 60.0
_POLL_INTERVAL = 0.1
_CHECKPOINTS_IN_A_CHECK = 16

_slow_lane = threading.Lock()


@contextmanager
def compiling(size: int, param: str) -> Iterator[None]:
    """Wraps the compilation of `size` bytes from the field `param`, in a worker thread. Raises only ApiError."""
    if size > MOST_BYTES:
        message = f"{param} has {size:,} bytes, and the limit is {MOST_BYTES:,}."
        raise ApiError(message, param, code="constraint_too_costly")
    began, is_in_lane, checkpoints = time.thread_time(), False, count()

    def supervise() -> None:
        nonlocal is_in_lane
        if next(checkpoints) % _CHECKPOINTS_IN_A_CHECK:
            return
        check_cancelled()
        seconds = time.thread_time() - began
        if seconds > MOST_SECONDS:
            message = f"{param} takes more than {MOST_SECONDS:g} s to compile. Make it simpler."
            raise ApiError(message, param, code="constraint_too_costly")
        if not is_in_lane and (seconds > _QUICK_SECONDS or size > _QUICK_BYTES):
            _enter_slow_lane(param)
            is_in_lane = True

    try:
        with supervised(supervise):
            yield
    except Exception as error:
        raise ApiError.of(error, param) from None
    finally:
        if is_in_lane:
            _slow_lane.release()


def _enter_slow_lane(param: str) -> None:
    deadline = time.monotonic() + _LONGEST_WAIT
    while not _slow_lane.acquire(timeout=_POLL_INTERVAL):
        check_cancelled()
        if time.monotonic() > deadline:
            message = "Too many costly constraints are waiting to be compiled. Try again later."
            raise ApiError(message, param, status=429, code="queue_full")
