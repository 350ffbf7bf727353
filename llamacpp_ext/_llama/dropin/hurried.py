"""Adds `hurried` to the choices of `lx.Llama`, and warns of it.

A chat handler builds new choices from its completions and drops the keys that it does not know, so the completions
also report to the chat completion that is running.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeAlias

from ..._generation.budget.hurried import complaint

P = ParamSpec("P")
Reports: TypeAlias = list[list[str]]
"""The hurried values of each constrained completion."""

_reports: ContextVar[Reports | None] = ContextVar("reports", default=None)


def report(choice: dict[str, Any], hurried: list[str]) -> None:
    choice["hurried"] = hurried
    if (reports := _reports.get()) is not None:
        reports.append(hurried)
    if hurried:
        warnings.warn(complaint(hurried), stacklevel=1)


def with_reports(chat_completion: Callable[P, Any]) -> Callable[P, Any]:
    @wraps(chat_completion)
    def call(*positional: P.args, **named: P.kwargs) -> Any:
        reports: Reports = []
        with _collecting(reports):
            response = chat_completion(*positional, **named)
        return _chunks(response, reports) if isinstance(response, Iterator) else _with_hurried(response, reports)

    return call


@contextmanager
def _collecting(reports: Reports) -> Iterator[None]:
    token = _reports.set(reports)
    try:
        yield
    finally:
        _reports.reset(token)


def _with_hurried(response: Any, reports: Reports) -> Any:
    for choice in response["choices"] if reports else ():
        if choice.get("finish_reason") is not None:
            choice["hurried"] = [pointer for hurried in reports for pointer in hurried]
    return response


def _chunks(chunks: Any, reports: Reports) -> Generator[Any, None, None]:
    with closing(chunks):
        while True:
            with _collecting(reports):
                chunk = next(chunks, None)
            if chunk is None:
                return
            yield _with_hurried(chunk, reports)
