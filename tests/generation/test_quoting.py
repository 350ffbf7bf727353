"""Which key gets which passage in `extract`."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from pydantic import BaseModel, create_model, field_validator

import llamacpp_ext as lx
from llamacpp_ext._generation import loop
from llamacpp_ext._generation.extraction import Extraction
from llamacpp_ext._generation.options import Settings
from tests.support.scripted import TOKENS, VOCABULARY, Chances, Scripted, spelled

QUESTION = re.compile(r'Which key does "(.*)" belong to\?<\|turn\|>It belongs to the key "(\w*)$')


class Unsure(Chances):
    """Writes `answer` with the `odds` of its keys. Asked about a passage, it names keys as in `replies`."""

    def __init__(self, answer, odds, replies=None, **layout):
        text = json.dumps(answer, **layout)
        starts = {re.search(rf'"{key}": ?"', text).end(): chance for key, chance in odds.items()}
        super().__init__(text, {text[:at]: {text[at]: chance, "~": 1 - chance} for at, chance in starts.items()})
        self.replies, self.asked = replies or {}, []

    def logits(self, queries):
        question = QUESTION.search(spelled(queries[0].sequence.prompt.tokens + queries[0].tokens))
        if question is None:
            return super().logits(queries)
        passage, begun = question.groups()
        self.asked.append(passage)
        weights = np.full((1, len(VOCABULARY)), 1e-4, np.float32)
        for key, chance in self.replies.get(passage, self.replies.get(None, {})).items():
            if key.startswith(begun):
                weights[0, TOKENS[f'{key}"'[len(begun)].encode()]] += chance
        return [np.log(weights)]


class Place(BaseModel):
    city: str | None
    country: str | None


def optional(*keys, required=()):
    return {"type": "object", "properties": {key: {"type": "string"} for key in keys}, "required": list(required)}


BOTH = {"city": "Peru", "country": "Peru"}


@pytest.mark.parametrize(
    ("text", "odds", "expected"),
    [
        ("To Peru", {"city": 0.6}, {"city": None, "country": "Peru"}),
        ("To Peru", {"country": 0.6}, {"city": "Peru", "country": None}),
        ("To Peru", {"city": 0.95}, BOTH),
        ("To Peru, Peru", {"city": 0.6}, BOTH),
    ],
)
def test_a_passage_goes_to_the_key_that_is_surer_of_it(text, odds, expected):
    result = Unsure(BOTH, odds).extract(text, Place, verbatim=True, confidence=True)
    assert (result.value, spelled(result.tokens)) == (Place(**expected), result.text)
    assert Unsure(BOTH, odds).extract(text, Place, verbatim=True) == replace(result, confidence={})


def test_the_answer_to_a_question_outweighs_the_first_key():
    model = Unsure(BOTH, {"city": 0.95, "country": 0.6}, {"Peru": {"city": 0.2, "country": 0.8}})
    result = model.extract("To Peru", Place, verbatim=True, confidence=True)
    assert (result.value, result.spans) == (Place(city=None, country="Peru"), {"/country": (3, 7)})
    assert result.confidence == pytest.approx({"/city": 0.05, "/country": 0.6 * 0.8**0.5}, abs=0.01)


def test_a_key_that_the_model_names_for_any_passage_counts_less():
    replies = {"Peru": {"city": 0.7, "country": 0.3}, None: {"city": 0.9, "country": 0.1}}
    model = Unsure(BOTH, {"city": 0.7, "country": 0.7}, replies)
    assert model.extract("To Peru", Place, verbatim=True).value == Place(city=None, country="Peru")


@pytest.mark.parametrize("layout", [{}, {"indent": 2}, {"separators": (",", ":")}])
@pytest.mark.parametrize("right", ["area", "country", "zone"])
def test_a_passage_moves_to_an_absent_key_and_keeps_the_layout(layout, right):
    keys = ["area", "city", "country", "hotel", "zone"]
    model = Unsure({"city": "Peru", "hotel": "Ritz"}, {"city": 0.6}, {"Peru": {right: 1}}, **layout)
    result = model.extract("The Ritz in Peru", optional(*keys), verbatim=True)
    assert result.text == json.dumps({right: "Peru", "hotel": "Ritz"}, sort_keys=True, **layout)


def test_a_passage_never_moves_to_a_key_that_takes_no_quote():
    model = Unsure({"city": "Peru", "note": None}, {"city": 0.6}, {"Peru": {"note": 1}})
    spec = create_model("Trip", city=(lx.Quote | None, ...), note=(str | None, ...))
    assert model.extract("To Peru", spec).value == spec(city="Peru", note=None)


def test_a_sure_quote_stays_and_is_asked_about_only_for_its_confidence():
    model = Unsure({"city": "Peru", "country": None}, {}, {"Peru": {"city": 0.04, "country": 0.96}})
    plain = model.extract("To Peru", Place, verbatim=True)
    assert (plain.value.city, model.asked) == ("Peru", [])
    result = model.extract("To Peru", Place, verbatim=True, confidence=True)
    assert (result.value, result.confidence["/city"]) == (plain.value, pytest.approx(0.2, abs=0.01))


def test_a_passage_that_fills_key_after_key_is_in_doubt():
    answer = dict.fromkeys(["area", "city", "hotel"], "Lima")
    result = Unsure(answer, {}, {"Lima": {"city": 1}}).extract("To Lima", optional(*answer), verbatim=True)
    assert result.value == {"city": "Lima"}


def test_sure_and_required_quotes_cost_no_question():
    model = Unsure({"city": "Lima", "country": "Peru"}, {"city": 0.6})
    result = model.extract("Lima, Peru", optional("city", "country", required=["city"]), verbatim=True)
    assert (result.value, model.asked) == ({"city": "Lima", "country": "Peru"}, [])


@pytest.mark.parametrize(("required", "kept"), [([], ["country"]), (["city"], ["city", "country"])])
def test_a_repeated_quote_is_absent_if_it_may_be(required, kept):
    result = Unsure(BOTH, {"city": 0.6}).extract("To Peru", optional(*BOTH, required=required), verbatim=True)
    assert result.value == dict.fromkeys(kept, "Peru")


@pytest.mark.parametrize(
    ("passage", "share", "is_kept"),
    [
        ("Ann", 0.2, False),
        ("Ann", 0.9, True),
        ("Ann Lee flew", 0.2, False),
        ("Li", 0.9, False),
        ("東京", 0.9, True),
        ("Ann Lee flew from Lima to 東京都 today", 0.2, True),
    ],
)
def test_a_doubtful_quote_that_overlaps_another_or_cuts_a_word_is_left_out(passage, share, is_kept):
    answer = {"name": "Ann Lee", "other": passage}
    odds = {"other": 0.6} if passage[0].isascii() else {}
    model = Unsure(answer, odds, {passage: {"other": share, "name": 1 - share}}, ensure_ascii=False)
    result = model.extract("Ann Lee flew from Lima to 東京都 today", optional(*answer), verbatim=True)
    assert result.value == (answer if is_kept else {"name": "Ann Lee"})


def test_the_items_of_a_list_keep_their_confidence_when_one_is_left_out():
    model = Chances('{"names": ["Zed", "Ann"]}', {'{"names": ["Zed", "': {"A": 0.7, "~": 0.3}})
    result = model.extract("Ann", create_model("Names", names=(list[lx.Quote], ...)), confidence=True)
    assert (result.value.names, result.confidence) == (["Ann"], pytest.approx({"/names/0": 0.7}, abs=1e-3))


def test_a_validator_sees_only_the_finished_value():
    seen = []

    class Checked(Place):
        record = field_validator("city")(lambda value: seen.append(value) or value)

    Scripted('{"city": "Rome", "country": "Peru"}').extract("To Peru", Checked, verbatim=True)
    assert seen == [None]


def test_invented_values_do_not_use_up_the_budget():
    model = Scripted(json.dumps({"city": "a long way from any word of the text", "country": "Peru"}))
    result = model.extract("To Peru", Place, verbatim=True, max_tokens=30, on_budget="raise")
    assert result.value == Place(city=None, country="Peru")


def test_a_question_that_does_not_fit_in_the_context_is_not_asked():
    model = Unsure(BOTH, {"city": 0.6})
    model.extract("To Peru", Place, verbatim=True)
    model.context_size, model.asked = len(model.prompts[0]) + 45, []
    assert (model.extract("To Peru", Place, verbatim=True).value, model.asked) == (Place(city=None, country="Peru"), [])


def test_null_is_offered_only_for_values_that_are_no_quotes():
    spec = create_model("Trip", city=(lx.Quote | None, ...), note=(str | None, ...))
    task = Extraction("", spec, None, (), False).messages("")[0]["content"]
    assert ("- city (string):" in task, "- note (string or null)" in task) == (True, True)
    assert "null" not in str(Extraction("", Place, None, (), True).messages(""))


def test_an_example_with_quotes_shows_only_the_nulls_that_are_required():
    spec = create_model("Trip", area=(str | None, None), city=(str | None, ...), zone=(str | None, None))
    examples = [("To Peru", spec(city=None)), ("To Peru", {"city": "Lima", "zone": "Peru"})]
    answers = [each["content"] for each in Extraction("", spec, None, examples, True).messages("")[2::2]]
    assert answers == ['{"city": null}', '{"city": "Lima", "zone": "Peru"}']


def test_a_host_that_cannot_go_back_repairs_afterwards():
    class Trip(Place):
        hotel: str | None

    def generate(messages, constraint, settings):
        return loop.generate(model, [messages], constraint, settings)[0]

    model = Unsure({"city": "Peru", "country": "peru", "hotel": "Ritz"}, {"city": 0.6})
    result = Extraction("To Peru", Trip, None, (), True).run_without_going_back(generate, Settings())
    assert (result.value, result.spans) == (Trip(city=None, country="Peru", hotel=None), {"/country": (3, 7)})
