"""Reads what stands for one character: an escape, or a class in brackets."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from .._grammar.nodes import IMPOSSIBLE, MAX_CODE_POINT, CharSet, Literal, Node
from .._grammar.ranges import EVERYTHING, SURROGATES, Ranges, inverted, merged, without
from .._work import cached, spend
from . import unicode
from .dialects import IGNORE_CASE, Dialect, Fault, Mode

_CONTROLS = {"a": 7, "b": 8, "f": 12, "n": 10, "r": 13, "t": 9, "v": 11}
_ESCAPE = re.compile(
    r"""\\(?:
        (?P<shorthand>[dDsSwW])
      | (?P<property>[pP](?:\{[^}]{0,100}\}|[A-Za-z]))
      | (?P<pair>u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})
      | (?P<hex>x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[xu]\{[0-9a-fA-F]{1,8}\})
      | (?P<octal>[0-7]{1,3})
      | (?P<control>c[A-Za-z])
      | (?P<named>N\{[^}]{0,200}\})
      | (?P<other>.)
    )""",
    re.VERBOSE | re.DOTALL,
)
POSIX_CLASS = re.compile(r"\[:(\^?)([A-Za-z]{4,9}):\]")
_CLASS_TOKEN = re.compile(rf"\\.|{POSIX_CLASS.pattern}|\[\^?\]?|\]|&&|--|~~", re.DOTALL)
_MAX_INNER_CLASSES = 32


class Escape(NamedTuple):
    end: int
    code: int | None
    """None if it stands for a set."""
    ranges: Ranges = ()


def read_escape(pattern: str, at: int, mode: Mode) -> Escape:
    """The escape at `at`. The caller has dealt with assertions and backreferences, which classes lack."""
    found = _ESCAPE.match(pattern, at)
    if found is None:
        raise Fault("the pattern ends in a backslash", at)
    kind, text, end = found.lastgroup, found[0][1:], found.end()
    if kind == "shorthand":
        return Escape(end, None, unicode.shorthand(text, mode))
    if kind == "property":
        return Escape(end, None, _property(text, at, mode))
    if kind == "pair":
        if mode.dialect is not Dialect.ECMASCRIPT:
            return Escape(at + 6, int(text[1:5], 16))
        return Escape(end, ord(bytes.fromhex(text[1:5] + text[7:]).decode("utf-16-be")))
    if kind == "hex" or kind == "octal":
        code = int(text[1:].strip("{}"), 16) if kind == "hex" else int(text, 8)
        if code > (MAX_CODE_POINT if kind == "hex" else 0o377):
            raise Fault(f"the escape \\{text} is out of range", at)
        return Escape(end, code)
    if kind == "control":
        return Escape(end, ord(text[1]) % 32)
    if kind == "named":
        try:
            return Escape(end, ord(unicodedata.lookup(text[2:-1])))
        except (KeyError, TypeError, UnicodeError):
            raise Fault(f"no character is named {text[2:-1]!r}", at) from None
    if text in _CONTROLS:
        return Escape(end, _CONTROLS[text])
    if text.isascii() and text.isalnum() and mode.dialect is not Dialect.ECMASCRIPT:
        raise Fault(f"the escape \\{text} is unknown or incomplete", at)
    return Escape(end, ord(text))


def _property(text: str, at: int, mode: Mode) -> Ranges:
    name = text[1:].strip("{}")
    negated = (text[0] == "P") != name.startswith("^")
    ranges = unicode.unicode_property(name.removeprefix("^"))
    if ranges is None:
        raise Fault(f"no Unicode property is named {name!r}", at)
    ranges = _in_any_case(ranges, mode.negated if negated else mode)
    return inverted(ranges) if negated else ranges


def _in_any_case(ranges: Ranges, mode: Mode) -> Ranges:
    return unicode.with_other_cases(ranges, mode) if mode.flags & IGNORE_CASE else ranges


def set_node(ranges: Ranges) -> Node:
    if len(ranges) > 1 and ranges[0][0] < SURROGATES[0][0]:
        return CharSet(ranges)
    characters = without(ranges, SURROGATES)
    if len(characters) == 1 and characters[0][0] == characters[0][1]:
        return Literal(chr(characters[0][0]))
    return CharSet(ranges) if characters else IMPOSSIBLE


@lru_cache(maxsize=4096)
def character_node(code: int, mode: Mode) -> Node:
    return set_node(_in_any_case(((code, code),), mode))


def class_end(pattern: str, at: int, dialect: Dialect) -> int:
    """The offset after the bracket that closes the class at `at`."""
    depth = inner_classes = 0
    for token in _CLASS_TOKEN.finditer(pattern, at):
        text = token[0]
        if token.lastindex:  # A POSIX class, which outside other brackets is only a class of its own letters.
            if depth == 0:
                return token.end()
            continue
        opens = text[0] == "[" and (depth == 0 or dialect is Dialect.RUST)
        depth += opens
        inner_classes += opens or (dialect is Dialect.RUST and text[0] in "&-~")
        if inner_classes > _MAX_INNER_CLASSES:
            raise Fault(f"this class combines more than {_MAX_INNER_CLASSES} others", at)
        # A bracket that comes first in a class is a member, except in ECMAScript.
        if text[0] != "\\" and text[-1] == "]" and (not opens or dialect is Dialect.ECMASCRIPT):
            depth -= 1
            if depth == 0:
                return token.end()
    raise Fault("this [ is never closed", at)


@cached
def atom_node(source: str, mode: Mode) -> Node:
    """The node of a dot, an escape or a class. The offsets of faults count from its start."""
    spend(len(source))
    if source == ".":
        return CharSet(unicode.dot(mode))
    return set_node(read_escape(source, 0, mode).ranges if source[0] == "\\" else _class(source, 0, len(source), mode))


def _class(source: str, start: int, end: int, mode: Mode) -> Ranges:
    negated = source[start + 1] == "^"
    if negated:
        mode = mode.negated
    at = start + 1 + negated
    ranges, at = _members(source, at, end - 1, mode, first=True)
    while at < end - 1:
        operator = source[at]
        right, at = _members(source, at + 2, end - 1, mode.negated if operator == "-" else mode, first=False)
        spend((len(ranges) + len(right)) // 2)
        only_left = without(ranges, right)
        if operator == "~":
            ranges = merged(only_left + without(right, ranges))
        else:
            ranges = only_left if operator == "-" else without(ranges, only_left)
    return inverted(ranges) if negated else ranges


def _members(source: str, at: int, end: int, mode: Mode, *, first: bool) -> tuple[Ranges, int]:
    """The union of the members up to `end` or to one of Rust's operators, and the offset where they stop."""
    is_rust = mode.dialect is Dialect.RUST
    listed: list[tuple[int, int]] = []
    sets: dict[str, Ranges] = {}
    while first and is_rust and at < end and source[at] == "-":
        listed.append((ord("-"), ord("-")))
        at += 1
    while at < end and not (is_rust and source.startswith(("&&", "--", "~~"), at, end)):
        start = at
        at, low, ranges = _member(source, at, mode)
        spend(len(ranges) // 4)
        high = low
        is_range = at + 1 < end and source[at] == "-" and not (is_rust and source[at + 1] == "-")
        if is_range and not (is_rust and low is None):
            after, last, _ = _member(source, at + 1, mode)
            if low is not None and last is not None and low <= last:
                at, high = after, last
            elif mode.dialect is not Dialect.ECMASCRIPT or (low is not None and last is not None):
                raise Fault(f"{source[start:after]} is not a range of characters", start)
        if low is None or high is None:
            sets[source[start:at]] = ranges
        else:
            listed.append((low, high))
    # [\s\S] is any character in every dialect, though the lower bounds of \s and \S do not add up to that.
    if any(len(name) == 2 and name.swapcase() in sets for name in sets):
        return EVERYTHING, at
    listed = list(_in_any_case(merged(listed), mode)) if mode.flags & IGNORE_CASE else listed
    return merged((*listed, *(pair for ranges in sets.values() for pair in ranges))), at


def _member(source: str, at: int, mode: Mode) -> Escape:
    if source[at] == "\\":
        return read_escape(source, at, mode)
    if posix := POSIX_CLASS.match(source, at):
        if posix[2] not in unicode.POSIX_CLASSES:
            raise Fault(f"no POSIX class is named {posix[2]!r}; they are {', '.join(unicode.POSIX_CLASSES)}", at)
        ranges = _in_any_case(unicode.POSIX_CLASSES[posix[2]], mode.negated if posix[1] else mode)
        return Escape(posix.end(), None, inverted(ranges) if posix[1] else ranges)
    if source[at] != "[" or mode.dialect is not Dialect.RUST:
        return Escape(at + 1, ord(source[at]))
    end = class_end(source, at, mode.dialect)
    return Escape(end, None, _class(source, at, end, mode))
