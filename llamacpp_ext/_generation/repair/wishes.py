"""Reads the one value that a model writes when no mask holds it, with the slips of JSON that models make."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

_CONSTANTS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
# A number, a date, a time or an amount, such as -1.5e3, 2024-03-03, 10:30 or $1,234.50.
_BARE = re.compile(r"[-+$€£¥]{0,2}\.?(?:\d(?:[\w.:/+%-]|(?<=\d),(?=\d{3}(?!\d)))*)?", re.ASCII)
_ESCAPE = re.compile(r"((?:\\u[0-9a-fA-F]{4})+|\\[\"\\/bfnrt])|\\(')")
_INNER_QUOTE_FOLLOWS = " ([\n"


class Wish(NamedTuple):
    value: Any
    """A bare number is a str here, so that its digits stay as they were written."""
    written: str
    rest: str


class Unfinished(Exception):
    """The text may be the beginning of a value, and more of it is needed."""


def read_wish(text: str, *, is_final: bool) -> Wish | None:
    """The value that `text` begins with, or None if it begins with none. `is_final` means that no more text comes."""
    text = text.lstrip()
    try:
        if not text:
            raise Unfinished
        read = _string if text[0] in "\"'" else _container if text[0] in "[{" else _bare
        found = read(text + "\0" * is_final)
    except Unfinished:
        if is_final:
            return None
        raise
    return found and Wish(found[0], text[: found[1]], text[found[1] :])


def _string(text: str) -> tuple[str, int] | None:
    """Takes raw line breaks, unknown escapes, and quotation marks that open and close a phrase inside."""
    is_in_phrase = False
    for mark in re.finditer(rf"\\.|{text[0]}", text[1:], re.DOTALL):
        at, following = mark.start() + 1, text[mark.end() + 1 : mark.end() + 2]
        if len(mark[0]) == 2:
            continue
        if is_in_phrase:
            if following == ":":
                return None  # That was the next key, so the model forgot to close the string.
            is_in_phrase = False
        elif text[at - 1] in _INNER_QUOTE_FOLLOWS and following.isalnum():
            is_in_phrase = True
        elif not following and (text[at - 1] in _INNER_QUOTE_FOLLOWS or text[0] == "'"):
            break
        elif text[0] == '"' or not following.isalnum():
            return _ESCAPE.sub(lambda escape: escape[2] or json.loads(f'"{escape[1]}"'), text[1:at]), at + 1
    raise Unfinished


def _container(text: str) -> tuple[Any, int] | None:
    try:
        return json.JSONDecoder(strict=False).raw_decode(text)
    except json.JSONDecodeError as error:
        rest = text[error.pos :]
        if error.msg.startswith("Unterminated") or re.fullmatch(r"\\?[\w.+-]{0,5}", rest, re.ASCII):
            raise Unfinished from None
        return None


def _bare(text: str) -> tuple[Any, int] | None:
    for spelling, value in _CONSTANTS.items():
        if text.startswith(spelling):
            return value, len(spelling)
        if spelling.startswith(text):
            raise Unfinished
    written = bare[0] if (bare := _BARE.match(text)) else ""
    rest = text[len(written) :]
    if not rest or re.fullmatch(r",\d{1,3}", rest) or re.search(r",\d{3}$", text):
        raise Unfinished
    written = written.rstrip(".:")
    return (written, len(written)) if any(map(str.isdigit, written)) else None
