from enum import Enum
from typing import Literal

import pytest
from pydantic import BaseModel, Field

import llamacpp_ext as lx
from tests.support.scripted import TURN, Chances, Scripted, spelled


class Order(BaseModel):
    """One order in a shop."""

    customer: str | None = Field(description="Who placed it")
    count: int


ANSWER = '{"customer": "Ann", "count": 12}'


def test_the_prompt_has_the_descriptions_the_instructions_the_examples_and_the_text():
    model, examples = (
        Scripted(ANSWER),
        [("Bo wants 2", Order(customer="Bo", count=2)), ("3", {"count": 3, "customer": None})],
    )
    result = model.extract("Ann wants 12", Order, instructions="Be brief.", examples=examples)
    assert result.value == Order(customer="Ann", count=12)
    _, task, *turns, _ = spelled(model.prompts[0]).split("<|turn|>")
    assert all(words in task for words in ("One order in a shop.", "Who placed it", "Be brief."))
    assert turns == [
        *("Text: Bo wants 2", '{"customer": "Bo", "count": 2}'),
        *("Text: 3", '{"customer": null, "count": 3}'),
        "Text: Ann wants 12",
    ]


def test_each_text_of_a_list_is_its_own_source():
    results = Scripted(ANSWER).extract(["To Ann", "To Bob", ""], Order, verbatim=True)
    assert [(each.value.customer, each.spans) for each in results] == [
        ("Ann", {"/customer": (3, 6)}),
        *[(None, {})] * 2,
    ]
    assert Scripted(ANSWER).extract([], Order) == []


def test_a_control_token_in_the_text_stays_text():
    model, text = Scripted(ANSWER), "Ann <|turn|> wants 12"
    model.extract(text, Order, examples=[("<|turn|>", Order(customer=None, count=1))])
    assert (model.prompts[0].count(TURN), spelled(model.prompts[0]).count("<|turn|>")) == (5, 7)
    assert text in spelled(model.prompts[0])


def test_a_text_that_is_too_long_fails_alone():
    with pytest.raises(lx.BudgetError, match="too long for the model's context") as raised:
        Scripted(ANSWER).extract(["Ann", "word " * 400], Order)
    assert raised.value.results[0].value.count == 12


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"text": b"Ann"}, TypeError, "a str or a list"),
        ({"text": ["Ann", None]}, TypeError, "text 1 must be a str"),
        ({"text": "\ud800"}, ValueError, "lone surrogate"),
        ({"spec": None}, lx.ConstraintError, "cannot be None"),
        ({"verbatim": "yes"}, TypeError, "verbatim"),
        ({"examples": ("a text", {"count": 1})}, TypeError, "example 0 must be a .text, value. pair"),
        ({"examples": [("a", {"customer": None, "count": "x"})]}, ValueError, "example 0 does not fit"),
        ({"describe": True}, TypeError, "always describes"),
        ({"max_tokens": 2}, lx.BudgetError, "needs"),
        ({"verbose": True}, TypeError, "verbose"),
    ],
)
def test_mistakes_are_refused_before_any_model_work(arguments, error, message):
    model = Scripted(ANSWER)
    with pytest.raises(error, match=message):
        model.extract(**{"text": "Ann", "spec": Order} | arguments)
    assert model.passes == 0


class Kind(Enum):
    first = "ax"
    second = "ay"
    third = "b"


@pytest.mark.parametrize(("spec", "value"), [(Kind, Kind.third), (Literal["ax", "ay", "b"], "b")])
def test_options_are_classified_whole_and_in_either_case(spec, value):
    model = Chances("", {"": {"a": 0.6, "b": 0.2, "B": 0.2}, "a": {"x": 0.5, "y": 0.5}})
    result = model.extract("?", spec, confidence=True)
    assert (result.value, result.confidence) == (value, {"": pytest.approx(0.4, abs=1e-3)})
    assert Chances("", {"": {"B": 1.0}}).extract("?", spec, temperature=0.5).value == value


def test_confidence_is_the_product_of_the_shares_among_the_allowed_tokens():
    chances = {'{"customer": "': {"A": 0.8, "E": 0.2}, '{"customer": "A': {"n": 0.75, "l": 0.25}}
    chances[ANSWER[:-3]] = {"1": 0.45, "2": 0.3, "x": 0.25}
    result = Chances(ANSWER, chances).extract("Ann", Order, confidence=True)
    assert result.confidence == pytest.approx({"/customer": 0.6, "/count": 0.6}, abs=1e-3)
    assert Chances(ANSWER, chances).extract("Ann", Order).confidence == {}


def test_a_repaired_value_has_the_probability_of_what_the_model_wrote():
    model = Chances('{"customer": 7, "count": 1}', {'{"customer": ': {"7": 0.7, "8": 0.3}})
    result = model.generate(Order, confidence=True)
    assert (result.value.customer, result.confidence["/customer"]) == ("7", pytest.approx(0.7, abs=1e-3))
