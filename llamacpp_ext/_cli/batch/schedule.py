"""Decides where each row runs: together on a local model, or concurrently on several servers."""

from __future__ import annotations

import queue
import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import groupby, islice
from typing import Any, NamedTuple

from ..._client.pool import Pool, Station
from ..._client.server import Server
from ..._errors import Error
from ..._generation.outcomes import attempt, reporting
from ..._generation.result import Result
from .prompts import Row

# Waiting on a queue without a time-out cannot be interrupted on Windows.
_POLL_INTERVAL = 0.2
# A call keeps its results until it ends, so a long batch is several calls.
_ROWS_IN_A_CALL = 1024


class Outcome(NamedTuple):
    row: Row
    result: Result[Any] | Exception


Notify = Callable[[Outcome | str], None]
"""Takes outcomes in any order, and notices for the user."""


def together(ask: Callable[[list[Row]], list[Result[Any]]], rows: list[Row], notify: Notify) -> None:
    """Rows of text are decoded together. A row with images runs alone, so that only its own are in memory."""
    for has_images, group in groupby(_without_faults(rows, notify), lambda row: bool(row.images)):
        while part := list(islice(group, 1 if has_images else _ROWS_IN_A_CALL)):
            _in_one_call(ask, part, notify)


def _in_one_call(ask: Callable[[list[Row]], list[Result[Any]]], rows: list[Row], notify: Notify) -> None:
    def report(index: int, result: Result[Any] | Exception) -> None:
        try:
            notify(Outcome(left.pop(index), result))
        except Exception as error:
            raise _CannotRecord from error

    left = dict(enumerate(rows))
    try:
        with reporting(report):
            results = ask(rows)
        for index in list(left):
            report(index, results[index])
    except _CannotRecord as failure:
        raise failure.__cause__ or failure from None
    except Exception as error:
        # The call as a whole failed, so each of the rows that it left is tried alone.
        for row in left.values():
            if len(rows) == 1:
                notify(Outcome(row, error))
            else:
                _in_one_call(ask, [row], notify)


class _CannotRecord(BaseException):
    """Carries a failure to write an answer out through the host, which would take it for a row's own."""


def over_servers(
    servers: list[Server],
    ask: Callable[[Server, Row], Result[Any]],
    rows: list[Row],
    parallel: int | None,
    notify: Notify,
) -> None:
    """Raises BackendError once every server is lost. The threads are daemons, so Ctrl-C need not wait for them."""

    def work(row: Row, station: Station) -> None:
        events.put(Outcome(row, attempt(lambda: pool.run(lambda server: ask(server, row), station))))

    events: queue.SimpleQueue[Outcome | str] = queue.SimpleQueue()
    fresh, running = deque(_without_faults(rows, notify)), 0
    with closing(Pool(servers, parallel, events.put)) as pool:
        while True:
            while fresh and (station := pool.reserve()):
                threading.Thread(target=work, args=(fresh.popleft(), station), daemon=True).start()
                running += 1
            if not running:
                return pool.check()
            with suppress(queue.Empty):
                event = events.get(timeout=_POLL_INTERVAL)
                running -= isinstance(event, Outcome)
                notify(event)


def _without_faults(rows: list[Row], notify: Notify) -> list[Row]:
    for row in rows:
        if row.fault is not None:
            notify(Outcome(row, Error(row.fault)))
    return [row for row in rows if row.fault is None]
