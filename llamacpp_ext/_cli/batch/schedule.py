"""Decides where each row runs: together on a local model, or concurrently on several servers.

One thread schedules, and each request runs in a thread of its own that reports back through a queue. A row that one
server fails goes to the others, and is given up only when none is left to try. A server that also fails a probe is
lost: it gets no rows until it answers again.
"""

from __future__ import annotations

import queue
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, islice
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from ..._client.server import Server
from ..._errors import BackendError, Error
from ..._generation.outcomes import attempt, reporting
from ..._generation.result import Result
from .prompts import Row

_PROBE_INTERVAL = 2.0
# Waiting on a queue without a time-out cannot be interrupted on Windows.
_POLL_INTERVAL = 0.2
# A call keeps its results until it ends, so a long batch is several calls.
_ROWS_IN_A_CALL = 1024
_UNUSABLE = {None, 401, 403, 502, 503, 504}


class Outcome(NamedTuple):
    row: Row
    result: Result[Any] | Exception


Events = Generator[Outcome | str, None, None]
"""Outcomes in any order, and notices for the user."""
Notify = Callable[[Outcome | str], None]


def together(ask: Callable[[list[Row]], list[Result[Any]]], rows: list[Row], notify: Notify) -> None:
    """Rows of text are decoded together. A row with images runs alone, so that only its own are in memory."""
    for row in rows:
        if row.fault is not None:
            notify(Outcome(row, Error(row.fault)))
    for has_images, group in groupby((row for row in rows if row.fault is None), lambda row: bool(row.images)):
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
    """Raises BackendError once every server is lost."""
    with closing(_Pool(servers, rows, ask, parallel).run()) as events:
        for event in events:
            notify(event)


def is_usable(server: Server) -> bool:
    """/props, unlike /health, also checks the API key."""
    return server._connection.probe("/props")[0] not in _UNUSABLE


def model_file(servers: list[Server]) -> str | None:
    """The name of the file that the servers run, by the last one that answers. None if it does not tell."""
    replies = (server._connection.probe("/props") for server in reversed(servers))
    path = next((body.get("model_path") for status, body in replies if status == 200), None)
    return PureWindowsPath(path).name if isinstance(path, str) else None  # Windows paths take either slash.


@dataclass(eq=False)
class _Station:
    server: Server
    slots: int | None
    """None until the server has told, which it cannot while it loads."""
    running: int = 0
    is_lost: bool = False
    handed_over: deque[Row] = field(default_factory=deque)


class _Report(NamedTuple):
    station: _Station
    outcome: Outcome | None
    """None when a lost server is back."""
    is_usable: bool


class _Pool:
    def __init__(
        self, servers: list[Server], rows: list[Row], ask: Callable[[Server, Row], Result[Any]], parallel: int | None
    ) -> None:
        self._stations = [_Station(server, parallel) for server in servers]
        self._fresh = deque(rows)
        self._ask = ask
        self._reports: queue.SimpleQueue[_Report] = queue.SimpleQueue()
        self._failures: defaultdict[Row, dict[_Station, Exception]] = defaultdict(dict)
        self._done = threading.Event()
        self._last_loss = ""

    def run(self) -> Events:
        try:
            while self._start_requests():
                try:
                    report = self._reports.get(timeout=_POLL_INTERVAL)
                except queue.Empty:
                    continue
                yield from self._handle(report)
            if self._last_loss and all(station.is_lost for station in self._stations):
                raise BackendError(f"no server is left. {self._last_loss}")
        finally:
            self._done.set()

    def _start_requests(self) -> bool:
        """Whether any request is now running. The threads are daemons, so that Ctrl-C need not wait for them."""
        for station in self._stations:
            while not station.is_lost and station.running < (station.slots or 1):
                rows = station.handed_over or self._fresh
                if not rows:
                    break
                station.running += 1
                threading.Thread(target=self._request, args=(station, rows.popleft()), daemon=True).start()
        return any(station.running for station in self._stations)

    def _request(self, station: _Station, row: Row) -> None:
        result = attempt(partial(self._ask, station.server, row)) if row.fault is None else Error(row.fault)
        usable = not isinstance(result, BackendError) or is_usable(station.server)
        if station.slots is None and isinstance(result, Result):
            slots = station.server._connection.probe("/props")[1].get("total_slots")
            station.slots = slots if isinstance(slots, int) and slots > 0 else 1
        self._reports.put(_Report(station, Outcome(row, result), usable))

    def _await_return(self, station: _Station) -> None:
        while not self._done.wait(_PROBE_INTERVAL):
            if is_usable(station.server):
                self._reports.put(_Report(station, None, True))
                return

    def _handle(self, report: _Report) -> Events:
        station, outcome, usable = report
        if outcome is None:
            station.is_lost = False
            yield f"{station.server._connection.name} is back."
            return
        station.running -= 1
        if not isinstance(outcome.result, BackendError):
            self._failures.pop(outcome.row, None)
            yield outcome
            return
        self._failures[outcome.row][station] = outcome.result
        displaced = [outcome.row]
        if not usable and not station.is_lost:
            station.is_lost, self._last_loss = True, str(outcome.result)
            displaced += station.handed_over
            station.handed_over.clear()
            threading.Thread(target=self._await_return, args=(station,), daemon=True).start()
            if not all(other.is_lost for other in self._stations):
                yield f"lost a server, whose rows go to the others. {outcome.result}"
        for row in displaced:
            failures = self._failures[row]
            untried = [other for other in self._stations if not other.is_lost and other not in failures]
            if untried:
                min(untried, key=lambda other: len(other.handed_over)).handed_over.append(row)
            else:
                # What a working server said of the row tells more than that another was lost.
                blamed = min(reversed(failures), key=lambda other: other.is_lost)
                yield Outcome(row, self._failures.pop(row)[blamed])
