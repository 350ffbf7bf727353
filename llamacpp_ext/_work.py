"""Counts the work of compiling, so that a limit refuses the same inputs on every machine and at every try.

Work is counted in steps, each of a few microseconds. Code that can take long calls `spend`, which charges the meter of
the compilation that is running. A cache would make the count depend on what was compiled before, so a `cached` result
carries its cost: a compilation pays for each result that it uses once, whether or not it had to compute it.

Long work of any kind also passes a `checkpoint` now and then, where whoever `supervised` it may pause or stop it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

from ._errors import LimitError

F = TypeVar("F", bound=Callable[..., Any])

_CACHE_STEPS = 500_000
"""A result's size grows with the steps that made it, so steps bound the cache's memory too."""
_STEPS_PER_ENTRY = 20


class _Result(NamedTuple):
    key: Hashable
    value: Any
    steps: int
    """Without those of `sources`."""
    sources: tuple[_Result, ...]
    """The cached results that computing this one used."""


class Meter:
    """The work of one compilation. Inside `with meter:`, it is the one that `spend` and `cached` charge."""

    def __init__(self, limit: int = sys.maxsize, message: str = "") -> None:
        self.steps = 0
        self.memo: dict[Hashable, Any] = {}
        """For results whose cost depends on the order of the work, so that only one compilation may share them."""
        self._limit = limit
        self._message = message
        self._paid: dict[Hashable, _Result] = {}
        self._steps_in_results = 0
        self._sources: dict[Hashable, _Result] | None = None

    def __enter__(self) -> Meter:
        self._token = _current.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _current.reset(self._token)

    def spend(self, steps: int) -> None:
        checkpoint()
        self.steps += steps
        if self.steps > self._limit:
            raise LimitError(self._message)

    def result_of(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        key = function, arguments
        result = self._paid.get(key)
        if result is None:
            result = _cache.results.get(key)
            if result is None:
                result = self._compute(key, function, arguments)
            else:
                self._pay(result)
        if self._sources is not None:
            self._sources[key] = result
        return result.value

    def _pay(self, result: _Result) -> None:
        self._paid[result.key] = result
        self._steps_in_results += result.steps
        self.spend(result.steps)
        for source in result.sources:
            if source.key not in self._paid:
                self._pay(source)

    def _compute(self, key: Hashable, function: Callable[..., Any], arguments: tuple[Any, ...]) -> _Result:
        sources: dict[Hashable, _Result] = {}
        outer, self._sources = self._sources, sources
        before = self.steps - self._steps_in_results
        try:
            value = function(*arguments)
            self.spend(0)  # `function` may have taken this meter's LimitError for one of its own.
        except BaseException:
            if outer is not None:
                outer.update(sources)
            raise
        finally:
            self._sources = outer
        result = _Result(key, value, self.steps - self._steps_in_results - before, tuple(sources.values()))
        self._paid[key] = result
        self._steps_in_results += result.steps
        _cache.add(result)
        return result


class _Cache:
    """When it is full it is emptied. A race between threads costs at most a result computed twice."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.results: dict[Hashable, _Result] = {}
        self._steps = 0

    def add(self, result: _Result) -> None:
        if self._steps > _CACHE_STEPS:
            self.clear()
        self._steps += result.steps + _STEPS_PER_ENTRY
        self.results[result.key] = result


_cache = _Cache()
_current: ContextVar[Meter | None] = ContextVar("meter", default=None)
_supervisor: ContextVar[Callable[[], object] | None] = ContextVar("supervisor", default=None)


@contextmanager
def supervised(supervisor: Callable[[], object]) -> Iterator[None]:
    """Work in this context calls `supervisor` at each checkpoint. That may block or raise."""
    token = _supervisor.set(supervisor)
    try:
        yield
    finally:
        _supervisor.reset(token)


def is_supervised() -> bool:
    return _supervisor.get() is not None


def checkpoint() -> None:
    supervisor = _supervisor.get()
    if supervisor is not None:
        supervisor()


def spend(steps: int) -> None:
    meter = _current.get()
    if meter is not None:
        meter.spend(steps)
    else:
        checkpoint()


def memo() -> dict[Hashable, Any]:
    """The running compilation's `Meter.memo`."""
    return (_current.get() or Meter()).memo


def cached(function: F) -> F:
    """Shares the results of a pure function, which takes no keyword arguments, between compilations."""

    @wraps(function)
    def wrapper(*arguments: Any) -> Any:
        meter = _current.get()
        if meter is not None:
            return meter.result_of(function, arguments)
        with Meter() as meter:
            return meter.result_of(function, arguments)

    return cast(F, wrapper)
