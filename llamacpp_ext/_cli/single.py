"""Reads one prompt or text, and writes its answer."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterable
from functools import partial
from typing import Any, TextIO

from .._constraint import Constraint
from .._files import unify_line_ends
from .._generation.result import Result
from . import console, output
from .batch.formats import Delimited, JsonLines
from .batch.progress import outcome_fields
from .batch.run import answer_format
from .exits import Exit, UsageError

_NOTES = {
    "budget": "the token budget shaped {}. A larger --max-tokens leaves the model more room.",
    "length": "the text was cut at the token limit.",
}


def read(text: str | None, file: str | None, noun: str, flags: str) -> str:
    """`text` if it is given, or else the file or standard input."""
    if text is None:
        if file is None and sys.stdin is not None and not sys.stdin.closed and sys.stdin.isatty():
            raise UsageError(f"a {noun} is needed: {flags}, --input, or standard input.")
        text = unify_line_ends(console.read(file or "-")).strip("\n")
    if not text:
        raise UsageError(f"the {noun} is empty. Give {flags} or --input.")
    return text


def check_output(arguments: Namespace, constraint: Constraint[Any] | None, sources: Iterable[str | None]) -> None:
    could_be_ours = partial(_could_be_answer, constraint) if arguments.input is None else None
    output.check(arguments.output, [arguments.constraint, arguments.input, arguments.model, *sources], could_be_ours)


def write(results: Iterable[Result[Any]], arguments: Namespace, constraint: Constraint[Any] | None) -> Exit:
    """Writes the text. Where that cannot hold what was asked for, it writes a row as a batch does."""
    form = answer_format(arguments, constraint)
    is_table = isinstance(form, Delimited) and constraint is not None and constraint._field_names()
    with output.replace(arguments.output) as file:
        if arguments.confidence or (is_table and not arguments.stream):
            result = _write_row(results, form, file)
        else:
            result = _write_growing(results, file)
    if result.finish_reason in _NOTES and not arguments.quiet:
        shaped = ", ".join(filter(None, result.hurried)) or "the ending"
        console.report(f"note: {_NOTES[result.finish_reason].format(shaped)}")
    return Exit.OK


def _could_be_answer(constraint: Constraint[Any] | None, content: bytes) -> bool:
    text = content.decode()
    return text.endswith("\n") and (constraint is None or constraint._can_read(text[:-1]))


def _write_row(results: Iterable[Result[Any]], form: JsonLines, file: TextIO) -> Result[Any]:
    *_, result = results
    answer = {"index": 0} | form.outcome(outcome_fields(result, form.extras))
    file.write(form.header([], [answer]) + form.line(answer))
    return result


def _write_growing(results: Iterable[Result[Any]], file: TextIO) -> Result[Any]:
    """Writes what each result adds to the one before, and returns the last."""
    last: Result[Any] = Result(None, "", [], None)
    try:
        for result in results:
            # A text may be corrected after it was shown, and a terminal's cannot be.
            added = result.text[len(last.text) :] if result.text.startswith(last.text) else f"\n{result.text}"
            print(added, end="", file=file, flush=True)
            last = result
    finally:
        if last.text or last.finish_reason is not None:
            print(file=file)
    return last
