"""Runs a batch, from its input file to its answers."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

from ..._client.pool import model_file
from ..._constraint import Constraint
from ..._generation.result import Result
from .. import models, options, output
from ..exits import Exit
from .answers import Answers, AnswersFile, AnswersStream
from .formats import JsonLines, format_for
from .progress import record_outcomes
from .prompts import Layout, Row, read_rows
from .recipe import constraint_digests, content_digest
from .schedule import Notify, over_servers, together

Ask = Callable[[options.Host, list[Row]], list[Result[Any]]]


def run_batch(
    arguments: Namespace, constraint: Constraint[Any] | None, layout: Layout, ask: Ask, own_options: dict[str, Any]
) -> Exit:
    """`own_options` are the command's own flags that shape an answer, as plain data."""

    def work(notify: Notify) -> None:
        if model is None:
            over_servers(servers, lambda server, row: ask(server, [row])[0], pending, arguments.parallel, notify)
        else:
            together(partial(ask, model), pending, notify)

    rows = read_rows(arguments.input, layout)
    servers = options.servers(arguments, constraint)
    form = answer_format(arguments, constraint)
    answers: Answers = AnswersStream(arguments.output, form, rows)
    if output.is_file(arguments.output):
        images = {name: content_digest(beside_input(name, arguments)) for row in rows for name in row.images}
        shaping = options.settings(arguments) | options.given(arguments, "context") | own_options
        recipe = {
            "command": arguments.command,
            "constraint": constraint_digests(constraint),
            "model": (arguments.model or model_file(servers)) if servers else content_digest(arguments.model),
            "row_images": images,
            "options": shaping | (layout.template.as_option() if layout.template else {}),
        }
        answers = AnswersFile(arguments.output, form, rows, layout.seen, constraint, recipe)
    pending = answers.pending()
    model = None if servers or not pending else models.load(arguments, constraint)  # A finished batch loads none.
    return record_outcomes(work, answers, form.extras, len(rows), len(pending), quiet=arguments.quiet)


def answer_format(arguments: Namespace, constraint: Constraint[Any] | None) -> JsonLines:
    wanted = {
        "confidence": arguments.confidence,
        "spans": arguments.has_spans,
        "reasoning": arguments.thinking,
        "hurried": constraint is not None,
    }
    fields = [] if constraint is None else constraint._field_names()
    return format_for(arguments.output, fields, [name for name, is_wanted in wanted.items() if is_wanted])


def beside_input(name: str, arguments: Namespace) -> str:
    return os.path.join(os.path.dirname(arguments.input), name)
