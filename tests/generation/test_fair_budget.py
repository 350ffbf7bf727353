import json
import random

import jsonschema
import pytest
from pydantic import BaseModel, Field

import llamacpp_ext as lx
from tests.support.scripted import VOCABULARY, Scripted

SUMMARY = "The customer writes that the parcel came late, and that the lamp in it was broken. " * 3
SHORT = {"customer_email": "ann@example.com", "order_id": 88123, "refund": 249.99}


class Ticket(BaseModel):
    summary: str
    customer_email: str
    order_id: int
    refund: float


def writing(value, **options):
    return Scripted(json.dumps(value, indent=2, ensure_ascii=False), **options)


def size(model, spec):
    return len(model.generate(spec).tokens) + 1


@pytest.mark.parametrize("max_tokens", [80, 100, 150, 250])
@pytest.mark.parametrize("fast_forward", [False, True])
def test_free_text_gives_way_to_the_values_after_it(max_tokens, fast_forward):
    result = writing({"summary": SUMMARY, **SHORT}).generate(Ticket, max_tokens=max_tokens, fast_forward=fast_forward)
    assert result.value.model_dump(exclude={"summary"}) == SHORT
    assert SUMMARY.startswith(result.value.summary + " " * bool(result.value.summary))
    assert (result.hurried, result.finish_reason) == (["/summary"], "budget")
    assert max_tokens - 12 < len(result.tokens) < max_tokens
    assert b"".join(VOCABULARY.pieces[token] for token in result.tokens) == result.text.encode()


@pytest.mark.parametrize("lacking", [14, 20])
def test_a_budget_that_runs_out_in_the_last_short_string_spares_it(lacking):
    own = {"summary": SUMMARY[:120], "address": "ann.lee@a-long-name.example.com"}
    model, schema = writing(own), {"properties": {key: {"type": "string"} for key in own}, "required": [*own]}
    result = model.generate(schema | {"type": "object"}, max_tokens=size(model, schema) - lacking)
    assert (result.value["address"], result.hurried) == (own["address"], ["/summary"])


def test_the_context_is_a_budget_too():
    result = writing({"summary": SUMMARY, **SHORT}, context_size=150).generate(Ticket)
    assert (result.value.model_dump(exclude={"summary"}), result.hurried) == (SHORT, ["/summary"])


def test_an_answer_that_fits_is_unchanged_and_whitespace_goes_first():
    model = writing({"summary": SUMMARY, **SHORT})
    free = model.generate(Ticket)
    assert model.generate(Ticket, max_tokens=len(free.tokens) + 1, on_budget="raise") == free
    tight = model.generate(Ticket, max_tokens=len(free.tokens), on_budget="raise")
    assert (tight.value, tight.hurried, "\n" in tight.text) == (free.value, [], False)


def test_a_long_list_loses_its_last_items():
    class Listed(BaseModel):
        items: list[int]
        total: int

    result = Scripted(json.dumps({"items": list(range(100, 200)), "total": 4321})).generate(Listed, max_tokens=60)
    assert result.value.items == list(range(100, 100 + len(result.value.items)))
    assert (result.value.total, result.hurried, len(result.value.items) > 5) == (4321, ["/items"], True)


def test_bounds_and_characters_stay_whole():
    class Bounded(BaseModel):
        text: str = Field(min_length=10)
        number: int

    model = writing({"text": 'é東"\\😀' * 12, "number": 12345})
    for max_tokens in range(50, 130, 17):
        result = model.generate(Bounded, max_tokens=max_tokens)
        assert (result.value.number, result.hurried) == (12345, ["/text"])


def test_the_overrun_is_bounded_and_skipped_where_nothing_follows():
    class Story(BaseModel):
        number: int
        text: str

    last = Scripted(json.dumps({"number": 1, "text": SUMMARY * 9}))
    assert last.generate(Story, max_tokens=60, fast_forward=False).hurried == ["/text"]
    assert last.passes <= 70
    first = writing({"summary": SUMMARY * 9, **SHORT})
    first.generate(Ticket, max_tokens=100, fast_forward=False)
    assert first.passes <= 400


