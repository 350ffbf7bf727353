"""All small ranges against all small numerals."""

import itertools
import random
from fractions import Fraction

import pytest

from llamacpp_ext._automata import accepts, determinize
from llamacpp_ext._schema.sets.numbers import ranges
from llamacpp_ext._schema.sets.numbers.multiples import multiples

ENDS = [0, 1, 2, 9, 10, 11, 19, 20, 55, 98, 99, 100, 101, 109, 110, 199, 200, 909, 990, 999, 1000, 1001, 1099]


def texts_of(node):
    states = determinize(node).states
    found, pending = set(), [("", 0)]
    for text, state in pending:
        if states[state].accepting:
            found.add(text)
        pending += ((text + chr(c), to) for low, high, to in states[state].edges for c in range(low, high + 1))
    return found


def fractions(places):
    return [f".{value:0{length}}" for length in range(1, places + 1) for value in range(10**length)]


def test_integers():
    for low, high in itertools.product(ENDS, repeat=2):
        assert texts_of(ranges.integers(low, high)) == set(map(str, range(low, high + 1))), (low, high)


@pytest.mark.parametrize("bare", [False, True])
def test_decimals(bare):
    hundredths = {f"{w}{f}": Fraction(f"{w}{f}") * 100 for w in range(12) for f in fractions(2) + [""] * bare}
    hundredths = {text: int(value) for text, value in hundredths.items()}
    for low, high in itertools.product(ENDS, repeat=2):
        expected = {text for text, value in hundredths.items() if low <= value <= high}
        assert texts_of(ranges.decimals(Fraction(low, 100), Fraction(high, 100), 2, bare=bare)) == expected, (low, high)


def test_scientific():
    mantissas = [f"{whole}{fraction}" for whole in range(1, 10) for fraction in ["", *fractions(1)]]
    exponents = [f"{mark}{sign}{digit}" for mark in "eE" for sign in ("", "+", "-") for digit in range(10)]
    values = {m + e: float(m + e) for m in mantissas for e in exponents}
    ends = ["0", "0.001", "0.0155", "0.99", "1", "9.9", "9.95", "10", "250", "1e12"]
    for low, high in itertools.product(ends, repeat=2):
        expected = {text for text, value in values.items() if float(low) <= value <= float(high)}
        assert texts_of(ranges.scientific(Fraction(low), Fraction(high), 1, 1)) == expected, (low, high)


@pytest.mark.parametrize("length", [25, 61, 400])
def test_long_runs_are_exact_next_to_their_ends(length):
    rng = random.Random(length)
    for _ in range(4):
        low, high = sorted(int("1" + "".join(rng.choices("00995", k=length - 1))) for _ in range(2))
        scale = 10**length
        whole = determinize(ranges.integers(low, high))
        fraction = determinize(ranges.decimals(Fraction(low, scale), Fraction(high, scale), length))
        for end, power, change in itertools.product((low, high), range(0, length - 1, length // 25), (-1, 0, 1)):
            value = end + change * 10**power
            assert accepts(whole, str(value)) == (low <= value <= high)
            cut = "0." + f"{value:0{length}}"[: length - power]
            assert accepts(fraction, cut) == (low <= Fraction(cut) * scale <= high)


@pytest.mark.parametrize(
    "step", ["1", "2", "7", "10", "30", "400", "0.5", "0.25", "0.01", "0.03", "1.5", "2.4", "12.5"]
)
def test_multiples(step):
    step = Fraction(step)
    automaton = multiples(step.numerator if step.denominator == 1 else step)
    wholes = [*range(14), 24, 25, 30, 300, 400, 1200, 2100, 10**20, 21 * 10**20]
    for whole, fraction in itertools.product(wholes, ["", *fractions(2), ".000", ".250", ".251", ".0001"]):
        text = f"{whole}{fraction}"
        assert accepts(automaton, text) == accepts(automaton, f"-{text}") == (Fraction(text) % step == 0), text
