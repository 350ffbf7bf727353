import pickle
import random
from enum import Enum
from functools import reduce

import pytest
from pydantic import BaseModel, field_validator

import llamacpp_ext as lx
from tests.support.masks import allowed, byte_vocabulary, random_text


class Mood(Enum):
    GOOD = "good"
    BAD = "bad"


class Even(BaseModel):
    number: int

    @field_validator("number")
    @classmethod
    def is_even(cls, number):
        if number % 2:
            raise ValueError("odd")
        return number


def up_to_two(text):
    return None if len(text) == 2 else ["1", "2"]


def test_a_sequence_has_one_value_for_each_part():
    constraint = lx.sequence("Mood (é.*): ", lx.choice(Mood), "", lx.json_schema(Even), lx.regex("!*"))
    assert constraint.parse('Mood (é.*): bad{"number": 2}!!') == ("Mood (é.*): ", Mood.BAD, "", Even(number=2), "!!")
    assert not constraint.matches('Mood (éx): bad{"number": 2}')


def test_earlier_parts_take_all_that_they_can_but_no_more():
    digits = lx.regex("[0-9]+")
    assert lx.sequence(digits, digits).parse("1234") == ("123", "4")
    assert lx.sequence(lx.regex(".*"), ":", digits).parse("a:1:é:23") == ("a:1:é", ":", "23")


def test_a_division_is_found_without_trying_them_all():
    parts = [lx.regex("a*")] * 30
    assert lx.sequence(*parts, "a" * 60, "b").parse("a" * 60 + "b")[:30] == ("",) * 30


def test_any_of_gives_the_value_of_the_first_part_that_takes_the_text():
    constraint = lx.any_of("none", lx.choice(Mood), lx.json_schema(Even), lx.json_schema(dict[str, int]))
    texts = ["none", "good", '{"number": 2}', '{"number": 3}']
    assert list(map(constraint.parse, texts)) == ["none", Mood.GOOD, Even(number=2), {"number": 3}]
    with pytest.raises(lx.ParseError, match="column 2"):
        constraint.parse("gx")


def test_a_validators_refusal_carries_the_whole_text():
    with pytest.raises(lx.ParseError, match="odd") as raised:
        lx.sequence("= ", lx.any_of(lx.json_schema(Even), "none")).parse('= {"number": 3}')
    assert raised.value.text == '= {"number": 3}'


def test_partial_values():
    constraint = lx.sequence("A: ", lx.any_of("none", lx.json_schema(list[int])), ".")
    texts = ["", "A", "A: no", "A: [1, 2,", "A: [1].", "wrong"]
    expected = [("",), ("A",), ("A: ", "no"), ("A: ", [1, 2]), ("A: ", [1], "."), ()]
    assert list(map(constraint._partial_reader(), texts)) == expected


def test_a_dynamic_part_sees_its_own_text():
    constraint = lx.sequence("<", lx.dynamic(up_to_two), ">", lx.dynamic(up_to_two))
    assert constraint.parse("<12>21") == ("<", "12", ">", "21")


def test_parts_that_name_tokens_have_values():
    assert lx.sequence(lx.gbnf("root ::= <[256]>"), lx.json_schema(int))._value("hello7") == ("hello", 7)
    assert lx.any_of(lx.json_schema(int), lx.gbnf("root ::= !<x>"))._value("hello") == "hello"


def test_a_token_may_span_two_parts():
    vocabulary = byte_vocabulary(b"a[", b"a]")
    matcher = lx.sequence("a", lx.json_schema(list[int])).compile(vocabulary).matcher()
    assert allowed(matcher, vocabulary).tolist() == [ord("a"), 256]


def test_finishes_within_a_budget():
    constraint = lx.sequence(lx.regex("[a-z ]*"), lx.any_of(lx.json_schema(list[str]), lx.choice(Mood)), " END")
    rng = random.Random(0)
    for spare in range(20):
        assert constraint.parse(random_text(constraint, byte_vocabulary(b" END"), rng, spare))[2] == " END"


def test_pickles():
    constraint = lx.sequence("a", lx.any_of(lx.choice(Mood), lx.json_schema(Even)))
    assert pickle.loads(pickle.dumps(constraint)).parse("agood") == ("a", Mood.GOOD)


@pytest.mark.parametrize("combine", [lx.sequence, lx.any_of])
@pytest.mark.parametrize(
    ("parts", "message"),
    [((), "no parts"), (("a", Even), "part 1 is .*json_schema"), ((["a"],), "one by one"), (("\ud800",), "surrogate")],
)
def test_bad_parts(combine, parts, message):
    with pytest.raises(lx.ConstraintError, match=message):
        combine(*parts)


def test_nesting_has_a_limit():
    deepest = reduce(lx.sequence, "a" * 101)
    assert pickle.loads(pickle.dumps(deepest)).parse("a" * 101)[1] == "a"
    with pytest.raises(lx.LimitError, match="nest"):
        lx.sequence(deepest)
    assert reduce(lx.any_of, map(str, range(300))).parse("299") == "299"
