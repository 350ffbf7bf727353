"""Unions of string sets or of number sets, as tuples without empty members."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

from ..faults import limited_cases
from .numbers import NumberSet
from .strings import StringSet

Scalars = TypeVar("Scalars", StringSet, NumberSet)


def intersect_all(sets: Sequence[Scalars]) -> tuple[Scalars, ...]:
    common = sets[0]
    for other in sets[1:]:
        common &= other
    return () if common.is_empty else (common,)


def intersect_unions(left: Iterable[Scalars], right: Sequence[Scalars]) -> tuple[Scalars, ...]:
    products = ((one, [one & other for other in right]) for one in left)
    # A set that lies wholly inside one on the right covers its other intersections.
    kept = ([one] if one in parts else [part for part in parts if not part.is_empty] for one, parts in products)
    return limited_cases(part for parts in kept for part in parts)


def outside(sets: Iterable[Scalars], within: tuple[Scalars, ...]) -> tuple[Scalars, ...]:
    """The part of `within` that every validator finds to be in none of `sets`."""
    for excluded in sets:
        within = intersect_unions(within, excluded.complement())
    return within
