"""Show what a constraint enforces, what it needs, and an example output."""

from __future__ import annotations

import textwrap
from argparse import ArgumentParser, Namespace
from typing import Any

from .._constraint import Constraint
from .._engine.vocabulary import Vocabulary
from .._errors import ConstraintError, LimitError
from .._schema.constraint import SchemaConstraint
from . import constraints, models
from .exits import Exit

_LONGEST_EXAMPLE = 2000


def add_arguments(parser: ArgumentParser) -> None:
    constraints.add_arguments(parser)
    models.add_arguments(parser, runs=False)


def run(arguments: Namespace) -> Exit:
    constraint = constraints.load(arguments)
    sections = (
        constraint._explain() if isinstance(constraint, SchemaConstraint) else [("Enforced", [_summary(arguments)])]
    )
    sections += [
        ("Token budget", [_budget(constraint, arguments)]),
        ("GBNF export", [_export(constraint)]),
        ("Example output (one of the shortest)", [_example(constraint)]),
    ]
    print("\n\n".join(title + "\n" + textwrap.indent("\n".join(lines), "  ") for title, lines in sections if lines))
    return Exit.OK


def _summary(arguments: Namespace) -> str:
    source = "--regex" if arguments.regex is not None else "--choice" if arguments.choice else arguments.constraint
    return f"All of {source}, on the whole output. No default narrows it."


def _budget(constraint: Constraint[Any], arguments: Namespace) -> str:
    if arguments.model is not None:
        tables = constraint.compile(models.read_vocabulary(arguments))
        return f"min_tokens: {tables.min_tokens}, the end token included."
    if constraint._program.names_token_ids:
        return "min_tokens: the grammar names tokens by id, so this needs --model."
    tables = constraint.compile(Vocabulary([bytes([byte]) for byte in range(256)] + [None], end_tokens=[256]))
    return (
        f"min_tokens: at most {tables.min_tokens}, counting a token for each byte. --model gives a model's own count."
    )


def _export(constraint: Constraint[Any]) -> str:
    try:
        constraint.to_gbnf()
    except (ConstraintError, LimitError) as error:
        return f"Not exact: {error}"
    return "Exact."


def _example(constraint: Constraint[Any]) -> str:
    try:
        text = constraint._scanner.shortest()
    except (ConstraintError, LimitError) as error:
        return f"None: {error}"
    if not text:
        return "(the empty text)" if text == "" else "None: no text matches."
    if len(text) > _LONGEST_EXAMPLE:
        return f"{text[:_LONGEST_EXAMPLE]}... ({len(text)} characters)"
    return text if text.replace("\n", "").isprintable() and text == text.strip() else f"{text!r} (quoted and escaped)"
