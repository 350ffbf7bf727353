"""Print a constraint as a llama.cpp grammar."""

from argparse import ArgumentParser, Namespace

from . import console, constraints
from .exits import Exit


def add_arguments(parser: ArgumentParser) -> None:
    constraints.add_arguments(parser)
    parser.add_argument("--approximate", action="store_true", help="allow a superset where nothing exact fits")
    parser.add_argument("-o", "--output", metavar="FILE", help="write to this file, as UTF-8")


def run(arguments: Namespace) -> Exit:
    console.check_output(arguments.output, [arguments.constraint])
    grammar = constraints.load(arguments).to_gbnf(approximate=arguments.approximate)
    with console.open_output(arguments.output) as file:
        print(grammar.removesuffix("\n"), file=file)
    return Exit.OK
