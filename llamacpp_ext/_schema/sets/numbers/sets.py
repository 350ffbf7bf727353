"""Sets of numbers, closed under intersection and complement.

A set is a conjunction of conditions, so an intersection joins them and a complement negates each in turn. The cap
on digits is not part of a set: `lowering` applies it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import count, islice
from typing import ClassVar

from ...._errors import ConstraintError
from ...._grammar.nodes import Node
from ...._work import cached, spend
from .lowering import lower
from .values import Bound, Exact, Number, Value, least_common_multiple


@dataclass(frozen=True)
class NumberSet:
    ANY: ClassVar[NumberSet]
    INTEGER: ClassVar[NumberSet]

    maxima: frozenset[Bound] = frozenset()
    minima: frozenset[Bound] = frozenset()
    """Maxima of the negated number. There are several only where they differ by less than a double's precision."""
    integer: bool | None = None
    """True: integers, written without a fraction. False: everything but integers."""
    steps: frozenset[Value] = frozenset()
    """Members are multiples of all of these."""
    avoided_steps: frozenset[Value] = frozenset()
    """Members are multiples of none of these."""
    excluded: frozenset[Value] = frozenset()
    listed: frozenset[Value] | None = None
    """All the members. Then only `integer` is set beside it, for their spelling."""

    @staticmethod
    def at_most(bound: Number, *, exclusive: bool = False) -> NumberSet:
        if _is_infinite(bound):
            return NumberSet.ANY if bound > 0 else _NOTHING
        return NumberSet(maxima=frozenset([Bound(Value.of(bound), exclusive)]))

    @staticmethod
    def at_least(bound: Number, *, exclusive: bool = False) -> NumberSet:
        if _is_infinite(bound):
            return NumberSet.ANY if bound < 0 else _NOTHING
        return NumberSet(minima=frozenset([Bound(Value.of(bound).negated(), exclusive)]))

    @staticmethod
    def multiple_of(step: Number) -> NumberSet:
        value = Value.of(step)
        if value.exact <= 0:
            raise ConstraintError(f"must be above 0, got {step}.")
        return NumberSet(steps=frozenset([value]))

    @staticmethod
    def of(values: Iterable[Number]) -> NumberSet:
        """NaN and the infinities, which JSON cannot write, are left out."""
        listed = frozenset(Value.of(value) for value in values if is_finite(value))
        spend(len(listed))
        return NumberSet(listed=listed)

    def __and__(self, other: NumberSet) -> NumberSet:
        if self is NumberSet.ANY or self is other:
            return other
        if other is NumberSet.ANY:
            return self
        integer = other.integer if self.integer is None else self.integer
        if other.integer not in (None, integer):
            return _NOTHING
        for finite, rest in ((self, other), (other, self)):
            if finite.listed is not None:
                return NumberSet(integer=integer or None, listed=frozenset(filter(rest.holds, finite.listed)))
        spend(sum(len(each.steps) + len(each.avoided_steps) + len(each.excluded) // 8 for each in (self, other)))
        return NumberSet(
            _tightest(self.maxima, other.maxima),
            _tightest(self.minima, other.minima),
            integer,
            self.steps | other.steps,
            self.avoided_steps | other.avoided_steps,
            self.excluded | other.excluded,
        )

    def complement(self) -> list[NumberSet]:
        """Sets whose union is every other number. None of them is empty."""
        if self.listed is not None:
            return [NumberSet(excluded=self.listed)]
        if self.is_empty:
            return [NumberSet.ANY]
        parts = [NumberSet(maxima=frozenset([bound.opposite()])) for bound in sorted(self.minima, key=_order)]
        parts += [NumberSet(minima=frozenset([bound.opposite()])) for bound in sorted(self.maxima, key=_order)]
        if self.integer is not None:
            parts.append(NumberSet(integer=not self.integer))
        parts += [NumberSet(avoided_steps=frozenset([step])) for step in _in_order(self.steps)]
        parts += [NumberSet(steps=frozenset([step])) for step in _in_order(self.avoided_steps)]
        if self.excluded:
            parts.append(NumberSet(listed=self.excluded))
        return parts

    def __contains__(self, number: Number) -> bool:
        return is_finite(number) and self.holds(Value.of(number))

    @property
    @cached
    def is_empty(self) -> bool:
        members = self.members()
        return members is not None and next(members, None) is None

    def finite_values(self, limit: int) -> list[Number] | None:
        """The members in ascending order, or None if there are more than `limit`."""
        members = self.members() if self.listed is not None or (self.minima and self.maxima) else None
        if members is None:
            return [] if self.is_empty else None
        found = list(islice(members, limit + 1))
        return [value.as_number() for value in _in_order(found)] if len(found) <= limit else None

    def lower(self, *, max_digits: int) -> Node:
        """The texts of the members, with at most `max_digits` in a run unless the set's own numbers need more."""
        return lower(self, max_digits)

    @cached_property
    def step(self) -> Exact | None:
        """The least number of which all members must be multiples."""
        steps = [step.exact for step in self.steps] + [1] * (self.integer is True)
        return least_common_multiple(steps) if len(steps) > 1 else steps[0] if steps else None

    @cached_property
    def avoided(self) -> list[Exact]:
        """The numbers of which no member is a multiple."""
        return sorted({step.exact for step in self.avoided_steps} | ({1} if self.integer is False else set()))

    def holds(self, value: Value) -> bool:
        spend(1 + len(self.avoided_steps))
        exact = value.exact
        if self.listed is not None:
            return exact in self._named and self._named[exact] == value.parsed
        return (
            exact not in self._named
            and all(bound.admits(value) for bound in self.maxima)
            and all(bound.admits(value.negated()) for bound in self.minima)
            and (self.step is None or exact % self.step == 0)
            and all(exact % step for step in self.avoided)
            and not any(value.divides_evenly_as_double(step) for step in self.avoided_steps)
        )

    def members(self) -> Iterator[Value] | None:
        """The members, from an end or from zero outwards, or None if they fill an interval."""
        if self.listed is not None:
            return iter({value.exact: value for value in _in_order(self.listed)}.values())
        low = -min(bound.value.exact for bound in self.minima) if self.minima else None
        high = min(bound.value.exact for bound in self.maxima) if self.maxima else None
        if low is not None and high is not None and low >= high:
            return filter(self.holds, [min(self.maxima, key=_order).value])
        step = self.step
        if step is None:
            return None
        if any(step % avoided == 0 for avoided in self.avoided):
            return iter(())
        # Integers are compared exactly with a bound's double, which may be very many steps from its digits.
        if self.minima and step.denominator == 1:
            low = -min(bound.last_integer() for bound in self.minima)
        if self.maxima and step.denominator == 1:
            high = min(bound.last_integer() for bound in self.maxima)
        factors: Iterable[int]
        if low is None:
            factors = count(0 if high is None else high // step, -1)
        else:
            factors = count(-(-low // step)) if high is None else range(-(-low // step), high // step + 1)
        return filter(self._holds_exactly, (Value.computed(factor * step) for factor in factors))

    def _holds_exactly(self, value: Value) -> bool:
        """`holds` without rounding to doubles, which could refuse a huge run of multiples and stall the search."""
        spend(1 + len(self.avoided_steps))
        exact = value.exact
        return (
            exact not in self._named
            and not any(bound.exclusive and bound.value.exact == exact for bound in self.maxima)
            and not any(bound.exclusive and bound.value.exact == -exact for bound in self.minima)
            and all(exact % step for step in self.avoided)
        )

    @cached_property
    def _named(self) -> dict[Exact, Exact | float]:
        """Maps each listed or excluded value to what a parser reads it as."""
        return {value.exact: value.parsed for value in (self.excluded if self.listed is None else self.listed)}


NumberSet.ANY = NumberSet()
NumberSet.INTEGER = NumberSet(integer=True)
_NOTHING = NumberSet(listed=frozenset())


def _tightest(ours: frozenset[Bound], theirs: frozenset[Bound]) -> frozenset[Bound]:
    if not ours or not theirs:
        return ours or theirs
    kept: list[Bound] = []
    for bound in sorted(ours | theirs, key=_order):
        if not any(tighter.implies(bound) for tighter in kept):
            kept.append(bound)
    return frozenset(kept)


def _order(bound: Bound) -> tuple[Exact, bool, Exact | float, bool]:
    return bound.value.exact, not bound.exclusive, bound.value.parsed, bound.value.double is not None


def _in_order(values: Iterable[Value]) -> list[Value]:
    return sorted(values, key=lambda value: (value.exact, value.double is None))


def is_finite(number: Number) -> bool:
    return isinstance(number, int) or (number.is_finite() if isinstance(number, Decimal) else math.isfinite(number))


def _is_infinite(number: Number) -> bool:
    return not isinstance(number, int) and (number.is_infinite() if isinstance(number, Decimal) else math.isinf(number))
