"""Gathers the results of a list of prompts, which end in any order and may fail one by one."""

from __future__ import annotations

import queue
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeAlias

from .._errors import Error
from .result import Result

Outcome: TypeAlias = Result[Any] | Exception
Report: TypeAlias = Callable[[int, Outcome], object]

_QUIET_SECONDS = 2.0
_report: ContextVar[Report | None] = ContextVar("report", default=None)


@contextmanager
def reporting(report: Report | None) -> Iterator[None]:
    """A list that is run in this context tells `report` each prompt's index and outcome, and shows no progress."""
    token = _report.set(report)
    try:
        yield
    finally:
        _report.reset(token)


def collect(outcomes: Generator[tuple[int, Outcome], None, None], count: int) -> list[Result[Any]]:
    """The results in order. A failure is raised once the other prompts have ended.

    Whatever is raised has `results`: for each prompt its Result, its exception, or None if it was not finished.
    """
    found: list[Any] = [None] * count
    try:
        with closing(outcomes), _progress(count) as report, reporting(None):
            for index, outcome in outcomes:
                found[index] = outcome
                report(index, outcome)
        failed = [index for index, outcome in enumerate(found) if isinstance(outcome, Exception)]
        if not failed:
            return found
        first = found[failed[0]]
        if count > 1 and isinstance(first, Error):
            place = f"That was prompt {failed[0]}. {len(failed)} of {count} failed; the error's `results` has them all."
            first.args = (f"{first}\n{place}",)
        raise first
    except BaseException as error:
        vars(error)["results"] = found
        raise


def in_threads(jobs: Sequence[Callable[[], Result[Any]]], parallel: int) -> list[Result[Any]]:
    """Collects the results of `jobs` that wait for a server. The threads are daemons, so Ctrl-C need not wait."""
    waiting, ended = deque(enumerate(jobs)), queue.SimpleQueue[tuple[int, Outcome]]()

    def work() -> None:
        with suppress(IndexError):
            while True:
                index, job = waiting.popleft()
                ended.put((index, attempt(job)))

    def outcomes() -> Generator[tuple[int, Outcome], None, None]:
        if min(parallel, len(jobs)) == 1:
            yield from enumerate(map(attempt, jobs))
            return
        try:
            for _ in jobs[:parallel]:
                threading.Thread(target=work, daemon=True).start()
            yield from (ended.get() for _ in jobs)
        finally:
            waiting.clear()

    return collect(outcomes(), len(jobs))


def attempt(job: Callable[[], Result[Any]]) -> Outcome:
    try:
        return job()
    except Exception as error:  # Whatever one job does, a user's validator included, the others go on.
        return error


@contextmanager
def _progress(count: int) -> Iterator[Report]:
    if report := _report.get():
        yield report
    elif count > 1 and sys.stderr is not None and sys.stderr.isatty():
        from tqdm import tqdm  # Only a list on a terminal pays for the import.

        with tqdm(total=count, unit="prompt", delay=_QUIET_SECONDS, leave=False) as bar:
            yield lambda index, outcome: bar.update()
    else:
        yield lambda index, outcome: None
