"""Print a constraint as a llama.cpp grammar."""

import re
from argparse import ArgumentParser, Namespace

from . import constraints, output, values
from .exits import Exit

# Comments, the root rule, and then no comment or blank line.
_EXPORTED = re.compile(rb"(#.*\n)*root ::=.*\n([^#\n].*\n)*")


def add_arguments(parser: ArgumentParser) -> None:
    constraints.add_arguments(parser)
    parser.add_argument("--approximate", action="store_true", help="allow a superset where nothing exact fits")
    parser.add_argument(
        "--max-tokens", type=values.count, metavar="N", help="add the program and this budget, for the server's plugin"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="write to this file, as UTF-8")


def run(arguments: Namespace) -> Exit:
    output.check(arguments.output, [arguments.constraint], _EXPORTED.fullmatch)
    grammar = constraints.load(arguments).to_gbnf(arguments.max_tokens, approximate=arguments.approximate)
    with output.replace(arguments.output) as file:
        print(grammar.removesuffix("\n"), file=file)
    return Exit.OK
