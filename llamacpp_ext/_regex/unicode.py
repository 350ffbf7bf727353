"""Which characters the shorthand classes, the Unicode properties and case-insensitivity stand for.

No table is stored here. Python's meaning is read from `re` and `str`, and the properties from the Rust engine inside
pydantic-core, each on first use. So the sets agree with the validators that are installed, whatever their version.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from itertools import chain

import numpy as np

from .._grammar.ranges import EVERYTHING, Ranges, inverted, merged, of_characters
from .._work import cached, spend
from .dialects import ASCII, DOT_ALL, Bound, Mode

_ASCII_CLASSES = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "ascii": "\0\x7f",
    "blank": "\t\t  ",
    "cntrl": "\0\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "word": "09AZ__az",
    "xdigit": "09AFaf",
}
POSIX_CLASSES = {
    name: tuple(zip(map(ord, ends[::2]), map(ord, ends[1::2]), strict=True)) for name, ends in _ASCII_CLASSES.items()
}
_ASCII_SHORTHANDS = {"d": POSIX_CLASSES["digit"], "s": POSIX_CLASSES["space"], "w": POSIX_CLASSES["word"]}

_COMMON_SPACES = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_PYTHON_SPACES = _COMMON_SPACES + "\x1c\x1d\x1e\x1f\x85"
_SPACES = {
    Bound.LOWER: of_characters(_COMMON_SPACES),
    Bound.EXACT: of_characters(_PYTHON_SPACES),
    Bound.UPPER: of_characters(_PYTHON_SPACES + "\ufeff"),
}

_END_OF_LETTERS = 0x34000
"""Nothing from here on is a letter or a digit."""
_VARIED_BLOCKS = ((0, 0xD800), (0xE000, _END_OF_LETTERS), (0xE0000, 0xE1000))
_UNIFORM_BLOCKS = (
    *((_END_OF_LETTERS, 0xDFFFF), (0xE1000, 0xEFFFF), (0xFFFFE, 0xFFFFF), (0x10FFFE, 0x10FFFF)),  # Unassigned.
    *((0xF0000, 0xFFFFD), (0x100000, 0x10FFFD)),  # For private use.
)
_BLOCK = 0x1200
_END_OF_CASES = 0x20000
_STEPS_PER_LOOKUP = 100
_STEPS_PER_PROPERTY = 4_000


def line_ends(bound: Bound) -> Ranges:
    return of_characters("\n\r\u2028\u2029" if bound is Bound.UPPER else "\n")


@cache
def dot(mode: Mode) -> Ranges:
    return EVERYTHING if mode.flags & DOT_ALL else inverted(line_ends(mode.bound.opposite))


@cached
def shorthand(letter: str, mode: Mode) -> Ranges:
    r"""The set of \d, \s, \w or their capitals."""
    if letter.isupper():
        return inverted(shorthand(letter.lower(), mode.negated))
    if mode.flags & ASCII:
        return _ASCII_SHORTHANDS[letter]
    if letter == "s":
        return _SPACES[mode.bound]
    if mode.bound is Bound.LOWER:
        return _ASCII_SHORTHANDS[letter]
    if mode.bound is Bound.EXACT:
        return _python_set(letter)
    return merged(_python_set(letter) + (_rust_set(rf"\{letter}") or ()))


def unicode_property(name: str) -> Ranges | None:
    """A general category, script or binary property, or None if there is no such name."""
    if not re.fullmatch(r"[\w =:.-]{1,80}", name, re.ASCII):
        return None
    if name in ("Cs", "Surrogate"):
        return ()
    found = _rust_set(rf"\p{{{name}}}")
    return POSIX_CLASSES.get(name.lower()) if found is None else found


def with_other_cases(ranges: Ranges, mode: Mode) -> Ranges:
    codes, partners = _case_table(bool(mode.flags & ASCII), mode.bound is Bound.LOWER)
    cased = set(chain.from_iterable(codes[bisect_left(codes, low) : bisect_right(codes, high)] for low, high in ranges))
    others = set(chain.from_iterable(map(partners.__getitem__, cased))) - cased
    spend((len(ranges) + len(cased) + len(others)) // 8)
    return merged((*ranges, *((other, other) for other in others)))


def _characters(start: int, end: int) -> str:
    return np.arange(start, end, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


@cache
def _python_set(letter: str) -> Ranges:
    """Skips the surrogates and private use. Matching the gaps too is quicker than searching past them."""
    find = re.compile(rf"\{letter.upper()}*(\{letter}*)").finditer
    starts = (*range(0, 0xD800, _BLOCK), *range(0xF800, _END_OF_LETTERS, _BLOCK))
    runs = ((start, *run.span(1)) for start in starts for run in find(_characters(start, start + _BLOCK)))
    return merged((start + low, start + end - 1) for start, low, end in runs if low < end)


@cached
def _rust_set(escape: str) -> Ranges | None:
    from pydantic_core import SchemaError, SchemaValidator, core_schema  # Few patterns need it.

    spend(_STEPS_PER_LOOKUP)
    try:
        any_outside, any_inside = (
            SchemaValidator(core_schema.str_schema(pattern=f"[{negation}{escape}]")).isinstance_python
            for negation in ("^", "")
        )
    except SchemaError:
        return None
    spend(_STEPS_PER_PROPERTY)
    ranges = []
    for start, end in _VARIED_BLOCKS:
        text = _characters(start, end)
        high = 0
        while (low := _first(any_inside, text, high)) < len(text):
            high = _first(any_outside, text, low)
            ranges.append((start + low, start + high - 1))
    return merged((*ranges, *(block for block in _UNIFORM_BLOCKS if any_inside(chr(block[0])))))


def _first(has_any: Callable[[str], bool], text: str, start: int) -> int:
    """Galloping search for the first character from `start` on that makes `has_any` true. Otherwise the end."""
    width = 1
    while not has_any(text[start : start + width]):
        start += width
        width *= 2
        if start >= len(text):
            return len(text)
    while width := width // 2:
        if not has_any(text[start : start + width]):
            start += width
    return start


@cache
def _case_table(ascii_only: bool, mutual_only: bool) -> tuple[list[int], dict[int, list[int]]]:
    """The cased code points in order, and what each matches when case is ignored.

    `mutual_only` keeps the pairs whose cases map to each other, on which all dialects agree.
    """
    text = _characters(0, 128 if ascii_only else _END_OF_CASES)
    groups = defaultdict(list)
    for start in range(0, len(text), 128):
        block = text[start : start + 128]
        if block.lower() != block or block.upper() != block:
            for character in block:
                if not mutual_only or character.swapcase().swapcase() == character:
                    groups[character.lower()[0].upper()].append(ord(character))
    partners = {code: group for group in groups.values() if len(group) > 1 for code in group}
    return sorted(partners), partners
