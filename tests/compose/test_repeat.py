import random
import re
from itertools import product

import pytest
from pydantic import BaseModel, field_validator

import llamacpp_ext as lx
from tests.support.masks import byte_vocabulary, random_text

TEXTS = ["".join(letters) for size in range(6) for letters in product("ab,", repeat=size)]


@pytest.mark.parametrize("pattern", ["a", "ab?", "a*", "a|aa|b,"])
@pytest.mark.parametrize("separator", ["", ",", "a"])
@pytest.mark.parametrize(("low", "high"), [(0, None), (0, 0), (0, 2), (1, 1), (2, 3), (3, None)])
def test_the_texts_are_those_of_the_same_regex_and_the_values_spell_them(pattern, separator, low, high):
    constraint = lx.repeat(lx.regex(pattern), min=low, max=high, separator=separator)
    counts = range(low, (8 if high is None else high) + 1)
    expected = re.compile("|".join(separator.join([f"(?:{pattern})"] * count) for count in counts))
    for text in TEXTS:
        assert constraint.matches(text) is bool(expected.fullmatch(text)), text
        if expected.fullmatch(text):
            items = constraint.parse(text)
            assert separator.join(items) == text and len(items) in counts
            assert all(re.fullmatch(pattern, item) for item in items)


def test_earlier_items_take_all_that_they_can():
    assert lx.repeat(lx.regex("[0-9]+"), min=2).parse("1234") == ["123", "4"]
    assert lx.repeat(lx.regex("[0-9]*")).parse("") == []


class Even(BaseModel):
    n: int

    @field_validator("n")
    @classmethod
    def is_even(cls, n):
        assert n % 2 == 0, "odd"
        return n


def test_json_lines_are_typed_and_stream():
    lines = lx.repeat(lx.json_schema(Even, whitespace="compact"), min=1, separator=lx.regex("\n+"))
    text = '{"n":2}\n\n{"n":48}'
    assert lines.parse(text) == [Even(n=2), Even(n=48)]
    read = lines._partial_reader()
    shown = [read(text[:size]) for size in range(len(text) + 1)]
    assert (shown[0], shown[8], shown[10], shown[-1]) == ([], [{"n": 2}], [{"n": 2}, {}], [{"n": 2}, {"n": 48}])
    assert {place.pointer: text[place.start : place.end] for place in lines._places(text)}["/1/n"] == "48"
    with pytest.raises(lx.ParseError, match="odd"):
        lines.parse('{"n":2}\n{"n":3}')


def test_it_finishes_within_a_budget_and_exports():
    constraint = lx.repeat(lx.tools([random.randint]), min=2, max=5, separator="\n")
    for seed in range(5):
        text = random_text(constraint, byte_vocabulary(), random.Random(seed))
        assert len(constraint.parse(text)) >= 2
        assert lx.gbnf(constraint.to_gbnf()).matches(text)


def test_thousands_of_items():
    assert lx.repeat(lx.json_schema(int), separator=",").parse(",".join(map(str, range(3000)))) == list(range(3000))


@pytest.mark.parametrize(
    ("part", "options", "message"),
    [
        ("a", {"min": -1}, "min must be"),
        ("a", {"min": True}, "min must be"),
        ("a", {"min": 2, "max": 1}, "max must be"),
        ("a", {"separator": None}, "the separator is None"),
        (Even, {}, "wrap a model"),
    ],
)
def test_mistakes_are_named(part, options, message):
    with pytest.raises(lx.ConstraintError, match=message):
        lx.repeat(part, **options)
