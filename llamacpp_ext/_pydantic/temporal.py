"""Dates, times and durations, as patterns for the ISO 8601 forms that Pydantic reads and writes.

Dates and times have fixed-width fields in falling order, so a bound is a comparison of texts. A duration under bounds
is written either in one unit, or as Pydantic writes it, where each field is less than one of the field before.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from fractions import Fraction
from typing import Any

from pydantic import TypeAdapter

from . import patterns
from .patterns import NOTHING, one_of
from .scope import Core, Schema, Scope, text

_LEAP_YEAR = "(?:[0-9]{2}(?:0[48]|[2468][048]|[13579][26])|(?:0[48]|[2468][048]|[13579][26])00)"
_DAY_OF_YEAR = "(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
_DATE = f"(?:(?!0000)[0-9]{{4}}-{_DAY_OF_YEAR}|{_LEAP_YEAR}-02-29)"
_WHOLE_TIME = "(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]"
_OFFSET = "(?:Z|[+-](?:[01][0-9]|2[0-3]):[0-5][0-9])"
_CLOCK = "[0-9:.]*"

_MICROSECOND = timedelta(microseconds=1)
_TIME_TO_GENERATE = timedelta(hours=1)
"""A future time must still be in the future when the output is validated."""
_SECOND = 10**6
_DAY = 86_400 * _SECOND
_FIELDS = (("Y", 365 * _DAY), ("D", _DAY), ("H", 3_600 * _SECOND), ("M", 60 * _SECOND), ("S", 1))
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
    return text("".join(conditions) + _DATE)


def moment(core: Core, scope: Scope) -> Schema:
    limits = _limits(core, scope, datetime)
    if "now_op" in core:
        limits.append(_from_now(core))
    conditions = "".join(_moment_condition(name, bound) for name, bound in limits)
    return text(f"{conditions}{_DATE}T{_time(scope)}{_zone(core, scope)}")


def time_of_day(core: Core, scope: Scope) -> Schema:
    conditions = []
    for name, bound in _limits(core, scope, time):
        # On the calendar's first or last day, a step past midnight overflows instead of wrapping round.
        local = datetime.combine(date.max if name in ("gt", "le") else date.min, bound, None)
        conditions.append(_condition(name, local, _MICROSECOND, lambda value: _moment_text(value)[11:]))
        if (offset := bound.utcoffset()) is not None:
            conditions.append(f"(?={_CLOCK}{_offset_pattern(offset)}?$)")
    return text(f"{''.join(conditions)}{_time(scope)}{_zone(core, scope)}")


def duration(core: Core, scope: Scope) -> Schema:
    low, high = -_LONGEST, _LONGEST
    for name, bound in _limits(core, scope, timedelta):
        if name in ("ge", "gt"):
            low = max(low, bound // _MICROSECOND + (name == "gt"))
        else:
            high = min(high, bound // _MICROSECOND - (name == "lt"))
    for step in scope.values(core, "multiple_of"):
        first, last = -(-low // (step // _MICROSECOND)), high // (step // _MICROSECOND)
        if last - first < patterns.MAX_LISTED and len(scope.values(core, "multiple_of")) == 1:
            values = [factor * step for factor in range(first, last + 1)]
            return {"enum": TypeAdapter(list[timedelta]).dump_python(values, mode="json")}
        advice = f"Add bounds that leave at most {patterns.MAX_LISTED} values"
        scope.refuse("multipleOf", "multiple_of cannot be enforced on so many durations.", advice)
    negative = _durations(max(1, -high), -low, scope.distinct)
    return text(one_of([_durations(max(0, low), high, scope.distinct), NOTHING if low >= 0 else f"-{negative}"]))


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


def _time(scope: Scope) -> str:
    return _WHOLE_TIME + (r"(?:\.[0-9]{0,5}[1-9])?" if scope.distinct else r"(?:\.[0-9]{1,6})?")


def _zone(core: Core, scope: Scope) -> str:
    wanted = core.get("tz_constraint")
    # Python cannot compare a naive value with an aware one.
    for _, bound in scope.limits({}):
        if wanted is None and isinstance(bound, datetime | time):
            wanted = "naive" if bound.utcoffset() is None else "aware"
    if isinstance(wanted, int):
        return "Z" if scope.distinct and not wanted else _offset_pattern(timedelta(seconds=wanted))
    offset = "Z" if scope.distinct else _OFFSET
    return "" if wanted == "naive" else offset if wanted == "aware" else f"{offset}?"


def _offset_pattern(offset: timedelta) -> str:
    if not offset:
        return r"(?:Z|\+00:00)"
    minutes, seconds = divmod(abs(offset), timedelta(minutes=1))
    sign = "-" if offset < timedelta(0) else r"\+"
    return f"(?:{NOTHING})" if seconds else f"(?:{sign}{minutes // 60:02}:{minutes % 60:02})"


def _moment_condition(name: str, bound: datetime) -> str:
    """Pydantic compares instants if both sides have an offset, and otherwise the times on the clock."""

    def on_clock(shift: timedelta) -> str:
        try:
            return _condition(name, bound.replace(tzinfo=None) + shift, _MICROSECOND, _moment_text)
        except OverflowError:
            return "" if (shift < timedelta(0)) == (name in ("ge", "gt")) else NOTHING

    offset = bound.utcoffset()
    if offset is None:
        return on_clock(timedelta(0))
    # The local time decides only a day away from the bound, unless its offset is the bound's own or zero.
    margin = timedelta(days=1 if name in ("ge", "gt") else -1)
    options = [
        f"{on_clock(timedelta(0))}.*T{_CLOCK}{_offset_pattern(offset)}?$",
        f"{on_clock(-offset)}.*T{_CLOCK}{_offset_pattern(timedelta(0))}$",
        f"{on_clock(margin - offset)}.*T{_CLOCK}[+-]",
    ]
    return f"(?={one_of(options)})"


def _moment_text(value: datetime) -> str:
    return value.isoformat(timespec="microseconds")


def _condition(name: str, bound: Any, tick: timedelta, spell: Callable[[Any], str]) -> str:
    """A lookahead that holds for the texts within the bound."""
    try:
        first = bound + tick if name in ("gt", "le") else bound
    except OverflowError:
        return "" if name == "le" else NOTHING
    return f"(?{'=' if name in ('ge', 'gt') else '!'}{_from(spell(first))})"


def _from(first: str) -> str:
    """Matches the beginning of each text that is not before `first`. A text may leave out a fraction's last zeros."""
    pattern = ""
    for character in reversed(first.rstrip("0:.") if "." in first else first):
        if not character.isdigit():
            pattern = re.escape(character) + pattern
        elif character == "9":
            pattern = f"9{pattern}"
        else:
            pattern = f"(?:[{int(character) + 1}-9]|{character}{pattern})"
    return pattern


