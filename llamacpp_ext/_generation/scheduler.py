"""Lets the calls on one model share its passes, whichever threads they run in.

Each thread steps its own generations, so a user's callbacks and Ctrl-C stay in that thread. It posts queries, and
whichever thread gets the model's turn runs all that are posted. No thread of our own is needed.
"""

from __future__ import annotations

import threading
import time
import weakref
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from .model import CachedSequence, Logits, Model, Query
from .turns import turn

Answer: TypeAlias = Logits | Exception | None
"""None means that the query must be asked again."""

# The threads of the last pass get this share of its time, and at least this many seconds, to join the next.
_GRACE_SHARE = 0.2
_LEAST_GRACE = 0.002
# A stream that has not been read for this many seconds gives up its place to a sequence that waits.
_PATIENCE = 0.25


@dataclass(eq=False)
class _Request:
    queries: list[Query]
    thread: int = field(default_factory=threading.get_ident)
    answers: list[Answer] | None = None


class _LastUse(NamedTuple):
    thread: int
    time: float


class Scheduler:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._turn = turn(model.host)
        self._changed = threading.Condition()
        self._posted: list[_Request] = []
        self._drivers = 0
        self._expected: set[int] = set()
        self._grace_ends = 0.0
        # Only the thread with the turn touches these.
        self._open: dict[CachedSequence, _LastUse] = {}
        self._is_in_pass = False
        self._released: deque[CachedSequence] = deque()

    @property
    def load(self) -> int:
        """How many sequences are being decoded."""
        return len(self._open)

    def ask(self, queries: list[Query]) -> list[Answer]:
        """Returns once at least one of `queries` has its answer."""
        request = _Request(queries)
        try:
            with self._changed:
                self._posted.append(request)
                self._expected.discard(request.thread)
                self._changed.wait_for(
                    lambda: request.answers or not self._expected, self._grace_ends - time.monotonic()
                )
            while request.answers is None:
                self._drive_or_wait(request)
            return request.answers
        finally:
            with self._changed:
                self._posted.remove(request)

    def release(self, sequence: CachedSequence) -> None:
        """Never waits, since the garbage collector may call it on any thread. At worst the next pass closes it."""
        self._released.append(sequence)
        if self._turn.acquire(blocking=False):
            try:
                if not self._is_in_pass:
                    self._close_released()
            finally:
                self._turn.release()

    def _drive_or_wait(self, request: _Request) -> None:
        # A thread that has the turn already must drive, since a driver that waits for the turn would never get it.
        has_turn = is_driver = False
        try:
            with self._changed:
                has_turn = self._turn.acquire(blocking=False)
                if self._drivers and not has_turn:
                    self._changed.wait()
                    return
                self._drivers, is_driver = self._drivers + 1, True
            has_turn = has_turn or self._turn.acquire()
            is_stuck = request.answers is None and not self._pass()
        finally:
            if has_turn:
                self._turn.release()
            if is_driver:
                with self._changed:
                    self._drivers -= 1
                    self._changed.notify_all()
        with self._changed:
            self._changed.wait_for(
                lambda: request.answers or not (is_stuck or self._expected),
                _PATIENCE / 10 if is_stuck else self._grace_ends - time.monotonic(),
            )

    def _pass(self) -> bool:
        """False if every posted sequence must wait for a place."""
        with self._changed:
            requests = [request for request in self._posted if request.answers is None]
        self._is_in_pass, began = True, time.monotonic()
        try:
            self._close_released()
            queries = self._admit(requests)
            answers = dict(zip([query.sequence for query in queries], self._answers(queries), strict=True))
        finally:
            self._is_in_pass = False
        now = time.monotonic()
        with self._changed:
            self._expected.clear()
            self._grace_ends = now + max(_GRACE_SHARE * (now - began), _LEAST_GRACE)
            for request in requests:
                use = _LastUse(request.thread, now)
                self._open.update((query.sequence, use) for query in request.queries if query.sequence in answers)
                found = [answers.get(query.sequence) for query in request.queries]
                if any(answer is not None for answer in found):
                    request.answers = found
                    self._expected.add(request.thread)
        return bool(queries)

    def _admit(self, requests: list[_Request]) -> list[Query]:
        """The queries of the open sequences, oldest first, after opening as many more as there is room for."""
        queries = sorted((query for each in requests for query in each.queries), key=lambda each: each.sequence.number)
        if waiting := [query.sequence for query in queries if query.sequence not in self._open]:
            asking, threads = {query.sequence for query in queries}, {request.thread for request in requests}
            now = time.monotonic()
            paused = [
                sequence
                for sequence, use in self._open.items()
                if sequence not in asking and (use.thread in threads or now - use.time > _PATIENCE)
            ]
            for sequence in waiting:
                while not (is_open := len(self._open) < sequence.parallel and self.model.open(sequence)) and paused:
                    self._close(paused.pop())
                if not is_open:
                    break
                self._open[sequence] = _LastUse(threading.get_ident(), now)
        return [query for query in queries if query.sequence in self._open]

    def _answers(self, queries: list[Query]) -> list[Answer]:
        """If a pass fails, each query is tried alone, so that only those that cause the failure get it."""
        try:
            return list(self.model.logits(queries)) if queries else []
        except Exception as error:
            if len(queries) == 1:
                return [error]
        return [self._answers([query])[0] for query in queries]

    def _close_released(self) -> None:
        while self._released:
            self._close(self._released.popleft())

    def _close(self, sequence: CachedSequence) -> None:
        if self._open.pop(sequence, None):
            self.model.close(sequence)


# By the id of the host's model, which a scheduler keeps alive.
_schedulers: weakref.WeakValueDictionary[int, Scheduler] = weakref.WeakValueDictionary()
_schedulers_lock = threading.Lock()


def shared_scheduler(model: Model) -> Scheduler:
    """The scheduler of the calls that are running on `model`'s host. It runs them all on the first one's Model."""
    with _schedulers_lock:
        return _schedulers.setdefault(id(model.host), Scheduler(model))
