"""Automata that tell multiples of a step from other numerals.

Before the point, a state is the remainder of the digits so far. After it, a state is the remainder that the digits
still to come must make up. The automata also accept malformed numerals (leading zeros, a bare point), as they are only
intersected with well-formed numerals or subtracted from them.
"""

from __future__ import annotations

import math

from ...._automata import determinize, minimize
from ...._errors import LimitError
from ...._grammar.automaton import Automaton, Edge
from ...._grammar.constructors import alternation, optional, repeat, sequence
from ...._grammar.nodes import Lexeme, Literal
from ...._work import cached, spend
from .ranges import POINT, digits
from .values import Exact, places_of, plain_text

EXACT_DIGITS = 15
"""A decimal with no more significant digits than this comes back unchanged from a double."""
MAX_REMAINDERS = 2_500
_MAX_SMOOTH_REMAINDERS = 100_000
"""For a modulus whose factors are mostly 2 and 5. Only the last digits matter, so minimising merges most states."""
_ZERO = ord("0")


def remainders(step: Exact) -> int:
    """How many remainders an automaton for `step` tracks. Trailing zeros are spelled out instead."""
    modulus = step.numerator
    while modulus % 10 == 0:
        modulus //= 10
    return modulus


@cached
def multiples(step: Exact) -> Automaton:
    """The signed numerals without exponent that are multiples of `step`."""
    modulus = remainders(step)
    if modulus > _MAX_SMOOTH_REMAINDERS or modulus // math.gcd(modulus, 10**20) > MAX_REMAINDERS:
        raise too_many_remainders(step)
    if step.denominator > 1:
        return minimize(_by_remainder(modulus, int(step * 10 ** places_of(step)), places_of(step)))
    whole = Lexeme(minimize(Automaton.from_states(_whole_states(modulus))))
    zeros = Literal(str(step // modulus)[1:])
    zero = sequence(optional(Literal("-")), Literal("0"))
    fraction = optional(sequence(POINT, repeat(Literal("0"), 0, None)))
    return determinize(sequence(alternation(zero, sequence(whole, zeros)), fraction))


@cached
def near_misses(places: int) -> Automaton:
    """The numerals that differ from some number with `places` places only beyond a double's precision, if at all."""
    options = []
    for whole in range(1, EXACT_DIGITS - places + 1):
        significant = EXACT_DIGITS - places - whole
        zeros_or_nines = alternation(*[repeat(Literal(digit), significant, significant) for digit in "09"])
        options.append(sequence(digits(whole, whole), POINT, digits(places, places), zeros_or_nines, digits(1, None)))
    return determinize(sequence(optional(Literal("-")), alternation(*options)))


def too_many_remainders(step: Exact) -> LimitError:
    return LimitError(
        f"multipleOf {plain_text(step):.60} has too many remainders to track. "
        "Add a minimum and a maximum that leave at most 100,000 values."
    )


def _whole_states(modulus: int) -> list[tuple[bool, list[Edge]]]:
    spend(modulus)
    states = [
        (remainder == 0, [(_ZERO + digit, _ZERO + digit, (remainder * 10 + digit) % modulus) for digit in range(10)])
        for remainder in range(modulus)
    ]
    states[0][1].insert(0, (ord("-"), ord("-"), 0))
    return states


def _by_remainder(modulus: int, scaled_step: int, places: int) -> Automaton:
    """For the step `scaled_step / 10**places`, whose numerator in lowest terms is `modulus`."""
    states = _whole_states(modulus)
    numbers: dict[tuple[int, int], int] = {}
    pending: list[tuple[int, int]] = []

    def edges_to(character: int, places_left: int, owed: int) -> list[Edge]:
        key = places_left, owed % scaled_step
        if key[1] >= 10**places_left:
            return []
        if key not in numbers:
            numbers[key] = modulus + len(pending)
            pending.append(key)
        return [(character, character, numbers[key])]

    for remainder, (_, edges) in enumerate(states):
        edges += edges_to(ord("."), places, -remainder * 10**places)
        edges.sort()
    for places_left, owed in pending:
        spend(2)
        if places_left:
            unit = 10 ** (places_left - 1)
            edges = [
                edge for digit in range(10) for edge in edges_to(_ZERO + digit, places_left - 1, owed - digit * unit)
            ]
        else:
            edges = edges_to(_ZERO, 0, 0)
        states.append((owed == 0, edges))
        if len(states) > 2 * _MAX_SMOOTH_REMAINDERS:
            raise too_many_remainders(scaled_step)
    return Automaton.from_states(states)
