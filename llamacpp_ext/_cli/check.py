"""Say whether a text satisfies a constraint, and if not, where it fails."""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

from .._constraint import Constraint
from .._errors import ConstraintError, LimitError, ParseError
from .._files import parse_json, unify_line_ends
from . import console, constraints, values
from .exits import Exit

_LEADING_BLANK_LINES = re.compile(r"(?:[ \t]*\n)*")


def add_arguments(parser: ArgumentParser) -> None:
    constraints.add_arguments(parser, files_follow=True)
    parser.add_argument("files", nargs="*", default=[], metavar="FILE", help="texts to check; default: standard input")
    parser.add_argument("--text", type=values.text, help="check this text, exactly as it is given")
    parser.add_argument("--exact", action="store_true", help="count a file's line ends and outer blank lines")


def run(arguments: Namespace) -> Exit:
    files = list(arguments.files)
    if constraints.is_inline(arguments) and arguments.constraint is not None:
        files.insert(0, arguments.constraint)
        arguments.constraint = None
    constraint = constraints.load(arguments)
    verdicts = []
    if arguments.text is not None:
        verdicts.append(_judge(constraint, arguments.text, "--text", exact=True))
    for source in files or ([] if verdicts else ["-"]):
        verdicts.append(_judge(constraint, console.read(source), console.name_of(source), exact=arguments.exact))
    return Exit.OK if all(verdicts) else Exit.REJECTED


def _judge(constraint: Constraint[Any], text: str, place: str, *, exact: bool) -> bool:
    fault = _fault(constraint, text, place, exact)
    if fault is None:
        print(f"{place}: matches")
    else:
        console.report(fault)
    return fault is None


def _fault(constraint: Constraint[Any], text: str, place: str, exact: bool) -> str | None:
    """Reports the reading that gets furthest, at its place in the whole file."""
    unified = text if exact else unify_line_ends(text)
    mismatches = []
    for start, reading in [(0, text)] if exact else _readings(text, unified):
        mismatch = constraint._scanner.mismatch(reading)
        if mismatch is None:
            return _validator_fault(constraint, reading, place)
        if start is not None:
            moved = replace(mismatch, text=unified[:start] + reading, offset=start + mismatch.offset)
            mismatches.append((moved, reading))
    furthest, reading = max(mismatches, key=lambda pair: pair[0].offset)
    return "\n".join(filter(None, [f"{place}, {furthest}", _diagnosis(constraint, reading, unified, place)]))


def _readings(text: str, unified: str) -> list[tuple[int | None, str]]:
    """What the author of a file may have meant, since editors add and drop line ends at will.

    Each has its offset in `unified`, or None if it is not a part of that.
    """
    blank = _LEADING_BLANK_LINES.match(unified)
    start = blank.end() if blank else 0
    lines = unified[start:].split("\n")
    while lines and not lines[-1].strip(" \t"):
        lines.pop()
    bare = "\n".join(lines)
    return [(None, text), (start, bare), (0, unified), (None, unified.removesuffix("\n")), (None, bare + "\n")]


def _validator_fault(constraint: Constraint[Any], text: str, place: str) -> str | None:
    try:
        constraint._value(text)
    except ParseError as error:
        return f"{place}: {error}"
    return None


def _diagnosis(constraint: Constraint[Any], reading: str, whole: str, place: str) -> str | None:
    """For a JSON constraint: why the text is not JSON at all, or that it fails on its form alone."""
    if not hasattr(constraint, "_diagnose"):
        return None
    try:
        parse_json(whole, place)
    except (ConstraintError, LimitError) as error:
        return str(error)
    diagnosis: str | None = constraint._diagnose(reading)
    return diagnosis
