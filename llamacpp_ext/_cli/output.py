"""Writes to --output without destroying a file that this program did not write.

A grammar or an answer carries no mark of its author, so its SHA-256 is kept in a hidden file beside it.
"""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Literal, TextIO

from . import console
from .exits import UsageError

WAY_OUT = "Name another --output, or delete this one to start again."
_LARGEST_RESULT = 1 << 30


def is_file(name: str | None) -> bool:
    """False for standard output, a pipe or a device."""
    return name is not None and name != "-" and (os.path.isfile(name) or not os.path.exists(name))


def check(name: str | None, sources: Iterable[str | None], could_be_ours: Callable[[bytes], object] | None) -> None:
    """Finds out before any slow work that the result could not be kept, or would replace somebody else's file."""
    if name is None or name == "-":
        return
    if os.path.isdir(name):
        raise UsageError(f"--output {name} is a directory.")
    if not name or not os.path.isdir(os.path.dirname(name) or "."):
        raise UsageError(f"--output {name}: there is no such directory.")
    if not os.path.isfile(name):
        return
    for source in sources:
        if source and os.path.isfile(source) and os.path.samefile(source, name):
            raise UsageError(f"--output would overwrite {source}.")
    if could_be_ours is not None:
        with suppress(UnicodeError):
            if os.path.getsize(name) < _LARGEST_RESULT and (not (old := _unsigned_content(name)) or could_be_ours(old)):
                return
        raise UsageError(f"--output would overwrite {name}, which this command did not write. {WAY_OUT}")


def open_text(name: str, mode: Literal["a", "w"]) -> TextIO:
    """A lone surrogate in JSON is written as its escape."""
    return open(name, mode, encoding="utf-8", errors="backslashreplace", newline="\n")


@contextmanager
def replace(name: str | None) -> Iterator[TextIO]:
    """Opens the file, or standard output for None and "-". What is not known to be ours is copied first."""
    if name is None or name == "-":
        yield sys.stdout
        return
    if os.path.isfile(name) and (content := _unsigned_content(name)):
        copies = (f"{os.path.realpath(name)}.~{number}~" for number in count(1))
        with open(copy := next(path for path in copies if not os.path.lexists(path)), "xb") as backup:
            shutil.copymode(name, copy)
            backup.write(content)
        console.report(f"note: what {name} held is kept in {copy}.")
    try:
        with open_text(name, "w") as file:
            yield file
    finally:
        with suppress(OSError):  # Without a signature, the next run makes a copy.
            if os.path.isfile(name):
                _signature(name).unlink(missing_ok=True)
                _signature(name).write_text(sha256(Path(name).read_bytes()).hexdigest())


def _unsigned_content(name: str) -> bytes:
    content = Path(name).read_bytes()
    with suppress(OSError):
        if _signature(name).read_bytes() == sha256(content).hexdigest().encode():
            return b""
    return content


def _signature(name: str) -> Path:
    path = Path(name).resolve()
    return path.with_name(f".{path.name}.{console.PROGRAM}")
