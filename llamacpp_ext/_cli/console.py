"""The standard streams, on any console and in any pipeline."""

from __future__ import annotations

import io
import os
import sys
from contextlib import suppress

from .._files import decode, read_bytes
from .exits import UsageError

PROGRAM = "llamacpp-ext"


def prepare() -> None:
    """Files and pipes get UTF-8 and "\\n" whatever the locale. A terminal shows what it cannot as an escape."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, io.StringIO())
    if isinstance(sys.stdout, io.TextIOWrapper):
        if sys.stdout.isatty():
            sys.stdout.reconfigure(errors="backslashreplace")
        else:
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def report(message: str) -> None:
    with suppress(OSError):
        print(f"{PROGRAM}: {message}", file=sys.stderr, flush=True)


def abandon_output() -> None:
    """Python flushes standard output once more as it exits, and would complain if that failed again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def name_of(source: str) -> str:
    return "standard input" if source == "-" else source


def read(source: str) -> str:
    """The text of a file, or of standard input for "-", with its line ends as they are."""
    if source != "-":
        return decode(read_bytes(source), source)
    if sys.stdin is None or sys.stdin.closed:
        raise UsageError("standard input is closed or was already read. Give - for one argument only.")
    with sys.stdin.buffer as stream:
        return decode(stream.read(), name_of(source))
