"""Expressions for the unsigned numerals whose values lie in a closed range.

A range of equally long runs of digits splits on its first digit into at most three: 237-581 is 2 then 37-99, 3-4 then
any two digits, and 5 then 00-81. Whole numbers, fractions, mantissas and exponents are all built by that recursion.
"""

from __future__ import annotations

import math
from functools import lru_cache

from ...._grammar.constructors import alternation, optional, repeat, sequence
from ...._grammar.nodes import IMPOSSIBLE, Alternation, CharSet, Literal, Node, Repeat, Sequence
from .values import Exact, exponent_of, power_of_ten

POINT = Literal(".")
EXPONENT_MARK = CharSet(((ord("E"), ord("E")), (ord("e"), ord("e"))))
_SHORT_RUN = 24
"""A longer run is cut in half rather than after one digit, which keeps an expression shallow and nearly linear."""


def integers(low: int, high: int) -> Node:
    """Without leading zeros."""
    if low > high:
        return IMPOSSIBLE
    first, last = str(low), str(high)
    if len(first) == len(last):
        return _runs(first, last)
    if low == 0 and len(last) > 2:
        return alternation(_digit("0", "0"), integers(1, high))
    shortest = len(first) + (first.rstrip("0") != "1")
    longest = len(last) - bool(last.strip("9"))
    options = []
    if shortest > len(first):
        options.append(_runs(first, "9" * len(first)))
    if shortest <= longest:
        options.append(sequence(_digit("1", "9"), digits(shortest - 1, longest - 1)))
    if longest < len(last):
        options.append(_runs("1".ljust(len(last), "0"), last))
    return alternation(*options)


def decimals(low: Exact, high: Exact, places: int, *, bare: bool = False) -> Node:
    """With from 1 to `places` digits after the point, or if `bare`, also without a point."""
    scale = 10**places
    options = []
    for wholes, (least, most) in split_range(math.ceil(low * scale), math.floor(high * scale), scale):
        fraction = sequence(POINT, _fractions(f"{least:0{places}}", f"{most:0{places}}"))
        options.append(sequence(integers(*wholes), optional(fraction) if bare and not least else fraction))
    return alternation(*options)


def split_range(low: int, high: int, unit: int) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """Splits a range into at most three, each a range of quotients by `unit` with one range of remainders."""
    (first, low_rest), (last, high_rest) = divmod(low, unit), divmod(high, unit)
    if first >= last:
        return [((first, last), (low_rest, high_rest))] if low <= high else []
    cut_low, cut_high = low_rest > 0, high_rest < unit - 1
    before, after = [((first, first), (low_rest, unit - 1))] * cut_low, [((last, last), (0, high_rest))] * cut_high
    first, last = first + cut_low, last - cut_high
    return before + [((first, last), (0, unit - 1))] * (first <= last) + after


def scientific(low: Exact, high: Exact, places: int, exponent_digits: int) -> Node:
    """With one digit, not 0, before the point."""
    if high <= 0 or low > high:
        return IMPOSSIBLE
    last = exponent_of(high)
    first = exponent_of(low) if low else min(last, -(10**exponent_digits))
    nearly_ten = 10 - power_of_ten(-places)
    low_mantissa = low * power_of_ten(-first) if low else 1
    high_mantissa = high * power_of_ten(-last)

    def piece(lowest: Exact, highest: Exact, first_exponent: int, last_exponent: int) -> Node:
        exponent = exponents(first_exponent, last_exponent, exponent_digits)
        return IMPOSSIBLE if exponent is IMPOSSIBLE else sequence(_mantissas(lowest, highest, places), exponent)

    if first == last:
        return piece(low_mantissa, high_mantissa, first, last)
    cut_low, cut_high = low_mantissa > 1, high_mantissa < nearly_ten
    return alternation(
        piece(low_mantissa, nearly_ten, first, first) if cut_low else IMPOSSIBLE,
        piece(1, nearly_ten, first + cut_low, last - cut_high),
        piece(1, high_mantissa, last, last) if cut_high else IMPOSSIBLE,
    )


@lru_cache(maxsize=256)
def exponents(low: int, high: int, most_digits: int) -> Node:
    """The mark, a sign and digits, which may begin with zeros."""
    if low > high:
        return IMPOSSIBLE
    negative = sequence(Literal("-"), _padded(max(-high, 0), -low, most_digits))
    positive = sequence(optional(Literal("+")), _padded(max(low, 0), high, most_digits))
    return sequence(EXPONENT_MARK, alternation(negative, positive))


