"""Reads text and JSON as people save them, and writes files whole.

Every Unicode encoding and every kind of line end gives the same text. What cannot be read without a guess is refused
with the file, the line and the cause. `json` does the parsing; only after it fails is the text walked again, token by
token, to find the place.
"""

from __future__ import annotations

import codecs
import json
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from ._errors import ConstraintError, Error, LimitError

# UTF-32 comes first: its little-endian mark begins with that of UTF-16.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
    codecs.BOM_UTF8: "UTF-8",
}
_MAX_NUMBER_LENGTH = 100_000
_DIGITS_THAT_INT_READS = 640
_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[][{}:,]|[^][{}:,"\s]+')
_COLON = re.compile(r"\s*:\s*")
_MISTAKES = {
    r"//|/\*|#": 'JSON has no comments. Remove it, or write it as a "description"',
    r"'": "JSON strings take double quotes, not single ones",
    r"[\u201c\u201d\u201e\u2018\u2019]": 'this is a typographic quote. JSON takes the plain "',
    r"(?:True|False|None|TRUE|FALSE|NULL)\b": "JSON writes true, false and null",
    r"```": "this is a Markdown code fence. Keep only the JSON inside it",
    r"[\u00a0\u2000-\u200b\u202f\u3000\ufeff]": "this is an invisible character, not a plain space",
}
_PLAIN_WORDS = {
    "Expecting value": "expected a value",
    "Expecting ',' delimiter": "expected a comma or a closing bracket",
    "Expecting ':' delimiter": "expected a colon",
    "Expecting property name enclosed in double quotes": "expected a key in double quotes",
    "Unterminated string starting at": "this string is never closed",
    "Invalid control character at": "a string holds a raw line break or tab. Close the string, or write \\n or \\t",
    "Invalid \\escape": "JSON has no such escape. A backslash, as in a pattern, is written twice: \\\\",
    "Invalid \\uXXXX escape": "\\u takes four hexadecimal digits",
    "Extra data": "more text follows the end of the JSON value",
}


def read_text(path: str | os.PathLike[str]) -> str:
    """A file's text, with no byte-order mark and with "\\n" for every line end."""
    return unify_line_ends(decode(read_bytes(path), os.fspath(path)))


def read_json(path: str | os.PathLike[str]) -> Any:
    return parse_json(read_text(path), os.fspath(path))


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        raise ConstraintError(f"{os.fspath(path)}: cannot be read: {getattr(error, 'strerror', error)}.") from None


def write_atomically(path: Path, content: bytes) -> None:
    """The file is replaced whole or not at all, and keeps its permissions."""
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
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. Line ends stay as they are."""
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), None)
    if encoding is None:
        encoding = _unmarked_wide_encoding(data, place) if b"\0" in data else "UTF-8"
    try:
        return data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = unify_line_ends(data[: error.start].decode(encoding)).count("\n") + 1
        raise ConstraintError(
            f"{place}, line {line}: byte 0x{data[error.start]:02X} is not valid {encoding}. The file is damaged, or "
            "in a legacy encoding such as Windows-1252, which cannot be told from others. Save it as UTF-8."
        ) from None


def _unmarked_wide_encoding(data: bytes, place: str) -> str:
    """Text in any script has line ends or is mostly ASCII, and the wrong width or byte order gives neither."""
    evidence = {}
    for encoding in ("UTF-32-LE", "UTF-32-BE", "UTF-16-LE", "UTF-16-BE"):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        line_ends, ascii_count = text.count("\n") + text.count("\r"), len(text.encode("ascii", "ignore"))
        if "\0" not in text and (line_ends or 2 * ascii_count >= len(text)):
            evidence[encoding] = (line_ends, ascii_count)
    if not evidence:
        line = data.count(b"\n", 0, data.index(b"\0")) + 1
        raise ConstraintError(f"{place}, line {line}: holds a NUL byte, so it is not a text file. Save it as UTF-8.")
    return max(evidence, key=evidence.__getitem__)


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
    except _RepeatedKey as key:
        offset = _offset_of_repeated_key(text, str(key))
        cause = f"the key {str(key)!r} is given twice, with different values. Keep one"
    except _NotFinite as constant:
        offset, cause = _offset_of_token(text, str(constant)), f"{constant} is not a JSON number"
    except _HugeNumber as number:
        kind, offset, cause = LimitError, _offset_of_token(text, str(number)), "this number is too long"
    except RecursionError:
        kind, offset, cause = LimitError, _offset_of_deepest(text), "the JSON is nested too deeply"
    line, column = first_line + text.count("\n", 0, offset), offset - text.rfind("\n", 0, offset)
    raise kind(f"{place}, line {line}, column {column}: {cause}.")


def line_of(text: str, path: Iterable[str | int]) -> int:
    """The line of a valid JSON text on which the member at `path` begins, or else its nearest ancestor."""
    wanted = [str(step) for step in path]
    depth = offset = 0
    for steps, token, _ in _walk(text):
        if len(steps) == depth + 1 and depth < len(wanted) and list(map(str, steps)) == wanted[: depth + 1]:
            depth, offset = depth + 1, token.start()
    return text.count("\n", 0, offset) + 1


class _RepeatedKey(Exception):
    pass


class _NotFinite(Exception):
    pass


class _HugeNumber(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        for key, value in pairs:
            if value is not members[key] and not _is_same(value, members[key]):
                raise _RepeatedKey(key)
    return members


def _is_same(first: Any, second: Any) -> bool:
    """`==` takes true for 1."""
    if type(first) is not type(second) or first != second:
        return False
    if isinstance(first, dict):
        return all(_is_same(value, second[key]) for key, value in first.items())
    return not isinstance(first, list) or all(map(_is_same, first, second))


def _decimal(digits: str) -> Decimal:
    try:
        if len(digits) <= _MAX_NUMBER_LENGTH:
            return Decimal(digits)
    except InvalidOperation:
        pass
    raise _HugeNumber(digits)


def _integer(digits: str) -> int:
    return int(digits) if len(digits) <= _DIGITS_THAT_INT_READS else int(_decimal(digits))


def _fraction(digits: str) -> float | Decimal:
    rounded = float(digits)
    if repr(rounded) == digits:
        return rounded
    exact = _decimal(digits)
    return rounded if Decimal(repr(rounded)) == exact else exact


def _constant(name: str) -> None:
    raise _NotFinite(name)


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_int=_integer, parse_float=_fraction, parse_constant=_constant
)


def _syntax_fault(text: str, error: json.JSONDecodeError) -> tuple[int, str]:
    before, rest = text[: error.pos].rstrip(" \t\r\n"), text[error.pos :]
    if not text.strip():
        return 0, "there is no JSON here: the text is empty"
    if not rest:
        return len(before), "the JSON ends before its last bracket is closed"
    if "trailing comma" in error.msg:  # Python 3.13 and later point at the comma.
        return error.pos, "JSON allows no trailing comma. Remove it"
    if before.endswith(",") and rest.startswith(("]", "}")):
        return len(before) - 1, "JSON allows no trailing comma. Remove it"
    for pattern, cause in _MISTAKES.items():
        if re.match(pattern, rest):
            return error.pos, cause
    cause = _PLAIN_WORDS.get(error.msg, error.msg)
    return error.pos, f"{cause}, found {rest[:20].splitlines()[0]!r}" if cause.startswith("expected") else cause


def _walk(text: str) -> Iterator[tuple[list[str | int], re.Match[str], bool]]:
    """Each key and each value's first token, with the live path to it and whether it is a key."""
    steps: list[str | int] = []
    previous = ""
    for token in _TOKEN.finditer(text):
        word = token[0]
        in_array = bool(steps) and isinstance(steps[-1], int)
        if word in ("]", "}"):
            del steps[-1:]
        elif word == "," and in_array:
            steps[-1] = int(steps[-1]) + 1
        elif word not in (",", ":"):
            is_key = previous in ("{", ",") and bool(steps) and not in_array
            if is_key:
                steps[-1] = _key(word)
            yield steps, token, is_key
            if word in ("[", "{"):
                steps.append(0 if word == "[" else "")
        previous = word


def _key(word: str) -> str:
    """The walk may run on past the first fault, where a key can be anything."""
    try:
        return str(json.loads(word))
    except ValueError:
        return word


def _offset_of_token(text: str, word: str) -> int:
    return next((token.start() for token in _TOKEN.finditer(text) if token[0].startswith(word)), 0)


def _offset_of_repeated_key(text: str, key: str) -> int:
    value_at_depth: dict[int, Any] = {}
    for steps, token, is_key in _walk(text):
        if token[0] == "{":
            value_at_depth.pop(len(steps) + 1, None)
        elif is_key and steps[-1] == key and (colon := _COLON.match(text, token.end())):
            try:
                value = _DECODER.raw_decode(text, colon.end())[0]
            except (ValueError, RecursionError, _RepeatedKey, _NotFinite, _HugeNumber):  # The fault lies inside.
                continue
            if not _is_same(value_at_depth.setdefault(len(steps), value), value):
                return token.start()
    return 0


def _offset_of_deepest(text: str) -> int:
    depth = offset = 0
    for steps, token, _ in _walk(text):
        if len(steps) > depth:
            depth, offset = len(steps), token.start()
            if depth >= sys.getrecursionlimit():
                break
    return offset
