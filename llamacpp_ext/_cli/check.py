"""Say whether a text satisfies a constraint, and if not, where it fails."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._constraint import Constraint
from .._errors import ConstraintError, LimitError, ParseError
from .._files import parse_json, unify_line_ends
from .._schema.constraint import SchemaConstraint
from . import console, constraints, values
from .exits import Exit


def add_arguments(parser: ArgumentParser) -> None:
    constraints.add_arguments(parser, files_follow=True)
    parser.add_argument("files", nargs="*", default=[], metavar="FILE", help="texts to check; default: standard input")
    parser.add_argument("--text", type=values.text, help="check this text, exactly as it is given")
    parser.add_argument("--exact", action="store_true", help="count a file's line ends and blank lines")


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
    """Editors add and drop line ends at will, so a file may match in any of several readings."""
    unified = text if exact else unify_line_ends(text)
    lines = unified.split("\n")
    kept = range(len(lines)) if exact else _lines_that_count(lines, is_json=isinstance(constraint, SchemaConstraint))
    bare = "\n".join(lines[number] for number in kept)
    readings = [text] if exact else [bare, bare + "\n", unified.removesuffix("\n"), unified, text]
    mismatches = []
    for reading in dict.fromkeys(readings):
        mismatch = constraint._scanner.mismatch(reading)
        if mismatch is None:
            return _validator_fault(constraint, reading, place)
        mismatches.append(mismatch)
    furthest = max(mismatches[:2], key=lambda mismatch: mismatch.offset)
    line = bare.count("\n", 0, furthest.offset)
    skipped = kept[line] - line if kept else 0
    in_file = replace(furthest, text="\n" * skipped + furthest.text, offset=skipped + furthest.offset)
    return "\n".join(filter(None, [f"{place}, {in_file}", _diagnosis(constraint, bare, unified, place)]))


def _lines_that_count(lines: list[str], *, is_json: bool) -> Sequence[int]:
    """A blank line means nothing in JSON. In other text it may, unless it is at the start or the end."""
    filled = [number for number, line in enumerate(lines) if line.strip(" \t")]
    return filled if is_json or not filled else range(filled[0], filled[-1] + 1)


def _validator_fault(constraint: Constraint[Any], text: str, place: str) -> str | None:
    try:
        constraint._value(text)
    except ParseError as error:
        return f"{place}: {error}"
    return None


def _diagnosis(constraint: Constraint[Any], reading: str, whole: str, place: str) -> str | None:
    """For a JSON constraint: why the text is not JSON at all, or that it fails on its form alone."""
    if not isinstance(constraint, SchemaConstraint):
        return None
    try:
        parse_json(whole, place)
    except (ConstraintError, LimitError) as error:
        return f"It is not JSON: {error}"
    return constraint._diagnose(reading)
