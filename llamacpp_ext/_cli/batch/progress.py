"""Records a batch's outcomes as they come, and shows how far it is."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from ..._errors import BudgetError, Error, ParseError
from ..._generation.result import Result
from .. import console
from ..exits import Exit
from .answers import Answers
from .schedule import Notify, Outcome

_LOG_INTERVAL = 10.0


def record_outcomes(
    work: Callable[[Notify], None], answers: Answers, extras: Sequence[str], total: int, pending: int, *, quiet: bool
) -> Exit:
    """`extras` are the attributes of a result that are written where they hold something."""
    from tqdm import tqdm  # Only a batch pays for the import.

    failed = 0

    def record(event: Outcome | str) -> None:
        nonlocal failed
        notice = event if isinstance(event, str) else None
        if isinstance(event, Outcome):
            fields = outcome_fields(event.result, extras)
            write(event.row, fields)
            if "error" in fields:
                failed += 1
                bar.set_postfix(failed=failed, refresh=False)
                notice = event.row.fault or f"{event.row.place}: {fields['error']}"
            bar.update()
        if notice is not None:
            with tqdm.external_write_mode(file=sys.stderr):
                console.report(notice)

    interval = 0.1 if sys.stderr.isatty() else _LOG_INTERVAL
    if pending < total and not quiet:
        console.report(f"resuming: {total - pending} of {total} rows have their answers.")
    with (
        answers.writer() as write,
        tqdm(total=total, initial=total - pending, unit="row", mininterval=interval, disable=quiet) as bar,
    ):
        work(record)
    if failed:
        console.report(f"{failed} of {total} rows failed. Running this again with --output retries only those.")
    return Exit.REJECTED if failed else Exit.OK


def outcome_fields(result: Result[Any] | Exception, extras: Sequence[str]) -> dict[str, Any]:
    if isinstance(result, BudgetError | ParseError) and result.text:
        return {"error": str(result), "text": result.text}
    if isinstance(result, Exception):
        return {"error": str(result) if isinstance(result, Error) else f"{type(result).__name__}: {result}"}
    try:
        value = to_jsonable_python(result.value, inf_nan_mode="strings", fallback=str)
    except ValueError:  # A user's serializer failed, or the value is too deep; the text still holds all of it.
        value = None
    fields = {"text": result.text, "value": value, "finish_reason": result.finish_reason}
    return fields | {name: extra for name in extras if (extra := getattr(result, name))}
