import json
from datetime import date, datetime
from typing import Annotated, Literal
from unittest.mock import patch

import pytest
from pydantic import BaseModel, Field, create_model

import llamacpp_ext as lx
from llamacpp_ext._generation.repair.detours import Detours
from llamacpp_ext._generation.repair.near_quotes import near_quotes
from tests.support.scripted import Scripted


def around(kind):
    return create_model("Form", before=(int, ...), value=(kind, ...), after=(str, ...))


class Point(BaseModel):
    x: int


@pytest.mark.parametrize(
    ("kind", "written", "meant"),
    [
        (str, "7", "7"),
        (str, "-0.50", "-0.50"),
        (str, "true", "true"),
        (str, "2024-03-03", "2024-03-03"),
        (str, '["a", "b"]', "a, b"),
        (str, "'it is'", "it is"),
        (str, '"two\nlines"', "two\nlines"),
        (str, '"the "best" one"', 'the "best" one'),
        (str, '"C:\\Users"', "C:\\Users"),
        (str, "null", ""),
        (str | None, "None", None),
        (Annotated[str, Field(max_length=10)], '"Room 12 of the inn"', "Room 12 of"),
        (Annotated[str, Field(pattern="^[^A-Z]*$")], '"hello World"', "hello world"),
        (int, '"7"', 7),
        (int, '"seven"', 7),
        (int, "7.0", 7),
        (int, "007", 7),
        (int, "1,250", 1250),
        (int, '"12 people"', 12),
        (int, "[7]", 7),
        (int | None, '"N/A"', None),
        (float, '"$1,249.99"', 1249.99),
        (float, "$-3.5", -3.5),
        (float, '"1.249,99 €"', 1249.99),
        (float, '"2.5 million"', 2500000),
        (bool, '"yes"', True),
        (bool, "False", False),
        (list[str], '"one"', ["one"]),
        (list[str], "null", []),
        (list[str], "[1]", ["1"]),
        (list[int], '"3"', [3]),
        (list[Point], '{"x": 1}', [Point(x=1)]),
        (Point, '[{"x": 1}]', Point(x=1)),
        (Literal["in_progress", "Invalid"], '"In Progress"', "in_progress"),
        (date, '"March 3, 2024"', date(2024, 3, 3)),
        (date, '"25/12/2024"', date(2024, 12, 25)),
        (date, '"2024/03/04"', date(2024, 3, 4)),
        (date | None, '"unknown"', None),
        (datetime, '"2024-03-04 5:30 pm"', datetime(2024, 3, 4, 17, 30)),
    ],
)
def test_a_refused_value_keeps_its_meaning(kind, written, meant):
    model, form = Scripted(f'{{"before": 1, "value": {written}, "after": "z"}}'), around(kind)
    result = model.generate(form, fast_forward=False)
    value = result.value.value
    assert (value.replace(tzinfo=None) if kind is datetime else value) == meant
    assert (result.value.before, result.value.after, result.finish_reason) == (1, "z", "stop")
    assert b"".join(model.vocabulary.pieces[token] for token in result.tokens) == result.text.encode()


def test_an_object_where_none_can_stand_is_not_followed():
    model = Scripted('{"before": 1, "value": {"a": "some words", "b": "and many more of them"}, "after": "z"}')
    with patch.object(Detours, "_go_on", autospec=True, side_effect=Detours._go_on) as steps:
        model.generate(around(Literal["x"]), fast_forward=False)
    assert 0 < sum(call.args[2].site.before.endswith('"value": ') for call in steps.call_args_list) <= 1


@pytest.mark.parametrize(("kind", "written", "meant"), [(str, "42", "42"), (int, '"42"', 42), (list[int], "4", [4])])
def test_a_whole_answer_keeps_its_meaning(kind, written, meant):
    assert Scripted(written).generate(kind).value == meant


class Person(BaseModel):
    first_name: str | None = None
    age: int | None = None
    city: str | None = None


def test_a_key_in_another_spelling_or_out_of_order_is_kept():
    result = Scripted('{"firstName": "Al", "age": 3}').generate(Person, fast_forward=False)
    assert result.value == Person(first_name="Al", age=3)
    assert Scripted('{"city": "Rome", "age": 3}').generate(Person).value == Person(city="Rome", age=3)


