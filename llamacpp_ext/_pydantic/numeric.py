"""int, float, Decimal, Fraction and complex.

Pydantic reads a JSON number into a Decimal by way of a double, and a string exactly, so a Decimal is offered in both
forms, each limited to the values that stay valid when read that way. A key is always a string.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from .._errors import ConstraintError
from .._grammar.nodes import Node
from .._regex.assertions import END
from .._schema.sets.numbers.multiples import EXACT_DIGITS
from .._schema.sets.numbers.values import (
    DECIMAL_PRECISION,
    Exact,
    Value,
    exponent_of,
    is_dyadic,
    least_common_multiple,
    places_of,
    power_of_ten,
    simplest,
)
from . import numerals
from .expressions import both, literal, lookahead, one_of, optional, repeat, sequence, text
from .scope import Core, Schema, Scope, all_of, any_of

Limits = list[tuple[str, Any]]

KEYWORDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_TOLERATED = 2**23
"""Pydantic lets a float miss a multiple by 1e-9. Below this, neighbouring doubles are closer than that."""
_MOST_DIGITS = 100
_SHORTEST_DECIMAL = r"0|-?[1-9]\d*|-?\d+\.\d*[1-9]"
_SHORTEST_FLOAT = r"(?!-0\.0\Z)-?\d{1,7}\.(?:0|\d{0,7}[1-9])"
"""One spelling for each value, and few enough digits that a double tells them all apart."""
_DENOMINATORS = (*range(2, 33), 64, 100)


def integer(core: Core, scope: Scope) -> Schema:
    limits, step = _limits(core, scope), (_step(core, scope) or 1).numerator
    if scope.is_key:
        low, high = _closed(limits, 1, _cap(scope))
        return text(_key(low, high, 0, None if step == 1 else step, scope))
    return all_of([{"type": "integer"}, *_bounds(limits), {} if step == 1 else {"multipleOf": step}])


def floating(core: Core, scope: Scope) -> Schema:
    limits, step = _limits(core, scope), _step(core, scope)
    is_exact = step is None or is_dyadic(step)
    if not is_exact and scope.pending("multiple_of"):
        problem = "this multiple_of follows a validator or a union, where Pydantic allows no rounding error."
        scope.refuse("multipleOf", problem, "Put the constraint directly on the float")
    if scope.is_key:
        return _float_key(limits, step, scope)
    # Larger integers that differ in JSON can be one float.
    exact = [_smaller_than(2**53)] if scope.distinct and not _stays_within(limits, 2**53) else []
    schema = all_of([{"type": "number"}, *_bounds(limits), *exact])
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


def decimal(core: Core, scope: Scope) -> Schema:
    limits, step = _limits(core, scope), _step(core, scope)
    shapes = _decimal_shapes(core, step, scope)
    strings = [_decimal_strings(limits, step, *shape, scope) for shape in shapes]
    language = None if None in strings else one_of(*filter(None, strings))
    if scope.is_key:
        if language is None:
            _refuse_step_on_key(scope)
            return {"type": "string"}
        return text(both(_SHORTEST_DECIMAL, language) if scope.distinct else language)
    # Each shape costs an automaton. Beyond a double's precision they differ little, so only some are offered.
    stride = 1 if len(shapes) <= EXACT_DIGITS + 1 else len(shapes) // 4
    numbers = [_decimal_numbers(limits, step, *shape) for shape in shapes[::-stride]]
    return any_of(numbers if language is None or scope.distinct else [*numbers, text(language)])


def fraction(core: Core, scope: Scope) -> Schema:
    limits, step = _limits(core, scope), _step(core, scope)
    digits = _cap(scope)
    if step is not None and step.numerator > 1:
        return integer(core, scope)
    if not limits and step is None and not scope.distinct:
        options = [sequence("-?", _digits(digits), optional(sequence("/", numerals.integers(1, 10**digits - 1))))]
    else:
        options = [numerals.integers(*map(int, _closed(limits, 1, digits)))]
        nearest = {_exact(value).denominator * factor for _, value in limits for factor in (1, 2)}
        for denominator in sorted({*_DENOMINATORS, *nearest, 1 if step is None else step.denominator} - {1}):
            low, high = _closed(limits, Fraction(1, denominator), digits)
            if low <= high and not scope.distinct and (step is None or step.denominator % denominator == 0):
                numerators = numerals.integers(int(low * denominator), int(high * denominator))
                options.append(sequence(numerators, literal(f"/{denominator}")))
    strings = text(one_of(*options))
    if scope.is_key or scope.distinct:
        return strings
    return any_of([all_of([{"type": "number" if step is None else "integer"}, *_bounds(limits)]), strings])


def complex_number(core: Core, scope: Scope) -> Schema:
    cap = _cap(scope)
    real = sequence(numerals.integers(0, 10**cap - 1), optional(sequence(r"\.", _digits(cap))))
    return text(sequence("-?", real, optional(one_of("j", sequence("[+-]", real, "j")))))


def _digits(most: int) -> Node:
    return repeat(r"\d", 1, most)


def _exact(number: Any) -> Exact:
    return simplest(number) if isinstance(number, Fraction) else Value.of(number).exact


def _float_key(limits: Limits, step: Exact | None, scope: Scope) -> Schema:
    toward = {"gt": math.inf, "lt": -math.inf}
    limits = [(f"{name[0]}e", math.nextafter(end, toward[name]) if name in toward else end) for name, end in limits]
    cap = _cap(scope)
    places = cap if step is None else max(1, places_of(step))
    low, high = _closed(limits, power_of_ten(-places), cap)
    if step is not None:
        low, high = max(low, 1 - _TOLERATED), min(high, _TOLERATED - 1)
    language = _key(low, high, places, step, scope)
    return text(both(_SHORTEST_FLOAT, language) if scope.distinct else language)


def _decimal_shapes(core: Core, step: Exact | None, scope: Scope) -> list[tuple[int | None, int | None]]:
    """The most digits before and after the point, for each place where the point may stand. None is no limit."""
    digits = min(scope.values(core, "max_digits"), default=None)
    places = min(scope.values(core, "decimal_places"), default=None)
    shapes: list[tuple[int | None, int | None]] = [(None, places)]
    if digits is not None and places is not None:
        shapes = [(max(0, digits - places), min(digits, places))]
    elif digits is not None:
        wholes = range(digits + 1) if digits < min(2 * scope.options.max_digits, _MOST_DIGITS) else [digits // 2]
        shapes = [(whole, digits - whole) for whole in wholes]
    if step is not None:
        # Pydantic divides by the step, and the quotient must fit Decimal's default precision.
        room = max(0, DECIMAL_PRECISION - 1 - places_of(step))
        shapes = [(room if whole is None else min(whole, room), after) for whole, after in shapes]
    return [(whole and min(whole, _MOST_DIGITS), after and min(after, _MOST_DIGITS)) for whole, after in shapes]


def _decimal_numbers(limits: Limits, step: Exact | None, whole: int | None, places: int | None) -> Schema:
    if step is not None:
        # A longer number may be read back as a neighbour that is no multiple.
        whole = min(whole or 0, max(0, EXACT_DIGITS - places_of(step)))
    steps = ([] if step is None else [step]) + ([] if places is None else [power_of_ten(-places)])
    parts: list[Schema] = [{"type": "number"}, *_bounds(limits)]
    if steps:
        parts.append({"multipleOf": _json_number(least_common_multiple(steps))})
    if whole is not None:
        parts.append(_smaller_than(10**whole))
    if whole == 0:
        parts.append({"not": {"const": 0}})  # Pydantic counts one digit before the point in a bare zero.
    return all_of(parts)


def _decimal_strings(
    limits: Limits, step: Exact | None, whole: int | None, places: int | None, scope: Scope
) -> Node | None:
    cap = _cap(scope)
    needed = [places_of(_exact(value)) + (name in ("gt", "lt")) for name, value in limits]
    allowed = max([cap, places_of(step or 1), *needed]) if places is None else places
    unit = power_of_ten(-allowed)
    low, high = _closed(limits, unit, cap if whole is None else whole)
    if whole is not None:
        low, high = max(low, unit - 10**whole), min(high, 10**whole - unit)
    if step is None and whole is None and places is None:
        return numerals.decimals(low, high, allowed, scientific=True)
    language = numerals.stepped(low, high, allowed, step)
    return sequence(lookahead(sequence("-?0", END), negated=True), language) if whole == 0 and language else language


def _key(low: Exact, high: Exact, places: int, step: Exact | None, scope: Scope) -> Node:
    language = numerals.stepped(low, high, places, step)
    if language is None:
        _refuse_step_on_key(scope)
    return language or numerals.decimals(low, high, places)


def _refuse_step_on_key(scope: Scope) -> None:
    advice = f"Add bounds that leave at most {numerals.MAX_LISTED} keys"
    scope.refuse("multipleOf", "this multiple_of cannot be enforced on a key.", advice)


def _closed(limits: Limits, unit: Exact, whole_digits: int) -> tuple[Exact, Exact]:
    """The first and last multiples of `unit` within the limits, and within `whole_digits` where there is no limit."""
    lows, highs = [], []
    for name, value in limits:
        units = Fraction(_exact(value)) / unit
        if name in ("ge", "gt"):
            lows.append((math.ceil(units) if name == "ge" else math.floor(units) + 1) * unit)
        else:
            highs.append((math.floor(units) if name == "le" else math.ceil(units) - 1) * unit)
    largest = 10 ** max([whole_digits, *(exponent_of(end) + 1 for end in lows + highs if end)]) - unit
    return max(lows, default=-largest), min(highs, default=largest)


def _bounds(limits: Limits) -> Iterable[Schema]:
    for name, value in limits:
        exact = _exact(value)
        number = value if isinstance(value, float) else _json_number(exact)
        # A bound that no double represents becomes an exclusive bound on the nearest double.
        yield {KEYWORDS[name if _exact(number) == exact else f"{name[0]}t"]: number}


def _json_number(value: Exact) -> int | float:
    return value.numerator if value.denominator == 1 else float(value)


def _step(core: Core, scope: Scope) -> Exact | None:
    steps = scope.values(core, "multiple_of")
    if not all(0 < abs(step) < math.inf for step in steps):
        raise ConstraintError(f"{scope.path}: multiple_of must be finite and not 0.")
    return least_common_multiple([_exact(abs(step)) for step in steps]) if steps else None


def _limits(core: Core, scope: Scope) -> Limits:
    """Without the infinite ones, which hold for every JSON number or for none."""
    limits = []
    for name, value in scope.limits(core):
        if not isinstance(value, float | Decimal) or Decimal(value).is_finite():
            limits.append((name, value))
        elif value != (math.inf if name in ("le", "lt") else -math.inf):
            raise scope.no_json_form(f"no JSON number satisfies {name}={value}.")
    return limits


def _cap(scope: Scope) -> int:
    return min(scope.options.max_digits, _MOST_DIGITS)


def _smaller_than(magnitude: int) -> Schema:
    return {"exclusiveMinimum": -magnitude, "exclusiveMaximum": magnitude}


def _stays_within(limits: Limits, magnitude: int) -> bool:
    return {name[0] for name, value in limits if abs(value) < magnitude} == {"g", "l"}