def _durations(low: int, high: int, one_spelling: bool) -> str:
    """Unsigned, from `low` to `high` microseconds."""
    if low > high:
        return NOTHING
    if low == 0 and high == _LONGEST and not one_spelling:
        return _DURATION
    options = [f"(?={_DURATION}$)P{_fields(low, high, 0)}", "PT0S" if low == 0 else NOTHING]
    if not one_spelling:
        units = (
            ("P{}W", 7 * _DAY),
            ("P{}D", _DAY),
            ("PT{}H", 3_600 * _SECOND),
            ("PT{}M", 60 * _SECOND),
            ("PT{}S", _SECOND),
        )
        options += (form.format(patterns.integers(-(-low // unit), min(high // unit, 99_999))) for form, unit in units)
    return one_of(options)


def _fields(low: int, high: int, index: int) -> str:
    """The fields from `index` on, which add up to between `low` and `high`. A field that is zero is left out."""
    letter, unit = _FIELDS[index]
    if letter == "S":
        seconds = patterns.decimals(Fraction(max(low, 1), _SECOND), Fraction(high, _SECOND), 6)
        return rf"(?:(?![0-9]+\.[0-9]*0S){seconds}S){'' if low else '?'}"

    def piece(first: int, last: int, rest_low: int, rest_high: int) -> str:
        if first > last:
            return NOTHING
        field = f"(?:{patterns.integers(max(first, 1), last)}{letter}){'' if first else '?'}" if last else ""
        rest = _fields(rest_low, rest_high, index + 1)
        return f"{field}(?:T{rest}){'' if rest_low else '?'}" if letter == "D" else field + rest

    (first, rest_low), (last, rest_high) = divmod(low, unit), divmod(high, unit)
    if first == last:
        return piece(first, last, rest_low, rest_high)
    cut_low, cut_high = rest_low > 0, rest_high < unit - 1
    return one_of(
        [
            piece(first, first, rest_low, unit - 1) if cut_low else NOTHING,
            piece(first + cut_low, last - cut_high, 0, unit - 1),
            piece(last, last, 0, rest_high) if cut_high else NOTHING,
        ]
    )