def test_an_answer_that_the_mask_allows_costs_no_more_passes():
    model = Scripted('{"before": 1, "value": "a", "after": "z"}')
    result = model.generate(around(str), fast_forward=False)
    assert (result.text, model.passes) == (model.answer, len(result.tokens) + 1)


def test_a_value_with_no_translation_is_still_valid():
    class Bounded(BaseModel):
        value: int = Field(ge=1, le=5)

    assert 1 <= Scripted('{"value": "a great many"}').generate(Bounded, max_tokens=40).value.value <= 5


@pytest.mark.parametrize("written", ["7", '"the "best" one"', "null"])
def test_a_stream_never_takes_back_what_it_showed(written):
    *partials, last = Scripted(f'{{"before": 1, "value": {written}, "after": "z"}}').stream(around(str), max_tokens=99)
    assert all(last.text.startswith(partial.text) for partial in partials)
    assert written != "7" or last.value.value == "7"


def test_a_banned_token_is_not_brought_in_by_a_repair():
    result = Scripted('{"value": "seven"}').generate(
        {"properties": {"value": {"type": "integer"}}}, logit_bias={55: -99}
    )
    assert "7" not in result.text


SOURCE = 'Ann Müller wrote "see you at 7" from New-York,\nabout twelve 東京 parcels.'


class Quoted(BaseModel):
    nullable: lx.Quote | None
    several: list[lx.Quote]
    last: int


@pytest.mark.parametrize(
    ("written", "quoted"),
    [
        ('"Ann"', "Ann"),
        ('"ann muller"', "Ann Müller"),
        ('"New York"', "New-York"),
        ("12", "twelve"),
        ("7", "7"),
        ('"東京"', "東京"),
        ('"Anna Schmidt"', None),
        ('"Paris"', None),
        ('""', None),
        ('"' + "an endless string " * 9 + '"', None),
    ],
)
def test_a_quote_is_the_passage_that_was_meant_or_is_left_out(written, quoted):
    model = Scripted(f'{{"nullable": {written}, "several": ["Bob", "parcels", "Carl"], "last": 1}}')
    result = model.extract(SOURCE, Quoted)
    assert result.value == Quoted(nullable=quoted, several=["parcels"], last=1)
    spanned = {pointer: SOURCE[start:end] for pointer, (start, end) in result.spans.items()}
    assert spanned == {"/several/0": "parcels"} | ({"/nullable": quoted} if quoted else {})


@pytest.mark.parametrize("invented", ["a", "b", "c", "ab", "abc"])
def test_an_optional_quote_that_the_source_lacks_is_absent(invented):
    schema = {"type": "object", "properties": {key * 2: {"type": "string"} for key in "abc"}}
    model = Scripted(json.dumps({key * 2: "Paris" if key in invented else "Ann" for key in "abc"}))
    assert model.extract(SOURCE, schema, verbatim=True).value == {
        key * 2: "Ann" for key in "abc" if key not in invented
    }


def test_a_required_quote_keeps_the_part_that_the_source_has():
    assert Scripted('{"value": "Mrs Ann Müller"}').extract(SOURCE, create_model("Q", value=(lx.Quote, ...))).text == (
        '{"value": "Ann Müller"}'
    )


@pytest.mark.parametrize(
    ("source", "wish"), [("pay 1/2 now", "12"), ("order 88123456789", "88123456780"), ("music", "us")]
)
def test_other_digits_and_parts_of_words_are_no_near_quotes(source, wish):
    assert list(near_quotes(source, wish)) == []


def test_a_long_source_is_quoted_and_repaired():
    source = " ".join(f'line {number} "東京"\n' for number in range(6000))
    model = Scripted('{"nullable": "LINE 5999 東京", "several": ["line 7", "lines"], "last": 1}', context_size=10**6)
    result = model.extract(source, Quoted, max_tokens=200)
    assert (result.value.nullable, result.value.several) == ('line 5999 "東京', ["line 7"])
    assert source[slice(*result.spans["/nullable"])] == result.value.nullable
