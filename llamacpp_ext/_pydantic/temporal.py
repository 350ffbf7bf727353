"""Dates, times and durations, in the ISO 8601 forms that Pydantic reads and writes.

Dates and times have fixed-width fields, the most significant first, so a bound is a lexicographic comparison. A bounded
duration is written either in one unit (PT90M), or normalised as Pydantic writes it (PT1H30M).
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from fractions import Fraction
from typing import Any

from pydantic import TypeAdapter

from .._grammar.nodes import EMPTY, IMPOSSIBLE, Node
from .._regex.assertions import END
from .._schema.sets.formats import DATE, HOUR_AND_MINUTE
from .._schema.sets.numbers.ranges import split_range
from . import numerals
from .expressions import Expression, both, literal, lookahead, one_of, optional, sequence, text
from .scope import Core, Schema, Scope

_OFFSET = f"Z|[+-]{HOUR_AND_MINUTE}"
_CLOCK = "[0-9:.]*"

_MICROSECOND = timedelta(microseconds=1)
_TIME_TO_GENERATE = timedelta(hours=1)
"""A future time must still be in the future when the output is validated."""
_SECOND = 10**6
_MINUTE, _HOUR, _DAY = 60 * _SECOND, 3_600 * _SECOND, 86_400 * _SECOND
_FIELDS = (("Y", 365 * _DAY), ("D", _DAY), ("H", _HOUR), ("M", _MINUTE), ("S", 1))
_SINGLE_UNITS = (("P", "W", 7 * _DAY), ("P", "D", _DAY), ("PT", "H", _HOUR), ("PT", "M", _MINUTE), ("PT", "S", _SECOND))
_LONGEST = 999_999 * 365 * _DAY
_DURATION = (
    r"P(?=[0-9T])(?:[0-9]{1,6}Y)?(?:[0-9]{1,6}M)?(?:[0-9]{1,6}W)?(?:[0-9]{1,8}D)?"
    r"(?:T(?=[0-9])(?:[0-9]{1,5}H)?(?:[0-9]{1,6}M)?(?:[0-9]{1,8}(?:\.[0-9]{1,6})?S)?)?"
)


def day(core: Core, scope: Scope) -> Schema:
    limits = _limits(core, scope, date)
    if "now_op" in core:
        limits.append(_from_now(core))
    conditions = (_condition(name, _date_only(bound), timedelta(days=1), date.isoformat) for name, bound in limits)
    return text(sequence(*conditions, DATE))


def moment(core: Core, scope: Scope) -> Schema:
    limits = _limits(core, scope, datetime)
    if "now_op" in core:
        limits.append(_from_now(core))
    conditions = (_moment_condition(name, bound) for name, bound in limits)
    return text(sequence(*conditions, DATE, "T", _time(scope), _zone(core, scope)))


def time_of_day(core: Core, scope: Scope) -> Schema:
    conditions = []
    for name, bound in _limits(core, scope, time):
        # On the calendar's first or last day, a step past midnight overflows instead of wrapping round.
        local = datetime.combine(date.max if name in ("gt", "le") else date.min, bound, None)
        conditions.append(_condition(name, local, _MICROSECOND, lambda value: _moment_text(value)[11:]))
        if (offset := bound.utcoffset()) is not None:
            conditions.append(lookahead(sequence(_CLOCK, optional(_offset(offset)), END)))
    return text(sequence(*conditions, _time(scope), _zone(core, scope)))


def duration(core: Core, scope: Scope) -> Schema:
    low, high = -_LONGEST, _LONGEST
    for name, bound in _limits(core, scope, timedelta):
        if name in ("ge", "gt"):
            low = max(low, bound // _MICROSECOND + (name == "gt"))
        else:
            high = min(high, bound // _MICROSECOND - (name == "lt"))
    for step in scope.values(core, "multiple_of"):
        first, last = -(-low // (step // _MICROSECOND)), high // (step // _MICROSECOND)
        if last - first < numerals.MAX_LISTED and len(scope.values(core, "multiple_of")) == 1:
            values = [factor * step for factor in range(first, last + 1)]
            return {"enum": TypeAdapter(list[timedelta]).dump_python(values, mode="json")}
        advice = f"Add bounds that leave at most {numerals.MAX_LISTED} values"
        scope.refuse("multipleOf", "multiple_of cannot be enforced on so many durations.", advice)
    negative = _durations(max(1, -high), -low, scope.distinct)
    return text(one_of(_durations(max(0, low), high, scope.distinct), sequence("-", negative)))


def _limits(core: Core, scope: Scope, kind: type) -> list[tuple[str, Any]]:
    """Pydantic also takes a bound as text or as a timestamp."""
    limits = scope.limits(core)
    return [(name, end if isinstance(end, kind) else TypeAdapter(kind).validate_python(end)) for name, end in limits]


def _date_only(bound: date) -> date:
    return bound.date() if isinstance(bound, datetime) else bound


def _from_now(core: Core) -> tuple[str, datetime]:
    seconds = core.get("now_utc_offset")
    now = datetime.now().astimezone(None if seconds is None else timezone(timedelta(seconds=seconds)))
    now = now.replace(microsecond=0)
    return ("lt", now) if core["now_op"] == "past" else ("gt", now + _TIME_TO_GENERATE)


def _time(scope: Scope) -> Node:
    return sequence(HOUR_AND_MINUTE, r":[0-5]\d", optional(r"\.\d{0,5}[1-9]" if scope.distinct else r"\.\d{1,6}"))


def _zone(core: Core, scope: Scope) -> Expression:
    wanted = core.get("tz_constraint")
    # Python cannot compare a naive value with an aware one.
    for _, bound in scope.limits({}):
        if wanted is None and isinstance(bound, datetime | time):
            wanted = "naive" if bound.utcoffset() is None else "aware"
    if isinstance(wanted, int):
        return "Z" if scope.distinct and not wanted else _offset(timedelta(seconds=wanted))
    return EMPTY if wanted == "naive" else optional("Z" if scope.distinct else _OFFSET, when=wanted != "aware")


def _offset(offset: timedelta) -> Expression:
    if not offset:
        return r"Z|\+00:00"
    minutes, seconds = divmod(abs(offset), timedelta(minutes=1))
    sign = "-" if offset < timedelta(0) else "+"
    return IMPOSSIBLE if seconds else literal(f"{sign}{minutes // 60:02}:{minutes % 60:02}")


def _moment_condition(name: str, bound: datetime) -> Node:
    """Pydantic compares instants if both sides have an offset, and otherwise the local times."""

    def local_time_within(shift: timedelta) -> Node:
        try:
            return _condition(name, bound.replace(tzinfo=None) + shift, _MICROSECOND, _moment_text)
        except OverflowError:
            return EMPTY if (shift < timedelta(0)) == (name in ("ge", "gt")) else IMPOSSIBLE

    offset, utc = bound.utcoffset(), timedelta(0)
    if offset is None:
        return local_time_within(utc)
    # A text with the bound's offset, with none or in UTC is compared exactly. Any other must clear the bound by a day.
    margin = timedelta(days=1 if name in ("ge", "gt") else -1)
    options = [
        sequence(local_time_within(utc), ".*T", _CLOCK, optional(_offset(offset)), END),
        sequence(local_time_within(-offset), ".*T", _CLOCK, _offset(utc), END),
        sequence(local_time_within(margin - offset), ".*T", _CLOCK, "[+-]"),
    ]
    return lookahead(one_of(*options))


def _moment_text(value: datetime) -> str:
    return value.isoformat(timespec="microseconds")


def _condition(name: str, bound: Any, tick: timedelta, spell: Callable[[Any], str]) -> Node:
    """A lookahead that holds for the texts within the bound. `tick` is the distance between neighbouring values."""
    try:
        first = bound + tick if name in ("gt", "le") else bound
    except OverflowError:
        return EMPTY if name == "le" else IMPOSSIBLE
    return lookahead(_not_before(spell(first)), negated=name in ("le", "lt"))


def _not_before(first: str) -> Node:
    """Matches the beginning of each text that is not before `first`. A text may leave out a fraction's last zeros."""
    rest: Node = EMPTY
    for character in reversed(first.rstrip("0:.") if "." in first else first):
        rest = sequence(literal(character), rest)
        if character.isdigit():
            rest = one_of(numerals.integers(int(character) + 1, 9), rest)
    return rest


