"""Lowers a set of numbers to one lexeme, or to literals if it has few members.

Bounds become a regular expression of nodes, which is also what GBNF export prints. A `multipleOf` (a step) becomes an
automaton that is intersected with it, or subtracted from it if negated. Caps on digits are unrolled into states, so
that token tables need no counter.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from ...._automata import NO_TEXT, determinize, difference, intersect, union
from ...._errors import LimitError
from ...._grammar.automaton import Automaton
from ...._grammar.constructors import alternation, optional, sequence
from ...._grammar.nodes import IMPOSSIBLE, Alternation, Lexeme, Literal, Literals, Node, Rule
from ...._work import cached, spend
from . import ranges
from .extent import Caps, Side, caps_of, clipped, side_of
from .multiples import EXACT_DIGITS, multiples, near_misses, remainders, too_many_remainders
from .values import (
    DECIMAL_PRECISION,
    LARGEST_DOUBLE,
    Exact,
    Value,
    exponent_of,
    is_dyadic,
    places_of,
    plain_text,
    power_of_ten,
)

if TYPE_CHECKING:
    from .sets import NumberSet

MAX_LISTED = 100_000
MAX_EXCLUDED = 500
"""Each excluded value costs a few hundred states, unless only integers are allowed."""
_MAX_STATES = 250_000
_MANY_OPTIONS = 32
_READABLE_HOLES = 8
_FEW_INTEGERS = 32
_MANY_REMAINDERS = 100
_STEPS_PER_SET = 30
_MINUS = Literal("-")
_PLAIN_EXPONENTS = range(-4, 16)
"""`json.dumps` writes an exponent outside these."""
_STEPPED_SMALL_EXPONENTS = range(-24, _PLAIN_EXPONENTS.start)


@cached
def lower(numbers: NumberSet, max_digits: int) -> Node:
    if numbers.listed is not None:
        return _literals(sorted(numbers.listed, key=lambda value: (value.exact, value.double is None)), numbers)
    if numbers.is_empty:
        return IMPOSSIBLE
    if len(numbers.excluded) > MAX_EXCLUDED and not numbers.integer:
        raise LimitError(f"More than {MAX_EXCLUDED} numbers are excluded. Allow only integers, or use bounds.")
    spend(_STEPS_PER_SET * (1 + len(numbers.excluded)))
    positive, negative = side_of(numbers, 1, max_digits), side_of(numbers, -1, max_digits)
    if numbers.integer and numbers.minima:
        # A model that wants a negative number must not be led into "-0".
        negative = negative._replace(integers=tuple((max(low, 1), high) for low, high in negative.integers if high))
    if (few := _few_members(numbers, positive, negative)) is not None:
        return _literals(few, numbers)

    caps = caps_of(numbers, max_digits)
    name = "integer" if numbers.integer else "number"
    source = None
    if numbers.avoided or numbers.step != (1 if numbers.integer else None):
        name = f"stepped-{name}"
        automaton = _stepped(numbers, positive, negative, caps)
    else:
        name = f"bounded-{name}" if numbers.minima or numbers.maxima or numbers.excluded else name
        source = _signed(positive, negative, lambda side: _unsigned(side, caps))
        automaton = _determinize_in_parts(source)
        source = source if len(numbers.excluded) <= _READABLE_HOLES else None
    return IMPOSSIBLE if automaton == NO_TEXT else Lexeme(automaton, name=name, source=source)


def _determinize_in_parts(node: Node) -> Automaton:
    """Determinises a long alternation by halves. Its options share suffixes, so minimising each half saves states."""
    options = _all_options(node)
    if len(options) <= _MANY_OPTIONS:
        return determinize(node)
    half = len(options) // 2
    first, second = (_determinize_in_parts(alternation(*part)) for part in (options[:half], options[half:]))
    return union(first, second, max_states=_MAX_STATES)


def _all_options(node: Node) -> list[Node]:
    return [each for option in node.options for each in _all_options(option)] if type(node) is Alternation else [node]


def _signed(positive: Side, negative: Side, unsigned: Callable[[Side], Node]) -> Node:
    def after(sign: Node, node: Node) -> Node:
        if len(options := _all_options(node)) > _MANY_OPTIONS:
            return alternation(*(sequence(sign, option) for option in options))
        return sequence(sign, node)

    if positive == negative:
        return after(optional(_MINUS), unsigned(positive))
    return alternation(after(_MINUS, unsigned(negative)), unsigned(positive))


@lru_cache(maxsize=64)
def _unsigned(side: Side, caps: Caps) -> Node:
    if side.decimals == ((0, LARGEST_DOUBLE),) and side.integers == ((0, 10**side.whole_digits - 1),):
        return _any_magnitude(side.whole_digits, caps)
    scientific = (
        ranges.scientific(*interval, caps.mantissa_places, caps.exponent_digits) for interval in side.decimals
    )
    return alternation(_plain(side, caps, side.whole_digits), *scientific)


def _any_magnitude(whole_digits: int, caps: Caps) -> Node:
    """Where no bound applies, a mantissa may have any form as long as the value cannot overflow."""
    safe_exponent = exponent_of(LARGEST_DOUBLE) - whole_digits
    whole = ranges.integers(0, 10**whole_digits - 1)
    fraction = sequence(ranges.POINT, ranges.digits(1, caps.places))
    exponent = ranges.exponents(-(10**caps.exponent_digits), safe_exponent, caps.exponent_digits)
    huge = ranges.scientific(10 ** (safe_exponent + 1), LARGEST_DOUBLE, caps.mantissa_places, caps.exponent_digits)
    ordinary = sequence(whole, optional(fraction), optional(Rule("exponent", exponent)))
    return ordinary if huge is IMPOSSIBLE else alternation(ordinary, Rule("huge-number", huge))


def _plain(side: Side, caps: Caps, digits_before_point: int) -> Node:
    """The numerals without an exponent."""
    largest = 10**digits_before_point - power_of_ten(-caps.places)
    decimals = clipped(side.decimals, 0, largest)
    if side.integers == tuple((-(-low // 1), high // 1) for low, high in decimals):
        return alternation(*(ranges.decimals(*interval, caps.places, bare=True) for interval in decimals))
    options = [ranges.integers(*interval) for interval in side.integers]
    return alternation(*options, *(ranges.decimals(*interval, caps.places) for interval in decimals))


def _stepped(numbers: NumberSet, positive: Side, negative: Side, caps: Caps) -> Automaton:
    step, avoided = numbers.step, numbers.avoided
    digits_before_point = max(positive.whole_digits, negative.whole_digits)
    # Beyond its exact digits a double may be a multiple where the text is none, and the other way round.
    for exact in avoided if step is None or not is_dyadic(step) else [*avoided, step]:
        digits_before_point = min(digits_before_point, max(0, EXACT_DIGITS - places_of(exact)))

    def signed(unsigned: Callable[[Side], Node]) -> Automaton:
        return _determinize_in_parts(_signed(positive, negative, unsigned))

    try:
        plain = signed(lambda side: _plain(side, caps, min(side.whole_digits, digits_before_point)))
        if step is not None:
            plain = intersect(plain, multiples(step), max_states=_MAX_STATES)
        for exact in avoided:
            plain = difference(plain, multiples(exact), max_states=_MAX_STATES)
            if not numbers.integer:
                plain = difference(plain, near_misses(places_of(exact)), max_states=_MAX_STATES)
        if numbers.integer:
            return plain
        scientific = _signed(positive, negative, lambda side: _stepped_scientific(side, step, avoided, caps))
        return plain if scientific is IMPOSSIBLE else union(plain, determinize(scientific), max_states=_MAX_STATES)
    except LimitError:
        spend(0)  # Raises if it was the schema's limit on work that struck.
        raise too_many_remainders(max([*avoided, step or 1], key=remainders)) from None


def _stepped_scientific(side: Side, step: Exact | None, avoided: list[Exact], caps: Caps) -> Node:
    """The numerals with an exponent, limited to those so large or so small that divisibility is easy to decide."""

    def within(low: Exact, high: Exact, places: int) -> list[Node]:
        return [ranges.scientific(*part, places, caps.exponent_digits) for part in clipped(side.decimals, low, high)]

    # A number below the least avoided step is no multiple of any, unless it is so small that the quotient underflows.
    highest = min(avoided) * power_of_ten(-1) * 9 if avoided else LARGEST_DOUBLE
    if step is None:
        return alternation(*within(power_of_ten(-323) * max(1, *avoided), highest, caps.mantissa_places))
    options = []
    if step.numerator == 1:
        # If the step is not an exact double, dividing a huge number by it overflows or exceeds Decimal's precision.
        largest = highest if is_dyadic(step) else min(highest, step * 10 ** (DECIMAL_PRECISION - 1))
        options += within(10**_PLAIN_EXPONENTS.stop, largest, min(caps.mantissa_places, _PLAIN_EXPONENTS.stop))
    for exponent in range(max(exponent_of(step), _STEPPED_SMALL_EXPONENTS.start), _STEPPED_SMALL_EXPONENTS.stop):
        unit = power_of_ten(exponent)
        shape = alternation(
            *within(unit, min(highest, 10 * unit - step / 10**caps.mantissa_places), caps.mantissa_places)
        )
        mark = ranges.exponents(exponent, exponent, caps.exponent_digits)
        whole_steps = determinize(sequence(Lexeme(multiples(step * power_of_ten(-exponent))), mark))
        options.append(Lexeme(intersect(determinize(shape), whole_steps)))
    return alternation(*options)


def _few_members(numbers: NumberSet, positive: Side, negative: Side) -> list[Value] | None:
    """The members, if listing them is cheaper than an automaton."""
    step = numbers.step
    if step is None:
        return None
    cost = max(map(remainders, [step, *numbers.avoided]))
    most = min(20 * cost, MAX_LISTED) if cost > _MANY_REMAINDERS else _FEW_INTEGERS if numbers.integer else 0
    spans = [
        (sign, -(-low // step), high // step)
        for sign, side in ((-1, negative), (1, positive))
        for low, high in (side.integers if step.denominator == 1 else clipped(side.decimals, 0, 10**side.whole_digits))
    ]
    count = sum(last - first + 1 for _, first, last in spans)
    if count > most:
        return None
    spend(count * (1 + len(numbers.avoided)))
    members = sorted({sign * factor * step for sign, first, last in spans for factor in range(first, last + 1)})
    return [Value.computed(member) for member in members if all(member % exact for exact in numbers.avoided)]


def _literals(values: Iterable[Value], numbers: NumberSet) -> Node:
    texts = dict.fromkeys(text for value in values for text in _spellings(value, bool(numbers.integer)))
    spend(sum(map(len, texts)) // 16)
    return Literals(tuple(texts)) if texts else IMPOSSIBLE


def _spellings(value: Value, integer: bool) -> list[str]:
    """The usual ways to write a value: as `json.dumps` does, and plainly with up to two places."""
    exact, double = value
    texts = [str(exact)] if exact.denominator == 1 and value.parsed == exact else []
    if integer and texts:
        return texts
    if double is None and abs(exact) < 10**_PLAIN_EXPONENTS.stop and float(exact) == exact:
        double = float(exact)
    if double is None:
        return texts or [plain_text(exact)]
    shortest = repr(double)
    if Value.of(double).exact != exact:
        return texts or [plain_text(exact) + ".0" * (exact.denominator == 1)]
    texts.append(shortest)
    if "e" in shortest:
        texts += [shortest.replace("e+", "e").replace("e-0", "e-")]
        texts += [plain_text(exact)] if 0 < places_of(exact) <= EXACT_DIGITS else []
    elif shortest[-2] == ".":
        texts.append(f"{shortest}0")
    return texts if exact else [*texts, "0.0", "-0.0"]