@lru_cache(maxsize=256)
def digits(fewest: int, most: int | None) -> Node:
    return repeat(_digit("0", "9"), fewest, most)


@lru_cache(maxsize=64)
def _mantissas(low: Exact, high: Exact, places: int) -> Node:
    return decimals(low, high, places, bare=True)


def _padded(low: int, high: int, most_digits: int) -> Node:
    """Runs of up to `most_digits` digits, with any leading zeros."""
    if low == 0 and high >= 10**most_digits - 1:
        return digits(1, most_digits)
    options = []
    for length in range(1, most_digits + 1):
        values = integers(max(low, 10 ** (length - 1) if length > 1 else 0), min(high, 10**length - 1))
        options.append(sequence(repeat(_digit("0", "0"), 0, most_digits - length), values))
    return alternation(*options)


@lru_cache(maxsize=64)
def _digit(low: str, high: str) -> Node:
    return Literal(low) if low == high else CharSet(((ord(low), ord(high)),))


def _runs(low: str, high: str) -> Node:
    """The runs of digits from `low` to `high`, which have one length."""
    if len(low) == 1:
        return _digit(low, high)
    if low == high:
        return Literal(low)
    if not low.strip("0") and not high.strip("9"):
        return digits(len(low), len(low))
    if len(low) <= _SHORT_RUN and (not low.strip("0") or not high.strip("9")):
        return _one_sided(low, high, may_stop=False)
    return alternation(*(sequence(_runs(*heads), _runs(*tails)) for heads, tails in _split(low, high)))


def _fractions(low: str, high: str) -> Node:
    """The runs of one digit or more that lie from `low` to `high` once they are filled up with zeros."""
    if len(low) == 1:
        return _digit(low, high)
    if not high.strip("0"):
        return repeat(_digit("0", "0"), 1, len(low))
    if not low.strip("0") and not high.strip("9"):
        return digits(1, len(low))
    if len(low) <= _SHORT_RUN and (not low.strip("0") or not high.strip("9")):
        return _one_sided(low, high, may_stop=True)
    options = []
    for heads, tails in _split(low, high):
        tail = _fractions(*tails)
        if tails[0].strip("0"):
            options.append(sequence(_runs(*heads), tail))
        elif len(heads[0]) == 1:
            options.append(sequence(_runs(*heads), optional(tail)))
        else:
            options += (sequence(_runs(*heads), tail), _fractions(*heads))
    return alternation(*options)


def _one_sided(low: str, high: str, *, may_stop: bool) -> Node:
    """`_runs`, or with `may_stop` `_fractions`, where only one end is a bound. Nearly all of a long range is such.

    It is built from the last digit that matters backwards: a run repeats the bound's digit and goes on, or leaves it.
    """
    is_upper = bool(high.strip("9"))
    bound, size = high.rstrip("9") if is_upper else low.rstrip("0"), len(low)
    ends = ("0", bound[-1]) if is_upper else (bound[-1], "9")
    node = _free_after(*ends, size - len(bound), may_stop)
    for place in reversed(range(len(bound) - 1)):
        digit = bound[place]
        node = Sequence((_digit(digit, digit), Repeat(node, 0, 1) if may_stop and is_upper else node))
        if digit != ("0" if is_upper else "9"):
            ends = ("0", chr(ord(digit) - 1)) if is_upper else (chr(ord(digit) + 1), "9")
            node = Alternation((node, _free_after(*ends, size - place - 1, may_stop)))
    return node


@lru_cache(maxsize=1024)
def _free_after(low: str, high: str, count: int, may_stop: bool) -> Node:
    """A digit from `low` to `high`, then `count` of any digit, or with `may_stop` up to that many."""
    return sequence(_digit(low, high), digits(0 if may_stop else count, count))


def _split(low: str, high: str) -> list[tuple[tuple[str, str], tuple[str, str]]]:
    """Up to three ranges of heads, each with the range of the tails that may follow it."""
    cut = 1 if len(low) <= _SHORT_RUN else len(low) // 2
    rest = len(low) - cut
    return [
        ((f"{first:0{cut}}", f"{last:0{cut}}"), (f"{least:0{rest}}", f"{most:0{rest}}"))
        for (first, last), (least, most) in split_range(int(low), int(high), 10**rest)
    ]
