"""Spreads requests over several llama-servers, and survives the loss of some.

A request that one server fails goes to the others, and is given up only when none is left to try. A server that also
fails a probe is lost: it gets no requests until it answers again.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import TypeVar

from .._errors import BackendError
from .._work import checkpoint
from .server import Server

T = TypeVar("T")

_PROBE_INTERVAL = 2.0
_POLL_INTERVAL = 0.2
_UNUSABLE = {None, 401, 403, 502, 503, 504}


class NoServerError(BackendError):
    """Every server is lost."""


def is_usable(server: Server) -> bool:
    """/props, unlike /health, also checks the API key."""
    return server._connection.probe("/props")[0] not in _UNUSABLE


def model_file(servers: list[Server]) -> str | None:
    """The name of the file that the servers run, by the last one that answers. None if it does not tell."""
    replies = (server._connection.probe("/props") for server in reversed(servers))
    path = next((body.get("model_path") for status, body in replies if status == 200), None)
    return PureWindowsPath(path).name if isinstance(path, str) else None  # Windows paths take either slash.


@dataclass(eq=False)
class Station:
    server: Server
    slots: int | None
    """None until the server has told, which it cannot while it loads."""
    running: int = 0
    is_lost: bool = False


@dataclass(eq=False)
class _Ticket:
    station: Station | None
    """Where it holds a slot."""
    failures: dict[Station, BackendError] = field(default_factory=dict)


class Pool:
    """Threads share it. `parallel` stands for each server's slots. `notify` is told of losses and returns."""

    def __init__(self, servers: list[Server], parallel: int | None, notify: Callable[[str], object]) -> None:
        self._stations = [Station(server, parallel) for server in servers]
        self._notify = notify
        self._changed = threading.Condition()
        self._waiting: list[_Ticket] = []
        self._closed = threading.Event()
        self._last_loss = ""

    @property
    def capacity(self) -> int:
        return sum(station.slots or 1 for station in self._stations if not station.is_lost)

    def close(self) -> None:
        """Stops probing the lost servers."""
        self._closed.set()

    def survey(self) -> list[Server]:
        """Asks every server now, rather than with its first request. Gives those that answer."""
        for station in self._stations:
            status, name = station.server._connection.probe("/props")[0], station.server._connection.name
            if status in _UNUSABLE:
                cause = {None: "does not answer", 401: "refuses the API key", 403: "refuses the API key"}
                self._lose(station, f"{name} {cause.get(status, 'is not ready')}.")
            else:
                self._count_slots(station)
        return [station.server for station in self._stations if not station.is_lost]

    def check(self) -> None:
        """Raises NoServerError if every server is lost."""
        if self._stations and not self.capacity:
            raise NoServerError(f"no server is left. {self._last_loss}")

    def reserve(self) -> Station | None:
        """Takes a slot for `run`, if one is free."""
        with self._changed:
            return self._take(self._untried(_Ticket(None)))

    def run(
        self,
        request: Callable[[Server], T],
        reserved: Station | None = None,
        *,
        may_repeat: Callable[[], bool] = lambda: True,
    ) -> T:
        """Waits for a slot, unless it has one. After a BackendError, `may_repeat` says whether to try elsewhere."""
        ticket = _Ticket(reserved)
        try:
            while True:
                station = ticket.station or self._await_slot(ticket)
                try:
                    result = request(station.server)
                    self._count_slots(station)
                    return result
                except BackendError as error:
                    ticket.failures[station] = error
                    if not is_usable(station.server):
                        self._lose(station, str(error))
                    if not may_repeat():
                        raise
                self._leave(ticket)
        finally:
            self._leave(ticket)

    def _await_slot(self, ticket: _Ticket) -> Station:
        with self._changed:
            self._waiting.insert(0 if ticket.failures else len(self._waiting), ticket)
            try:
                self._hand_out()
                while ticket.station is None:
                    if not self._untried(ticket):
                        self._give_up(ticket)
                    self._changed.wait(_POLL_INTERVAL)
                    checkpoint()
                return ticket.station
            finally:
                self._waiting.remove(ticket)

    def _give_up(self, ticket: _Ticket) -> None:
        if ticket.failures:
            # What a working server said of the request tells more than that another was lost.
            raise ticket.failures[min(reversed(ticket.failures), key=lambda station: station.is_lost)]
        self.check()

    def _leave(self, ticket: _Ticket) -> None:
        with self._changed:
            if ticket.station is not None:
                ticket.station.running -= 1
                ticket.station = None
                self._hand_out()

    def _hand_out(self) -> None:
        """Follows every change, so that those who wait come before `reserve`."""
        for ticket in self._waiting:
            ticket.station = ticket.station or self._take(self._untried(ticket))
        self._changed.notify_all()

    def _untried(self, ticket: _Ticket) -> list[Station]:
        return [station for station in self._stations if not station.is_lost and station not in ticket.failures]

    def _take(self, stations: list[Station]) -> Station | None:
        free = [station for station in stations if station.running < (station.slots or 1)]
        station = min(free, key=lambda each: each.running / (each.slots or 1), default=None)
        if station is not None:
            station.running += 1
        return station

    def _count_slots(self, station: Station) -> None:
        if station.slots is None:
            slots = station.server._connection.probe("/props")[1].get("total_slots")
            station.slots = slots if isinstance(slots, int) and slots > 0 else 1

    def _lose(self, station: Station, cause: str) -> None:
        with self._changed:
            if station.is_lost:
                return
            station.is_lost, self._last_loss = True, cause
            self._changed.notify_all()
        self._notify(f"lost a server{', whose work goes to the others' if self.capacity else ''}. {cause}")
        threading.Thread(target=self._await_return, args=(station,), daemon=True).start()

    def _await_return(self, station: Station) -> None:
        while not self._closed.wait(_PROBE_INTERVAL):
            if is_usable(station.server):
                self._count_slots(station)
                self._notify(f"{station.server._connection.name} is back.")
                with self._changed:
                    station.is_lost = False
                    self._hand_out()
                return