def _durations(low: int, high: int, one_spelling: bool) -> Expression:
    """Unsigned, from `low` to `high` microseconds."""
    if low > high:
        return IMPOSSIBLE
    if low == 0 and high == _LONGEST and not one_spelling:
        return _DURATION
    options = [both(_DURATION, sequence("P", _fields(low, high, 0))), "PT0S" if low == 0 else IMPOSSIBLE]
    for start, letter, unit in () if one_spelling else _SINGLE_UNITS:
        options.append(sequence(start, numerals.integers(-(-low // unit), min(high // unit, 99_999)), letter))
    return one_of(*options)


def _fields(low: int, high: int, index: int) -> Node:
    """The fields from `index` on, which add up to between `low` and `high`. A field that is zero is left out."""
    letter, unit = _FIELDS[index]
    if letter == "S":
        seconds = numerals.decimals(Fraction(max(low, 1), _SECOND), Fraction(high, _SECOND), 6)
        return optional(sequence(lookahead(r"\d+\.\d*0S", negated=True), seconds, "S"), when=not low)
    options = []
    for (first, last), (rest_low, rest_high) in split_range(low, high, unit):
        field = optional(sequence(numerals.integers(max(first, 1), last), letter), when=not first)
        rest = _fields(rest_low, rest_high, index + 1)
        options.append(sequence(field, optional(sequence("T", rest), when=not rest_low) if letter == "D" else rest))
    return one_of(*options)
