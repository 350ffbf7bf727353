"""Sets of numbers and their texts, against exact arithmetic and `jsonschema`."""

import json
import math
import operator
import random
import struct
import sys
from decimal import Decimal
from fractions import Fraction
from functools import reduce

import pytest
from jsonschema import Draft202012Validator

from llamacpp_ext._automata import accepts, determinize
from llamacpp_ext._errors import ConstraintError, LimitError
from llamacpp_ext._grammar.nodes import IMPOSSIBLE, Lexeme, Literals
from llamacpp_ext._schema.sets.numbers import NumberSet

ANY, INTEGER = NumberSet.ANY, NumberSet.INTEGER
(NOT_INTEGER,) = INTEGER.complement()
at_least, at_most, multiple_of, of = NumberSet.at_least, NumberSet.at_most, NumberSet.multiple_of, NumberSet.of


def above(bound):
    return at_least(bound, exclusive=True)


def below(bound):
    return at_most(bound, exclusive=True)


def but(numbers):
    (rest,) = numbers.complement()
    return rest


def language(numbers, max_digits=20):
    node = numbers.lower(max_digits=max_digits)
    return node.automaton if isinstance(node, Lexeme) else determinize(node)


def walk(automaton, rng):
    """Leans to the first and the last edge, which follow a bound's digits."""
    text, state, stop = "", automaton.states[0], rng.choice([0, 0.05, 0.5])
    while state.edges and not (state.accepting and rng.random() < stop):
        low, high, target = rng.choice([state.edges[0], state.edges[-1], *[rng.choice(state.edges)] * 2])
        text += chr(rng.choice([low, high, rng.randint(low, high)]))
        state = automaton.states[target]
    assert state.accepting or not text, f"{text} is a dead end"
    return text


def written(number):
    return Fraction(repr(number))


def random_condition(rng, pool, steps):
    """A set, its schema, and a test in exact arithmetic."""
    bound, step, values = rng.choice(pool), rng.choice(steps), rng.sample(pool, 3)
    return rng.choice(
        [
            (at_least(bound), {"minimum": bound}, lambda x: x >= written(bound)),
            (above(bound), {"exclusiveMinimum": bound}, lambda x: x > written(bound)),
            (at_most(bound), {"maximum": bound}, lambda x: x <= written(bound)),
            (below(bound), {"exclusiveMaximum": bound}, lambda x: x < written(bound)),
        ]
        * 3
        + [
            (INTEGER, {"type": "integer"}, lambda x: x.denominator == 1),
            (NOT_INTEGER, {"not": {"type": "integer"}}, lambda x: x.denominator > 1),
            (multiple_of(step), {"multipleOf": step}, lambda x: x % written(step) == 0),
            (but(multiple_of(step)), {"not": {"multipleOf": step}}, lambda x: x % written(step) != 0),
            (of(values), {"enum": values}, lambda x: x in map(written, values)),
            (but(of(values)), {"not": {"enum": values}}, lambda x: x not in map(written, values)),
        ]
    )


def random_set(rng, pool, steps):
    sets, schemas, tests = zip(*(random_condition(rng, pool, steps) for _ in range(rng.randint(1, 4))), strict=True)
    return reduce(operator.and_, sets), {"allOf": list(schemas)}, lambda x: all(test(x) for test in tests)


SMALL = [-12, -2.5, -1, -0.25, 0, 0.0, 0.1, 0.75, 1, 1.0, 3, 4.5, 10, 12]
GRID = [*range(-13, 14), *(quarter / 4 for quarter in range(-53, 54)), 0.1, 0.2, 0.3, -0.1, 0.05, 0.01, 2.999]
WILD = [
    *SMALL,
    *(1e-7, -3.5e-9, 5e-324, 1e-300, 0.1 + 0.2, 123456.789, 1e16, 1e22, 1e23, -1e23, 1.5e300, sys.float_info.max),
    *(2**53, 2**53 + 1, 2**63 - 1, -(2**63), 2**64, 10**20 - 1, 10**25, -(10**30) - 7, 10**23),
]


@pytest.mark.parametrize("seed", range(4))
def test_small_sets_agree_with_exact_arithmetic(seed):
    rng = random.Random(seed)
    for _ in range(60):
        numbers, schema, holds = random_set(rng, SMALL, [1, 2, 3, 0.5, 0.25, 1.5, 0.1, 2.0])
        automaton, rest = language(numbers), numbers.complement()
        members = set()
        for number in GRID:
            expected = holds(written(number))
            assert (number in numbers) == expected, (schema, number)
            assert any(number in part for part in rest) != expected, (schema, number)
            is_spelled = isinstance(number, int) or not numbers.integer
            assert accepts(automaton, json.dumps(number)) == (expected and is_spelled), (schema, number)
            members |= {written(number)} if expected else set()
        assert numbers.is_empty == (numbers.lower(max_digits=20) is IMPOSSIBLE), schema
        assert not (numbers.is_empty and members), schema
        if (values := numbers.finite_values(500)) is not None:
            assert members <= set(map(written, values)), schema
            assert all(holds(written(value)) for value in values), schema