def test_parts_of_a_composition_are_named():
    model = Scripted("<think>Hm.</think>" + json.dumps({"summary": SUMMARY, **SHORT}))
    result = model.generate(lx.thinking(Ticket), max_tokens=200)
    assert (result.value.refund, result.hurried, result.reasoning) == (249.99, ["/summary"], "Hm.")
    pair = Scripted("12:abcdefgh").generate(lx.sequence(lx.regex("[0-9]+:"), lx.regex("[a-z]+")), max_tokens=6)
    assert (pair.text, pair.hurried) == ("12:ab", ["/1"])


@pytest.mark.parametrize("spec", [None, lx.regex("[a-z]+")])
def test_a_whole_text_is_the_empty_pointer(spec):
    assert Scripted("abcdefgh").generate(spec, max_tokens=5).hurried == [""]
    assert Scripted("abcdefgh").generate(spec, max_tokens=9, on_budget="raise").hurried == []
    with pytest.raises(lx.BudgetError, match="the whole answer"):
        Scripted("abcdefgh").generate(spec, max_tokens=5, on_budget="raise")


@pytest.mark.parametrize("call", ["generate", "stream"])
def test_a_hurried_answer_can_be_refused(call):
    with pytest.raises(lx.BudgetError, match="/summary") as raised:
        getattr(writing({"summary": SUMMARY, **SHORT}), call)(Ticket, max_tokens=100, on_budget="raise")
    Ticket.model_validate_json(raised.value.text)
    with pytest.raises(ValueError, match='"hurry" or "raise"'):
        getattr(Scripted(""), call)(Ticket, on_budget="warn")


def test_a_shortened_value_keeps_the_confidence_of_what_the_model_wrote():
    model = writing({"summary": SUMMARY, **SHORT})
    free, tight = (model.generate(Ticket, max_tokens=limit, confidence=True).confidence for limit in (None, 200))
    assert tight == pytest.approx(free)


def random_member(rng):
    kinds = [
        ({"type": "string"}, SUMMARY[: rng.randrange(120)]),
        ({"type": "integer"}, rng.randrange(10**5)),
        ({"type": ["number", "null"]}, rng.choice([None, 12.75])),
        ({"type": "boolean"}, rng.random() < 0.5),
        ({"enum": ["a", "a much longer option"]}, "a much longer option"),
        ({"type": "string", "format": "date"}, "2024-11-28"),
        ({"type": "array", "items": {"type": "string"}}, SUMMARY.split()[: rng.randrange(6)]),
    ]
    return rng.choice(kinds)


@pytest.mark.parametrize("call", ["generate", "stream"])
@pytest.mark.parametrize("seed", range(12))
def test_every_changed_value_is_named(seed, call):
    rng = random.Random(seed)
    members = {f"k{index}": random_member(rng) for index in range(rng.randint(1, 5))}
    required = [key for key in members if rng.random() < 0.8]
    schema = {"type": "object", "properties": {key: kind for key, (kind, _) in members.items()}, "required": required}
    own = {key: value for key, (_, value) in members.items()}
    model = Scripted(json.dumps(own, indent=rng.choice([None, 2])))
    least, most = lx.json_schema(schema).compile(VOCABULARY).min_tokens, size(model, schema)
    for max_tokens in {least, most, *(rng.randint(least, most) for _ in range(4))}:
        result = getattr(model, call)(schema, max_tokens=max_tokens)
        result = result[-1] if call == "stream" else result
        jsonschema.validate(result.value, schema)
        assert len(result.tokens) < max_tokens
        named = {pointer.split("/")[1] if pointer else "" for pointer in result.hurried}
        changed = {key for key in own if result.value.get(key, ...) != own[key]}
        assert changed - (own.keys() - result.value.keys() if "" in named else set()) <= named, result.text
        assert changed or call == "stream" or not named
