"""The numbers that a schema mentions, as both exact values and doubles.

A numeral has two readings: the exact value of its digits, and the double that most parsers round it to. Python reads
an integer exactly, and compares it exactly with a double. A numeral is within a bound only if it is under each reading.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from ...._errors import ConstraintError, LimitError

Number = int | float | Decimal
Exact = int | Fraction

MAX_DIGITS = 4000
"""On either side of the point. `json` and Pydantic refuse integers that are only a little longer."""
DECIMAL_PRECISION = 28
"""The digits of Python's default decimal context."""
LARGEST_DOUBLE = 17976931348623157 * 10**292
SMALLEST_DOUBLE = Fraction(5, 10**324)
_TOO_LARGE = 10**MAX_DIGITS


class Value(NamedTuple):
    exact: Exact
    double: float | None
    """What a parser rounds it to, if it was written with a fraction or an exponent."""

    @classmethod
    def of(cls, number: Number) -> Value:
        if isinstance(number, int):
            if abs(number) >= _TOO_LARGE:
                raise _too_long()
            return cls(int(number), None)
        written = Decimal(float.__repr__(number)) if isinstance(number, float) else number
        if not written.is_finite():
            raise ConstraintError(f"{number} is not a JSON number.")
        exponent = int(written.as_tuple().exponent)
        if written.adjusted() >= MAX_DIGITS or exponent < -MAX_DIGITS:
            raise _too_long()
        exact = simplest(Fraction(written))
        return cls(exact, _finite_double(exact) if exponent or isinstance(number, float) else None)

    @classmethod
    def computed(cls, exact: Exact) -> Value:
        return cls(exact.numerator, None) if exact.denominator == 1 else cls(exact, _finite_double(exact))

    @property
    def parsed(self) -> Exact | float:
        return self.exact if self.double is None else self.double

    def negated(self) -> Value:
        return Value(-self.exact, None if self.double is None else -self.double)

    def divides_evenly_as_double(self, step: Value) -> bool:
        """Whether a validator that works in floating point may take this for a multiple."""
        double = _finite_double(self.exact)
        if double is None or (step.double is None and self.double is None):
            return False
        return (double / step.double).is_integer() if step.double else Fraction(double) % step.exact == 0

    def as_number(self) -> Number:
        if self.double is not None and Value.of(self.double) == self:
            return self.double
        return self.exact if isinstance(self.exact, int) else Decimal(plain_text(self.exact))


class Bound(NamedTuple):
    """A maximum. A minimum is kept as a maximum of the negated number."""

    value: Value
    exclusive: bool

    def admits(self, value: Value) -> bool:
        if self.exclusive:
            return value.exact < self.value.exact and value.parsed < self.value.parsed
        return value.exact <= self.value.exact and value.parsed <= self.value.parsed

    def implies(self, other: Bound) -> bool:
        return Bound(other.value, other.exclusive and not self.exclusive).admits(self.value)

    def opposite(self) -> Bound:
        """The bound, on the negated number, that holds where this one fails."""
        return Bound(self.value.negated(), not self.exclusive)

    def last_integer(self) -> int:
        """The largest integer within the bound, for readers that keep integers exact."""
        limit = min(self.value.exact, self.value.parsed)
        return math.ceil(limit) - 1 if self.exclusive else math.floor(limit)

    def last_whole_number(self) -> int:
        """The largest integer within the bound, for readers that make doubles of integers too."""
        last = self.last_integer()
        if self.exclusive and 2**53 <= abs(last) < LARGEST_DOUBLE:
            return min(last, math.floor(self.last_decimal()))
        return last

    def last_decimal(self) -> Exact:
        """The largest value that a text with a fraction or an exponent may have."""
        exact = self.value.exact
        nearest = _finite_double(exact)
        if nearest is None or (not self.exclusive and nearest <= self.value.parsed):
            return exact
        if nearest == -sys.float_info.max:
            return 2 * exact
        if nearest == 0:
            return -SMALLEST_DOUBLE
        below = math.nextafter(nearest, -math.inf)
        gap = Fraction(nearest) - Fraction(below)
        halfway = Fraction(below) + gap / 2
        return halfway if float(halfway) == below else halfway - gap / 2**100


def simplest(value: Exact) -> Exact:
    """Arithmetic on an int is many times quicker than on a Fraction."""
    return value.numerator if value.denominator == 1 else value


def is_dyadic(value: Exact) -> bool:
    """A sum of powers of two, which floating point holds without error."""
    return value.denominator.bit_count() == 1


def least_common_multiple(steps: Sequence[Exact]) -> Exact:
    numerator = math.lcm(*(step.numerator for step in steps))
    return simplest(Fraction(numerator, math.gcd(*(step.denominator for step in steps))))


def places_of(value: Exact) -> int:
    """The digits that a terminating decimal has after its point."""
    denominator = value.denominator
    twos = (denominator & -denominator).bit_length() - 1
    return max(twos, round(math.log(denominator >> twos, 5)))


def exponent_of(value: Exact) -> int:
    """The power of ten of the first digit that is not zero."""
    value = max(value, -value)
    guess = math.floor(math.log10(value.numerator) - math.log10(value.denominator))
    return guess - (value < power_of_ten(guess)) + (value >= power_of_ten(guess + 1))


def power_of_ten(exponent: int) -> Exact:
    power: int = 10 ** abs(exponent)
    return power if exponent >= 0 else Fraction(1, power)


def plain_text(value: Exact) -> str:
    places = places_of(value)
    if not places:
        return str(value)
    whole, fraction = divmod(int(abs(value) * 10**places), 10**places)
    return f"{'-' * (value < 0)}{whole}.{fraction:0{places}}"


def _finite_double(value: Exact) -> float | None:
    try:
        return float(value)
    except OverflowError:
        return None


def _too_long() -> LimitError:
    return LimitError(f"A number has more than {MAX_DIGITS} digits before or after its point.")