@pytest.mark.parametrize("seed", range(4))
def test_every_text_is_valid_exactly_and_in_jsonschema(seed):
    rng = random.Random(seed)
    for _ in range(80):
        numbers, schema, holds = random_set(rng, WILD, [1, 2, 3, 7, 1000, 0.5, 0.125, 1.5, 2.5, 3.0])
        automaton, validator = language(numbers, rng.choice([1, 3, 20, 20, 40])), Draft202012Validator(schema)
        for text in filter(None, (walk(automaton, rng) for _ in range(25))):
            assert holds(Fraction(text)), (schema, text)
            assert math.isfinite(float(text)), (schema, text)
            assert validator.is_valid(json.loads(text)), (schema, text)


def test_doubles_are_accepted_as_json_dumps_writes_them():
    rng = random.Random(0)

    def double():
        value = rng.choice([struct.unpack("d", rng.randbytes(8))[0], rng.uniform(-1, 1) * 10 ** rng.randint(-6, 18)])
        return value if math.isfinite(value) else 0.0

    for _ in range(60):
        low, high = sorted([double(), double()])
        closed, open_ = language(at_least(low) & at_most(high)), language(above(low) & below(high))
        near = [math.nextafter(end, way) for end in (low, high) for way in (-math.inf, math.inf)]
        for value in [low, high, *near, 0.0, -0.0, 5e-324, sys.float_info.max, *(double() for _ in range(30))]:
            assert accepts(language(ANY), json.dumps(value))
            assert accepts(closed, json.dumps(value)) == (low <= value <= high), (low, high, value)
            assert accepts(open_, json.dumps(value)) == (low < value < high), (low, high, value)


@pytest.mark.parametrize(
    ("numbers", "accepted", "refused"),
    [
        (
            ANY,
            "0 -0 -0.0 5.0 1e-07 1.5e+300 12.5E3 0.00012345678901234567 1e-999 1.7976931348623157e+308 " + "9" * 20,
            "01 1. .5 +1 1e 1e999 1e309 1.8e308 99e307 NaN 0." + "1" * 21 + " " + "9" * 21,
        ),
        (INTEGER, "0 -0 -7 " + "9" * 20, "3.0 1e3 007 " + "9" * 21),
        (INTEGER & at_least(0), "0 7", "-0 -1"),
        (at_least(0), "-0.0 0 25e-1 1e-07", "-1e-999 -0.1"),
        (below(1), "0.9999999999999999 0.99999999999999994", "0.99999999999999995 0.99999999999999999999 1 1e0"),
        (above(0), "5e-324 0.00000000000000000001", "0 0.0 -0.0 1e-324 1e-999"),
        (at_most(0.1), "0.1 0.10 1e-1", "0.10000000000000000001"),
        (at_most(2**63 - 1), "9223372036854775807 9.223372036854775e+18", "9223372036854775807.0"),
        (below(10**18), "999999999999999935", "999999999999999999"),
        (INTEGER & below(10**18), "999999999999999999", "1000000000000000000"),
        (at_most(1e23) & at_least(1e22), "1e+23 1e22", "100000000000000000000000"),
        (INTEGER & at_least(10**400) & at_most(10**400 + 99), f"{10**400} {10**400 + 99}", f"{10**400 + 100}"),
        (at_most(1e308) & at_least(0), "1e+308", "1" + "0" * 20),
        (at_least(Decimal("0." + "1" * 30)), "0." + "1" * 30, "0." + "1" * 29),
        (NOT_INTEGER, "0.5 -3.25 1e-07 0.30000000000000004", "3 3.0 3e0 1.5e1 2.99999999999999999999 1e-999"),
        (NOT_INTEGER, "123456789.12345679", "9007199254740992.5 1.00000000000000000001"),
        (multiple_of(0.01), "0.07 19.99 19.990 5 1e+20", "0.001 1e-05 1e+308"),
        (multiple_of(1), "3 3.0 1e+16", "3.5"),
        (multiple_of(3), f"{3**40} 9.0", f"{3**40}.0"),
        (multiple_of(2e-8), "2e-08 1.4e-07 0.00000002 1.5", "1e-08 1.5e-07"),
        (INTEGER & multiple_of(1e-8), "12391239123", "0.5"),
        (INTEGER & multiple_of(10**25), f"0 {10**25} -{9 * 10**25}", f"{10**24}"),
        (INTEGER & multiple_of(86_400), "172800", "86410"),
        (INTEGER & multiple_of(65_536) & at_least(0), f"{2**64}", f"{2**64 + 2**15}"),
        (multiple_of(1_000_003) & at_least(0) & at_most(10**9), "0 2000006 2000006.0", "1000004"),
        (of([1.0, 2.5, 0, 1e-7, 1e23]), "1 1.0 2.5 2.50 0 0.0 -0.0 1e-07 1e-7 1e+23", f"2 2.51 {10**23}"),
        (of([1.0, 2.5]) & INTEGER, "1", "1.0 2.5"),
        (of([2**53, 2**53 + 1]), "9007199254740992.0 9007199254740993", "9007199254740993.0"),
        (but(of([1, 0.5])), "0.75 1.0000000000000002", "1 1.0 10e-1 5e-1 0.50000000000000000001"),
    ],
)
def test_spellings(numbers, accepted, refused):
    automaton = language(numbers)
    assert [text for text in accepted.split() if not accepts(automaton, text)] == []
    assert [text for text in refused.split() if accepts(automaton, text)] == []


