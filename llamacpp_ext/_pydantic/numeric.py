"""int, float, Decimal, Fraction and complex.

Pydantic reads a JSON number into a Decimal by way of a double, and a string exactly, so a Decimal is offered in both
forms, each within what that reading keeps valid. A key is always a string.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from typing import Any

from .._schema.numbers.multiples import EXACT_DIGITS
from .._schema.numbers.values import Exact, Value, exponent_of, places_of, plain_text, power_of_ten, simplest
from . import patterns
from .site import Core, Schema, Site, all_of, any_of, text

Limits = list[tuple[str, Any]]

KEYWORDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_TOLERATED = 2**23
"""Pydantic lets a float miss a multiple by 1e-9. Below this, neighbouring doubles are closer than that."""
_DECIMAL_PRECISION = 28
_DENOMINATORS = (*range(2, 33), 64, 100)


def integer(core: Core, site: Site) -> Schema:
    limits, step = _finite(site.limits(core)), _common_step([1, *site.values(core, "multiple_of")])
    if site.is_key:
        low, high = _closed(limits, 1, site.options.max_digits)
        return _key(_numerals(low, high, 0, None if step == 1 else step), low, high, 0, site)
    return all_of([{"type": "integer"}, *_bounds(limits), {} if step == 1 else {"multipleOf": step}])


def floating(core: Core, site: Site) -> Schema:
    limits, steps = _finite(site.limits(core)), site.values(core, "multiple_of")
    step = _common_step(steps) if steps else None
    is_exact = step is None or step.denominator.bit_count() == 1
    if not is_exact and site.pending("multiple_of"):
        problem = f"multiple_of={steps[-1]} follows a validator or a union, where Pydantic allows no rounding error."
        site.refuse("multipleOf", problem, "Put the constraint directly on the float")
    if site.is_key:
        # Few enough digits that a double tells all of these apart.
        places = 8 if step is None else max(1, places_of(step))
        low, high = _closed(limits, power_of_ten(-places), min(6, site.options.max_digits))
        schema = _key(_numerals(low, high, places, step), low, high, places, site)
        return all_of([schema, text(r"0\.0|-?[1-9][0-9]*\.0|.*\..*[1-9]")]) if site.distinct else schema
    schema = all_of([{"type": "number"}, *_bounds(limits)])
    if step is None:
        return schema
    schema["multipleOf"] = float(step)
    if is_exact or _stays_within(limits, _TOLERATED):
        return schema
    options = [_smaller_than(_TOLERATED)]
    if step.numerator == 1 and abs(Fraction(float(step)) / step - 1) <= Fraction(1, 2**54):
        # The step's own error is too small to move a product away from a whole number.
        options.append({"multipleOf": 1} | _smaller_than(10 ** max(0, EXACT_DIGITS - places_of(step))))
    return schema | {"allOf": [*schema.get("allOf", ()), any_of(options)]}


def decimal(core: Core, site: Site) -> Schema:
    limits, steps = _finite(site.limits(core)), site.values(core, "multiple_of")
    step = _common_step(steps) if steps else None
    digits = min(site.values(core, "max_digits"), default=None)
    places = min(site.values(core, "decimal_places"), default=None)
    shapes: list[tuple[int | None, int | None]] = [(None, places)]
    if digits is not None and places is not None:
        shapes = [(max(0, digits - places), min(digits, places))]
    elif digits is not None:
        shapes = [(whole, digits - whole) for whole in range(digits + 1)]
    if step is not None:
        # Pydantic divides by the step in the default context.
        room = _DECIMAL_PRECISION - 1 - places_of(step)
        shapes = [(max(0, room if whole is None else min(whole, room)), after) for whole, after in shapes]

    strings = [_decimal_strings(limits, step, *shape, site) for shape in shapes]
    if site.is_key and None in strings:
        site.refuse("multipleOf", f"multiple_of={steps[0]} cannot be enforced on a key.", "Add close bounds")
        return {"type": "string"}
    options = [] if site.is_key else [_decimal_numbers(limits, step, *shape) for shape in shapes]
    if None not in strings:
        options.append(text(patterns.one_of(filter(None, strings))))
    if site.distinct and not site.is_key:
        return any_of(options[: len(shapes)])
    if site.distinct:
        return all_of([options[0], text(r"0|-?[1-9][0-9]*|-?[0-9]+\.[0-9]*[1-9]")])
    return any_of(options)


def fraction(core: Core, site: Site) -> Schema:
    limits, steps = _finite(site.limits(core)), site.values(core, "multiple_of")
    step = _common_step(steps) if steps else None
    digits = site.options.max_digits
    if step is not None and step.numerator > 1:
        return integer(core, site)
    if not limits and step is None and not site.distinct:
        options = [f"-?[0-9]{{1,{digits}}}(?:/[1-9][0-9]{{0,{digits - 1}}})?"]
    else:
        options = [patterns.integers(*map(int, _closed(limits, 1, digits)))]
        nearest = {exact_value(value).denominator * factor for _, value in limits for factor in (1, 2)}
        for denominator in sorted({*_DENOMINATORS, *nearest, 1 if step is None else step.denominator} - {1}):
            low, high = _closed(limits, Fraction(1, denominator), digits)
            if low <= high and not site.distinct and (step is None or step.denominator % denominator == 0):
                options.append(f"{patterns.integers(int(low * denominator), int(high * denominator))}/{denominator}")
    strings = text(patterns.one_of(options))
    if site.is_key or site.distinct:
        return strings
    return any_of([all_of([{"type": "number" if step is None else "integer"}, *_bounds(limits)]), strings])


def complex_number(core: Core, site: Site) -> Schema:
    cap = site.options.max_digits
    real = rf"(?:0|[1-9][0-9]{{0,{cap - 1}}})(?:\.[0-9]{{1,{cap}}})?"
    return text(f"-?{real}(?:j|[+-]{real}j)?")


def exact_value(number: Any) -> Exact:
    return simplest(number) if isinstance(number, Fraction) else Value.of(number).exact


def _decimal_numbers(limits: Limits, step: Exact | None, whole: int | None, places: int | None) -> Schema:
    if step is not None:
        # A longer number may be read back as a neighbour that is no multiple.
        whole = min(whole or 0, max(0, EXACT_DIGITS - places_of(step)))
    steps = ([] if step is None else [step]) + ([] if places is None else [power_of_ten(-places)])
    parts: list[Schema] = [{"type": "number"}, *_bounds(limits)]
    if steps:
        parts.append({"multipleOf": _json_number(_common_step(steps))})
    if whole is not None:
        parts.append(_smaller_than(10**whole))
    if whole == 0:
        parts.append({"not": {"const": 0}})  # Pydantic counts one digit before the point in a bare zero.
    return all_of(parts)


def _decimal_strings(
    limits: Limits, step: Exact | None, whole: int | None, places: int | None, site: Site
) -> str | None:
    cap = site.options.max_digits
    needed = [places_of(exact_value(value)) + (name in ("gt", "lt")) for name, value in limits]
    allowed = max([cap, places_of(step or 1), *needed]) if places is None else places
    unit = power_of_ten(-allowed)
    low, high = _closed(limits, unit, cap if whole is None else whole)
    if whole is not None:
        low, high = max(low, unit - 10**whole), min(high, 10**whole - unit)
    if step is None and whole is None and places is None:
        return patterns.decimals(low, high, allowed, scientific=True)
    numerals = _numerals(low, high, allowed, step)
    return f"(?!-?0$){numerals}" if whole == 0 and numerals is not None else numerals


def _numerals(low: Exact, high: Exact, places: int, step: Exact | None) -> str | None:
    """None if the step is beyond a pattern."""
    within = patterns.decimals(low, high, places)
    if step is None:
        return within
    if (multiples := patterns.multiples(step)) is None:
        first, last = -(-low // step), high // step
        if last - first >= patterns.MAX_LISTED:
            return None
        listed = (plain_text(simplest(factor * step)) for factor in range(first, last + 1))
        multiples = patterns.one_of(
            numeral.replace(".", r"\.") + ("0*" if "." in numeral else r"(?:\.0+)?") for numeral in listed
        )
    return f"(?=(?:{multiples})$){within}"


def _key(numerals: str | None, low: Exact, high: Exact, places: int, site: Site) -> Schema:
    if numerals is None:
        advice = f"Add bounds that leave at most {patterns.MAX_LISTED} keys"
        site.refuse("multipleOf", "this multiple_of cannot be enforced on a key.", advice)
    return text(numerals or patterns.decimals(low, high, places))


def _closed(limits: Limits, unit: Exact, whole_digits: int) -> tuple[Exact, Exact]:
    """The first and last multiples of `unit` within the limits, and within `whole_digits` where there is no limit."""
    lows, highs = [], []
    for name, value in limits:
        units = Fraction(exact_value(value)) / unit
        if name in ("ge", "gt"):
            lows.append((math.ceil(units) if name == "ge" else math.floor(units) + 1) * unit)
        else:
            highs.append((math.floor(units) if name == "le" else math.ceil(units) - 1) * unit)
    largest = 10 ** max([whole_digits, *(exponent_of(end) + 1 for end in lows + highs if end)]) - unit
    return max(lows, default=-largest), min(highs, default=largest)


def _bounds(limits: Limits) -> Iterable[Schema]:
    for name, value in limits:
        exact = exact_value(value)
        number = value if isinstance(value, float) else _json_number(exact)
        # A bound that no double spells is replaced by the nearest one, and that double is left out.
        yield {KEYWORDS[name if exact_value(number) == exact else f"{name[0]}t"]: number}


def _json_number(value: Exact) -> int | float:
    return value.numerator if value.denominator == 1 else float(value)


def _common_step(steps: Iterable[Any]) -> Exact:
    def least_multiple(first: Exact, second: Exact) -> Exact:
        return Fraction(math.lcm(first.numerator, second.numerator), math.gcd(first.denominator, second.denominator))

    return simplest(reduce(least_multiple, [exact_value(abs(step)) for step in steps]))


def _finite(limits: Limits) -> Limits:
    return [(name, value) for name, value in limits if not isinstance(value, float | Decimal) or math.isfinite(value)]


def _smaller_than(magnitude: int) -> Schema:
    return {"exclusiveMinimum": -magnitude, "exclusiveMaximum": magnitude}


def _stays_within(limits: Limits, magnitude: int) -> bool:
    return {name[0] for name, value in limits if abs(value) < magnitude} == {"g", "l"}
