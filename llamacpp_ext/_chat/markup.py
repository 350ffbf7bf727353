"""Compares pieces of rendered templates.

Templates are careless with whitespace, so comparisons skip it. They go by atoms (a whole tag, a word, or any other
character), so that the common part of `<|channel|>` and `<|constrain|>` is nothing, and not `<|c`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import takewhile
from operator import eq

from .._compose.tags import TAG

# Slots: characters that stand, in a delimiter, for what differs from call to call.
NAME, ID, INDEX, KEY = SLOTS = "\ue000\ue001\ue002\ue003"

_ATOM = re.compile(rf"(?![^\s>\]]*[{SLOTS}])(?:{TAG.pattern})|[^\W_]+|\S")
_BEFORE_VALUES = re.compile(rf"[^{SLOTS}\n{{]*")


def atoms(text: str) -> list[re.Match[str]]:
    return list(_ATOM.finditer(text))


def tags(text: str) -> list[re.Match[str]]:
    return [atom for atom in atoms(text) if TAG.fullmatch(atom[0])]


def squeezed(text: str) -> str:
    return "".join(text.split())


def shared_start(text: str, other: str) -> int:
    """Where, in `text`, the atoms that both begin with end."""
    mine = atoms(text)
    count = _count_shared(_ATOM.findall(text), _ATOM.findall(other))
    return mine[count - 1].end() if count else 0


def shared_end(text: str, other: str) -> int:
    """Where, in `text`, the atoms that both end with begin."""
    mine = atoms(text)[::-1]
    count = _count_shared(_ATOM.findall(text)[::-1], _ATOM.findall(other)[::-1])
    return mine[count - 1].start() if count else len(text)


def starts_with(text: str, start: str) -> bool:
    return squeezed(text).startswith(squeezed(start))


def ends_with(text: str, end: str) -> bool:
    """False for a blank `end`, which tells nothing."""
    return bool(end.strip()) and squeezed(text).endswith(squeezed(end))


def without_start(text: str, start: str) -> str:
    """`text` after `start` and the whitespace that `start` ends with. All of `text` if it begins otherwise."""
    if not starts_with(text, start):
        return text
    visible = [at + 1 for at, character in enumerate(text) if not character.isspace()]
    rest = text[[0, *visible][len(squeezed(start))] :]
    return rest[_count_shared(rest, start[len(start.rstrip()) :]) :]


def without_end(text: str, end: str) -> str:
    return without_start(text[::-1], end[::-1])[::-1]


def marker(delimiter: str) -> str:
    """The beginning by which a delimiter is recognised in free text: up to the end of its first tag, if it has one."""
    line = _BEFORE_VALUES.match(delimiter.lstrip())
    text = line[0] if line else ""
    found = tags(text)
    return text[: found[0].end()] if found else text.rstrip(" [")


def _count_shared(first: Iterable[str], second: Iterable[str]) -> int:
    return sum(takewhile(bool, map(eq, first, second)))
