"""How long the numerals of a set may be, and which intervals of values they cover.

A run of digits is capped at `max_digits`, or at more where a bound or a step needs it. Parsers read an integer exactly
but round any other numeral to a double, so the two kinds get separate intervals.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from .multiples import EXACT_DIGITS
from .values import LARGEST_DOUBLE, Bound, Exact, Value, exponent_of, places_of, power_of_ten

if TYPE_CHECKING:
    from .sets import NumberSet

Interval = tuple[Exact, Exact]
_LARGEST_FINITE = int(sys.float_info.max)
_MOST_WHOLE_DIGITS = 308
_MOST_PLACES = 1000


class Side(NamedTuple):
    """The magnitudes of a set's members of one sign, as closed intervals."""

    integers: tuple[tuple[int, int], ...]
    """For texts of digits alone."""
    decimals: tuple[Interval, ...]
    """For texts with a fraction or an exponent."""
    whole_digits: int


class Caps(NamedTuple):
    """The most digits after the point, without and with an exponent, and in the exponent."""

    places: int
    mantissa_places: int
    exponent_digits: int


def caps_of(numbers: NumberSet, max_digits: int) -> Caps:
    places = mantissa_places = min(max_digits, _MOST_PLACES)
    exponent_digits = min(max_digits, 3)
    bounds = [bound.value for bound in (*numbers.minima, *numbers.maxima)]
    for value in bounds:
        if _is_written_with_exponent(value):
            exponent = exponent_of(value.exact)
            mantissa_places = max(mantissa_places, places_of(value.exact * power_of_ten(-exponent)) + 1)
            exponent_digits = max(exponent_digits, len(str(abs(exponent) + 1)))
        else:
            places = max(places, places_of(value.exact))
    if numbers.step is not None:
        return Caps(max(places, places_of(numbers.step)), mantissa_places, exponent_digits)
    places = max([places, *(places_of(step) + 1 for step in numbers.avoided)])
    if numbers.minima and numbers.maxima:
        width = sum(min(bound.value.exact for bound in end) for end in (numbers.minima, numbers.maxima))
        if 0 < width * 10**places <= 1 + len(numbers.excluded) + len(numbers.avoided):
            places = 1 + max(places, *(places_of(value.exact) for value in bounds))
    return Caps(places, mantissa_places, exponent_digits)


def side_of(numbers: NumberSet, sign: int, max_digits: int) -> Side:
    """`inner` bounds limit the magnitude from below, `outer` ones from above, and `holes` are excluded values."""
    inner, outer = (numbers.minima, numbers.maxima) if sign > 0 else (numbers.maxima, numbers.minima)
    holes = sorted(
        (value if sign > 0 else value.negated() for value in numbers.excluded if sign * value.exact >= 0),
        key=lambda value: value.exact,
    )
    whole_digits = _whole_digits(numbers, sign, inner, outer, max_digits)

    largest = 10**whole_digits - 1
    if largest > _LARGEST_FINITE and not outer and all(-bound.last_integer() <= _LARGEST_FINITE for bound in inner):
        largest = _LARGEST_FINITE
    # A validator divides an integer by a step in floating point if the step is a float.
    inexact = [step for step in numbers.avoided_steps if step.double is not None]
    if whole_digits <= max(max_digits, EXACT_DIGITS):
        inexact += [step for step in numbers.steps if step.double is not None and step.exact > 1]
    if inexact:
        largest = min(largest, 10 ** max(0, EXACT_DIGITS - max(places_of(step.exact) for step in inexact)) - 1)

    last_integer = Bound.last_integer if numbers.integer else Bound.last_whole_number
    integers = [] if numbers.integer is False else _intervals(inner, outer, holes, last_integer, largest)
    decimals = [] if numbers.integer else _intervals(inner, outer, holes, Bound.last_decimal, LARGEST_DOUBLE)
    if numbers.step is not None:
        step = numbers.step
        integers = _snapped(integers, step.numerator)
        decimals = _snapped(decimals, step)
    return Side(tuple((int(low), int(high)) for low, high in integers), tuple(decimals), whole_digits)


def clipped(intervals: tuple[Interval, ...], low: Exact, high: Exact) -> list[Interval]:
    return [(max(first, low), min(last, high)) for first, last in intervals if max(first, low) <= min(last, high)]


def _intervals(
    inner: frozenset[Bound], outer: frozenset[Bound], holes: list[Value], last: Callable[[Bound], Exact], largest: int
) -> list[Interval]:
    low = max([0, *(-last(bound) for bound in inner)])
    high = min([largest, *map(last, outer)])
    intervals = []
    for hole in holes:
        intervals.append((low, min(high, last(Bound(hole, True)))))
        low = max(low, -last(Bound(hole.negated(), True)))
    return [(first, end) for first, end in (*intervals, (low, high)) if first <= end]


def _snapped(intervals: list[Interval], step: Exact) -> list[Interval]:
    """Shrinks intervals to end on multiples of `step`, which have fewer digits than a rounding boundary has."""
    ends = (
        (-(-low // step) * step, high if high == LARGEST_DOUBLE else high // step * step) for low, high in intervals
    )
    return [(low, high) for low, high in ends if low <= high]


def _whole_digits(numbers: NumberSet, sign: int, inner: frozenset[Bound], outer: frozenset[Bound], cap: int) -> int:
    needs_plain = numbers.step is not None
    magnitudes = [-bound.value.exact + bound.exclusive for bound in inner if needs_plain or _is_plain(bound)]
    magnitudes += [bound.value.exact - bound.exclusive for bound in outer if needs_plain or _is_plain(bound)]
    if numbers.step is not None:
        magnitudes.append(numbers.step)
        if not outer and (members := numbers.members()) is not None:
            magnitudes += [sign * first.exact for first in [next(members, None)] if first is not None]
    longest = max([1, *magnitudes])
    return max(min(cap, _MOST_WHOLE_DIGITS), exponent_of(longest) + 1)


def _is_plain(bound: Bound) -> bool:
    return not _is_written_with_exponent(bound.value)


def _is_written_with_exponent(value: Value) -> bool:
    """Whether `json.dumps` writes it with an exponent. Such a bound does not raise the cap on digits."""
    return value.double is not None and "e" in repr(value.double) and Value.of(value.double) == value
