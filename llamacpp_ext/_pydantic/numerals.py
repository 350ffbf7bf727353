"""The languages of numbers that stand inside strings, such as keys and decimals."""

from __future__ import annotations

import math
from functools import lru_cache

from .._grammar.nodes import IMPOSSIBLE, Lexeme, Node
from .._schema.sets.numbers import ranges
from .._schema.sets.numbers.multiples import multiples, remainders
from .._schema.sets.numbers.values import Exact, places_of, plain_text, simplest
from .expressions import both, literal, one_of, sequence

MAX_LISTED = 1_000


@lru_cache(maxsize=512)
def integers(low: int, high: int) -> Node:
    """Signed, and each value in one spelling."""
    return one_of(sequence("-", ranges.integers(max(1, -high), -low)), ranges.integers(max(0, low), high))


@lru_cache(maxsize=512)
def decimals(low: Exact, high: Exact, places: int, *, scientific: bool = False) -> Node:
    """Signed, with up to `places` digits after the point, and with `scientific` also as in 1.5E-7."""
    if not places:
        return integers(math.ceil(low), math.floor(high))

    def unsigned(least: Exact, most: Exact) -> Node:
        plain = ranges.decimals(least, most, places, bare=True)
        return one_of(plain, ranges.scientific(least, most, places, 2)) if scientific else plain

    if low == -high:
        return sequence("-?", unsigned(0, high))
    negative = sequence("-", unsigned(max(0, -high), -low)) if low < 0 else IMPOSSIBLE
    return one_of(negative, unsigned(max(0, low), high))


@lru_cache(maxsize=512)
def stepped(low: Exact, high: Exact, places: int, step: Exact | None) -> Node | None:
    """The `decimals` that are multiples of `step`, or None if their automaton would be large.

    It is small if the last three digits tell a multiple from other numbers, or if there are few multiples to list.
    """
    within = decimals(low, high, places)
    if step is None:
        return within
    if 1000 % remainders(step) == 0 and (step.denominator <= 1000 or step * 10 ** places_of(step) == 1):
        return both(Lexeme(multiples(step)), within)
    first, last = -(-low // step), high // step
    if last - first >= MAX_LISTED:
        return None
    listed = [plain_text(simplest(factor * step)) for factor in range(first, last + 1)]
    return both(one_of(*(sequence(literal(each), "0*" if "." in each else r"(?:\.0+)?") for each in listed)), within)
