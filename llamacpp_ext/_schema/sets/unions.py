"""Unions of string sets or of number sets, as tuples without empty members."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

from ..faults import MAX_CASES, too_complex
from .numbers import NumberSet
from .strings import StringSet

Scalars = TypeVar("Scalars", StringSet, NumberSet)


def intersect_all(sets: Sequence[Scalars]) -> tuple[Scalars, ...]:
    common = sets[0]
    for other in sets[1:]:
        common &= other
    return () if common.is_empty else (common,)


def intersect_unions(left: Iterable[Scalars], right: Sequence[Scalars]) -> tuple[Scalars, ...]:
    found: dict[Scalars, None] = {}
    for one in left:
        parts = [one & other for other in right]
        found.update(dict.fromkeys([one] if one in parts else (part for part in parts if not part.is_empty)))
        if len(found) > MAX_CASES:
            raise too_complex(f"the schema has more than {MAX_CASES:,} alternatives for one value")
    return tuple(found)


def outside(sets: Iterable[Scalars], within: tuple[Scalars, ...]) -> tuple[Scalars, ...]:
    """The part of `within` that is surely in none of `sets`."""
    for excluded in sets:
        within = intersect_unions(within, excluded.complement())
    return within
