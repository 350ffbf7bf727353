"""Extract a value from a text, or one from each row of a table. With a list of choices, it classifies."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from .._constraint import Constraint
from .._generation.extraction import Extraction
from .._generation.result import Result
from .._quotes import unquoted
from . import constraints, options, single, values
from .batch.prompts import Layout, Row, read_rows
from .batch.recipe import text_digest
from .batch.run import run_batch
from .batch.tables import spellings_of
from .batch.template import Template
from .exits import Exit, UsageError
from .options import flags, given

_DEFAULT_COLUMN = "text"


def add_arguments(parser: ArgumentParser) -> None:
    parser.set_defaults(command="extract", image=[], stream=False)
    constraints.add_arguments(parser)
    group = parser.add_argument_group("text")
    group.add_argument(
        "-p",
        "--text",
        "--prompt",
        type=values.text,
        metavar="TEXT",
        help="default: standard input. Beside --input, a template such as '{subject}: {body}'",
    )
    group.add_argument("--text-file", "--prompt-file", metavar="FILE", help="the same, as a whole file")
    group.add_argument("-i", "--input", metavar="FILE", help="a batch: CSV, TSV, JSON, JSON Lines, or lines in a .txt")
    group.add_argument("--column", type=values.text, metavar="NAME", help=f"of --input; default: {_DEFAULT_COLUMN}")
    group.add_argument("--instructions", type=values.text, metavar="TEXT", help="what the constraint does not say")
    group.add_argument("--examples", metavar="FILE", help="rows with a text and its value, in any form of --input")
    group.add_argument("--verbatim", action="store_true", help="every free string is a quote from the text")
    options.add_arguments(parser, streams=False)


def run(arguments: Namespace) -> Exit:
    if len(sources := given(arguments, "text", "text_file", "column")) > 1:
        raise UsageError(f"give only one of {flags(sources)}.")
    if arguments.column is not None and arguments.input is None:
        raise UsageError("--column names a column of --input, which is missing.")
    options.check(arguments)
    spec = constraints.load(arguments)
    arguments.has_spans = arguments.verbatim or bool(spec._program.quoted)
    shape = unquoted(spec)  # What every answer fits, whatever its text.
    single.check_output(arguments, shape, [arguments.text_file, arguments.examples])
    examples = [] if arguments.examples is None else _read_examples(arguments.examples, shape)
    task = {"instructions": arguments.instructions, "examples": examples, "verbatim": arguments.verbatim}
    try:
        opening = Extraction("", spec, **task).messages("")
    except (TypeError, ValueError) as error:
        raise UsageError(f"{arguments.examples}: {error}" if examples else str(error)) from None
    call = task | options.for_call(arguments)

    def ask(host: options.Host, rows: list[Row]) -> list[Result[Any]]:
        results: list[Result[Any]] = host.extract([str(row.prompt) for row in rows], spec, **call)
        return results

    if arguments.input is None:
        text = _read_text(arguments)
        return single.write([options.one_host(arguments, shape).extract(text, spec, **call)], arguments, shape)
    template = Template.of_column(arguments.column or _DEFAULT_COLUMN)
    if given(arguments, "text", "text_file"):
        template = Template.parse(_read_text(arguments))
    own_options = {
        "instructions": arguments.instructions,
        "examples": text_digest(opening[1:-1]) if examples else None,
        "verbatim": arguments.verbatim or None,
        "descriptions": text_digest(spec.describe()),
    }
    return run_batch(arguments, shape, Layout(template, _DEFAULT_COLUMN, has_images=False), ask, own_options)


def _read_text(arguments: Namespace) -> str:
    return single.read(arguments.text, arguments.text_file, "text", "--text, --text-file")


def _read_examples(source: str, shape: Constraint[Any]) -> list[tuple[str, Any]]:
    """A value may also be given as the text of the answer, which is all that a table's cell can hold."""
    examples = []
    for row in read_rows(source, Layout(Template.of_column(_DEFAULT_COLUMN), _DEFAULT_COLUMN, has_images=False)):
        if row.fault is not None or len(names := spellings_of("value", row.fields)) != 1:
            raise UsageError(row.fault or f'{row.place}: an example needs a "text" and a "value".')
        value = row.fields[names[0]]
        if isinstance(value, str) and shape.matches(value):
            value = shape.parse(value)
        examples.append((str(row.prompt), value))
    return examples
