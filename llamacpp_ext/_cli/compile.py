"""Save a constraint's token tables for one model's vocabulary."""

from argparse import ArgumentParser, Namespace

from . import console, constraints, models, output
from .exits import Exit, UsageError


def add_arguments(parser: ArgumentParser) -> None:
    constraints.add_arguments(parser)
    models.add_arguments(parser, runs=False)
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="the file for TokenTables.load")


def run(arguments: Namespace) -> Exit:
    if arguments.model is None:
        raise UsageError("tables are made for one vocabulary. Name its model with --model.")
    name = "./-" if arguments.output == "-" else arguments.output
    output.check(name, [arguments.constraint, arguments.model], lambda old: old.startswith(b"LXTABLES"))
    tables = constraints.load(arguments).compile(models.read_vocabulary(arguments))
    tables.save(arguments.output)
    console.report(f"wrote {arguments.output}; min_tokens is {tables.min_tokens}")
    return Exit.OK
