"""Picks the subcommand, and turns whatever ends it into a message and an exit code."""

from __future__ import annotations

import argparse
import sys
import traceback
from collections.abc import Sequence
from importlib import metadata

from .._errors import BackendError, BudgetError, Error, ParseError
from . import check, compile, console, explain, extract, gbnf, generate, llama_server, serve
from .exits import Exit

_COMMANDS = {
    "extract": extract,
    "generate": generate,
    "gbnf": gbnf,
    "check": check,
    "compile": compile,
    "explain": explain,
    "serve": serve,
    "llama-server": llama_server,
}
_EXITS = {ParseError: Exit.REJECTED, BackendError: Exit.BACKEND, BudgetError: Exit.BUDGET, Error: Exit.BAD_INPUT}


def main(argv: Sequence[str] | None = None) -> int:
    console.prepare()
    try:
        code = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        console.report("interrupted")
        return Exit.INTERRUPTED
    except BrokenPipeError:
        console.abandon_output()
        return Exit.CLOSED_PIPE
    except Error as error:
        console.report(f"error: {error}")
        return next(code for kind, code in _EXITS.items() if isinstance(error, kind))
    except OSError as error:
        console.report(f"error: {error.filename or 'output'}: {error.strerror or error}.")
        console.abandon_output()
        return Exit.BAD_INPUT
    except Exception:
        traceback.print_exc()  # Python's own exit code for this is 1, which here means "does not match".
        return Exit.BUG


def _run(argv: list[str]) -> int:
    if argv[:1] == ["llama-server"]:
        return llama_server.launch(argv[1:])
    parser = argparse.ArgumentParser(
        prog=console.PROGRAM, description="Structured generation for local language models.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {_version()}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, command in _COMMANDS.items():
        command.add_arguments(
            subparsers.add_parser(name, help=command.__doc__, description=command.__doc__, allow_abbrev=False)
        )
    try:
        if not argv or argv[0] not in _COMMANDS:
            parser.parse_args(argv)
            parser.error(f"the command comes first: {', '.join(_COMMANDS)}")
        # Only a parser without subcommands lets options stand between the file names.
        arguments = subparsers.choices[argv[0]].parse_intermixed_args(argv[1:])
    except SystemExit as stop:
        return Exit.BAD_INPUT if stop.code else Exit.OK
    code: int = _COMMANDS[argv[0]].run(arguments)
    return code


def _version() -> str:
    try:
        return metadata.version("llamacpp-ext")
    except metadata.PackageNotFoundError:
        return "(not installed)"