@pytest.mark.parametrize(
    ("numbers", "accepted", "refused"),
    [
        (ANY, "99.99e99", "100 0.001 1e100"),
        (INTEGER & at_most(12345), "12345 -99", "-100"),
        (INTEGER & above(99), "100 999", "1000"),
        (INTEGER & at_least(99) & but(multiple_of(3)), "100", "1000"),
        (above(0.11) & below(0.12), "0.115", "0.1155"),
        (above(1.1e-200) & below(1.2e-200), "1.15e-200", "1.2e-200"),
        (multiple_of(0.001), "0.001", "0.0010"),
        (but(multiple_of(0.01)), "0.015", "0.010"),
    ],
)
def test_digit_caps_give_way_only_to_the_sets_own_numbers(numbers, accepted, refused):
    automaton = language(numbers, max_digits=2)
    assert [text for text in accepted.split() if not accepts(automaton, text)] == []
    assert [text for text in refused.split() if accepts(automaton, text)] == []


@pytest.mark.parametrize("kind", [ANY, INTEGER, multiple_of(0.5)])
def test_many_excluded_values(kind):
    holes = range(-150, 210, 3)
    automaton = language(kind & but(of(holes)))
    assert [value for value in range(-200, 250) if not accepts(automaton, str(value))] == list(holes)


def test_a_huge_cap_keeps_numbers_finite():
    automaton = language(ANY, max_digits=10**9)
    assert accepts(automaton, "9" * 308)
    assert not accepts(automaton, "9" * 309)


def test_equal_languages_are_equal_bytes():
    assert language(INTEGER & above(0)) == language(INTEGER & at_least(0.5) & multiple_of(0.5))
    assert language(multiple_of(2) & multiple_of(3)) == language(multiple_of(6))
    assert at_least(1) & at_least(2) == at_least(2)


def test_the_readable_source_is_the_same_language():
    for numbers in (ANY, INTEGER, above(0) & at_most(99.5), INTEGER & at_least(-500)):
        lexeme = numbers.lower(max_digits=20)
        assert determinize(lexeme.source) == lexeme.automaton


def test_few_integers_are_literals():
    node = (INTEGER & at_least(-1) & below(3)).lower(max_digits=20)
    assert isinstance(node, Literals)
    assert node.options == ("-1", "0", "1", "2")


def test_a_double_complement_keeps_integers_without_a_fraction():
    assert NOT_INTEGER.complement() == [INTEGER]


def test_infinite_bounds_and_values():
    assert at_most(math.inf) == at_least(-math.inf) == ANY
    assert at_least(math.inf).is_empty
    assert of([math.nan, math.inf, 1]).finite_values(5) == [1]
    assert math.nan not in ANY


@pytest.mark.parametrize("build", [lambda: multiple_of(0), lambda: multiple_of(-2), lambda: at_most(math.nan)])
def test_senseless_numbers_are_refused(build):
    with pytest.raises(ConstraintError):
        build()


@pytest.mark.parametrize(
    "build",
    [
        lambda: INTEGER & multiple_of(1_000_003),
        lambda: multiple_of(0.123456789),
        lambda: but(multiple_of(2**61 - 1)),
        lambda: at_most(10**5000),
        lambda: at_most(Decimal("1e-999999999")),
        lambda: but(of(range(10_000))),
    ],
)
def test_limits(build):
    with pytest.raises(LimitError):
        build().lower(max_digits=20)
