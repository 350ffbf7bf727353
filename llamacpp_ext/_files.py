"""Reads text and JSON files, with errors that name the file and the line, and writes files whole."""

from __future__ import annotations

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from decimal import Decimal, InvalidOperation
from itertools import count
from pathlib import Path
from typing import Any

from ._errors import ConstraintError, Error, LimitError

_MAX_NUMBER_LENGTH = 100_000
_DIGITS_THAT_INT_READS = 640
_NOT_A_SEPARATOR = re.compile(r"[^\s,:\ufeff]|\Z")


def read_text(path: str | os.PathLike[str]) -> str:
    """A file's text, with no byte-order mark and with "\\n" for every line end."""
    return unify_line_ends(decode(read_bytes(path), os.fspath(path)))


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        raise ConstraintError(f"{os.fspath(path)}: cannot be read: {getattr(error, 'strerror', error)}.") from None


def write_atomically(path: Path, content: bytes) -> None:
    """The file is replaced whole or not at all, and keeps its permissions. A link or a device is written through."""
    if path.exists() and not path.is_file():
        path.write_bytes(content)
        return
    path = path.resolve() if path.is_symlink() else path
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def unify_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode(data: bytes, place: str) -> str:
    """UTF-8, or UTF-16 or UTF-32 with a byte-order mark. Line ends stay as they are."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        text = error.object[: error.start].decode(error.encoding)
        cause = f"byte 0x{error.object[error.start]:02X} is not valid {error.encoding.upper()}"
    else:
        if "\0" not in text:
            return text
        text, cause = text.partition("\0")[0], "holds a NUL byte: it is not a text file, or it is UTF-16 with no mark"
    line = unify_line_ends(text).count("\n") + 1
    raise ConstraintError(f"{place}, line {line}: {cause}. Save it as UTF-8.")


def parse_json(text: str, place: str, *, first_line: int = 1) -> Any:
    """The value of a JSON text that begins on `first_line` of `place`.

    No number is rounded. An integer is an int. Any other is a float if that float's `repr` has the value that was
    written, and otherwise a Decimal. A key may be repeated only with the same value.
    """
    text = text.removeprefix("\ufeff")
    kind: type[Error] = ConstraintError
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        offset, cause = _syntax_fault(text, error)
    except _Refusal as refusal:
        kind, offset, cause = refusal.kind, _offset_of(refusal, text), str(refusal)
    except RecursionError:
        kind, offset, cause = LimitError, _next_token(text, 0), "the JSON is nested too deeply"
    line, column = first_line + text.count("\n", 0, offset), offset - text.rfind("\n", 0, offset)
    raise kind(f"{place}, line {line}, column {column}: {cause}.")


def line_of(text: str, path: Iterable[str | int]) -> int:
    """The line of a valid JSON text on which the member at `path` begins, or else its nearest ancestor."""
    offset, start = 0, _next_token(text, 0)
    for step in map(str, path):
        found = next((offsets for key, *offsets in _members(text, start) if key == step), None)
        if found is None:
            break
        offset, start = found
    return text.count("\n", 0, offset) + 1


def is_same_json(left: Any, right: Any) -> bool:
    """Unlike `==`, this tells true from 1, and compares parts that are shared in memory only once."""
    pending, seen = [(left, right)], set()
    while pending:
        left, right = pending.pop()
        if left is right or (id(left), id(right)) in seen:
            continue
        seen.add((id(left), id(right)))
        if type(left) is not type(right):
            return False
        if isinstance(left, dict) and left.keys() == right.keys():
            pending += [(value, right[key]) for key, value in left.items()]
        elif isinstance(left, list | tuple) and len(left) == len(right):
            pending += zip(left, right, strict=True)
        elif isinstance(left, dict | list | tuple) or left != right:
            return False
    return True


class _Refusal(Exception):
    """Raised by the decoder's hooks, which are not told where in the text they are."""

    def __init__(self, cause: str, kind: type[Error] = ConstraintError, repeated_key: str | None = None) -> None:
        super().__init__(cause)
        self.kind, self.repeated_key = kind, repeated_key


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        for key, value in pairs:
            if not is_same_json(value, members[key]):
                raise _Refusal(f"the key {key!r} is given twice, with different values. Keep one", repeated_key=key)
    return members


def _decimal(digits: str) -> Decimal:
    try:
        if len(digits) <= _MAX_NUMBER_LENGTH:
            return Decimal(digits)
    except InvalidOperation:
        pass
    raise _Refusal("this number is too long", LimitError)


def _integer(digits: str) -> int:
    return int(digits) if len(digits) <= _DIGITS_THAT_INT_READS else int(_decimal(digits))


def _fraction(digits: str) -> float | Decimal:
    rounded = float(digits)
    if repr(rounded) == digits:
        return rounded
    exact = _decimal(digits)
    return rounded if Decimal(repr(rounded)) == exact else exact


def _constant(name: str) -> None:
    raise _Refusal(f"{name} is not a JSON number")


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_int=_integer, parse_float=_fraction, parse_constant=_constant
)


def _syntax_fault(text: str, error: json.JSONDecodeError) -> tuple[int, str]:
    before, rest = text[: error.pos].rstrip(), text[error.pos :]
    if not rest:
        return len(before), "the JSON ends before it is complete" if before else "the text is empty"
    if "trailing comma" in error.msg or (before.endswith(",") and rest[0] in "]}"):  # `json` says so from Python 3.13.
        return text.rindex(",", 0, error.pos + 1), "JSON allows no trailing comma. Remove it"
    return error.pos, f"{error.msg.removesuffix(' at')} at {rest[:20]!r}"


def _offset_of(refusal: _Refusal, text: str) -> int:
    """Descends into the member that the decoder refuses, until it reaches a number or a repeated key."""
    start = _next_token(text, 0)
    while True:
        earlier: dict[str, Any] = {}
        for key, member_start, value_start in _members(text, start):
            try:
                value = _DECODER.raw_decode(text, value_start)[0]
            except _Refusal:
                start = value_start
                break
            if key == refusal.repeated_key and not is_same_json(earlier.setdefault(key, value), value):
                return member_start
        else:
            return start


def _members(text: str, start: int) -> Iterator[tuple[str, int, int]]:
    """For the object or array at `start`: each key or index, with the offsets of its member and of its value."""
    offset = start + 1
    for index in count() if text[start] in "{[" else ():
        key, member_start = str(index), _next_token(text, offset)
        if text[member_start] in "]}":
            return
        if text[start] == "{":
            key, offset = _DECODER.raw_decode(text, member_start)
        offset = _next_token(text, offset)
        yield key, member_start, offset
        offset = _DECODER.raw_decode(text, offset)[1]


def _next_token(text: str, offset: int) -> int:
    return next(_NOT_A_SEPARATOR.finditer(text, offset)).start()
