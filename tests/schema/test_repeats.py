"""Keys in any order, and no repeats in arrays, maps and sets."""

import json
import pickle
from itertools import permutations
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

import llamacpp_ext as lx
from tests.support.masks import allowed, byte_vocabulary

VOCABULARY = byte_vocabulary()
INTEGER = {"type": "integer"}


def next_bytes(constraint, text):
    matcher = constraint.compile(VOCABULARY).matcher()
    for byte in text.encode():
        matcher.advance(byte)
    return bytes(token for token in allowed(matcher, VOCABULARY).tolist() if token < 256)


@pytest.mark.parametrize(
    ("first", "second", "are_equal"),
    [
        ('"a"', r'"\u0061"', True),
        ('"é😀/"', r'"\u00E9\ud83d\ude00\/"', True),
        (r'"\"\\\n"', r'"\u0022\u005c\u000a"', True),
        ('"a"', '"ab"', False),
        ('"a,"', '"a"', False),
        ("1", "1.0", True),
        ("100", "1e2", True),
        ("0.5", "5E-1", True),
        ("0", "-0.0", True),
        ("0.1", "0.10000000000000001", True),
        ("1e19", "10000000000000000000", True),
        ("9007199254740992", "9007199254740993", False),
        ("1", "12", False),
        ("1", "true", False),
        ("0", "false", False),
        ("1", '"1"', False),
        ("null", "null", True),
        ('{"a": 1, "b": [2]}', '{"b":[2.0],"a":1}', True),
        ('{"a": 1, "b": 2}', '{"a": 2, "b": 1}', False),
        ('{"a": "b"}', '{"b": "a"}', False),
        ("[1, 2]", "[2, 1]", False),
        ("[[1], 2]", "[[1, 2]]", False),
        ('["]"]', '[ "]" ]', True),
        ("[]", "{}", False),
    ],
)
def test_items_are_compared_by_value(first, second, are_equal):
    constraint = lx.json_schema({"type": "array", "uniqueItems": True})
    assert constraint.matches(f"[{first}]") and constraint.matches(f"[{second}]")
    assert constraint.matches(f'[{first}, "between", {second}]') != are_equal
    assert constraint.matches(f"[[{first}, {second}], {first}]")


def test_a_number_that_could_only_be_a_repeat_is_not_begun():
    numbers = lx.json_schema({"type": "array", "items": {"type": "number"}, "uniqueItems": True}, whitespace="compact")
    assert next_bytes(numbers, "[0,0") == b"."
    integers = lx.json_schema({"type": "array", "items": INTEGER, "uniqueItems": True}, whitespace="compact")
    assert next_bytes(integers, "[0,") == b"-123456789"
    assert next_bytes(integers, "[7,7") == b"0123456789"


class Tagged(BaseModel):
    tags: set[Literal["a", "b"]] = set()
    counts: dict[Literal["a", "b"], int] = {}
    words: frozenset[str] = frozenset()
    scores: dict[str, int] = {}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{"tags":["a","a","a"]}', Tagged(tags={"a"})),
        ('{"counts":{"a":1,"a":2}}', Tagged(counts={"a": 2})),
        ('{"words":["x","y","x"]}', Tagged(words={"x", "y"})),
        ('{"scores":{"x":1,"y":2,"x":3}}', Tagged(scores={"x": 3, "y": 2})),
    ],
)
def test_a_repeat_in_a_map_or_a_set_is_never_generated_but_is_still_read(text, value):
    constraint = pickle.loads(pickle.dumps(lx.json_schema(Tagged)))
    assert not constraint.matches(text)
    assert constraint.parse(text) == value
    assert lx.sequence("Answer: ", constraint).parse("Answer: " + text)
    assert lx.gbnf(constraint.to_gbnf()).matches(text)


def test_a_full_map_or_set_must_close():
    constraint = lx.json_schema(Tagged, whitespace="compact")
    assert next_bytes(constraint, '{"tags":["b","') == b"a"
    assert next_bytes(constraint, '{"tags":["b","a"') == b"]"
    assert next_bytes(constraint, '{"counts":{"a":1,"b":0') == b"}"


def test_ignoring_unique_items_allows_repeats_in_a_set():
    assert lx.json_schema(set[str], ignore={"uniqueItems"}).matches('["a", "a"]')


def test_a_set_with_a_minimum_has_that_many_items():
    constraint = lx.json_schema(Annotated[set[str], Field(min_length=2)])
    assert constraint.parse('["a", "b"]') == {"a", "b"}
    with pytest.raises(lx.ParseError):
        constraint.parse('["a", "a"]')


def test_a_set_of_quotes_closes_once_the_source_is_used_up():
    constraint = lx.json_schema(set[Annotated[str, lx.quote("a")]], whitespace="compact")
    assert next_bytes(constraint, '["a"') == b"]"


def test_free_form_unique_items_export_only_approximately():
    constraint = lx.json_schema({"properties": {"tags": {"type": "array", "uniqueItems": True}}})
    with pytest.raises(lx.LimitError, match=r"#/properties/tags: .*approximate=True"):
        constraint.to_gbnf()
    assert lx.gbnf(constraint.to_gbnf(approximate=True)).matches('{"tags": [1, 1]}')


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"minItems": 1001}, "more than 1,000"),
        ({"minItems": 3, "items": {"type": "object", "maxProperties": 0}}, "too few different values|is impossible"),
        ({"minItems": 2, "prefixItems": [{"type": "string"}, {"const": "a"}]}, "could be used up"),
        ({"contains": {"enum": ["a", "b"]}, "minContains": 2}, "could be used up"),
    ],
)
def test_unique_items_that_could_lead_to_a_dead_end_are_refused(schema, message):
    with pytest.raises(lx.ConstraintError, match=message):
        lx.json_schema({"type": "array", "uniqueItems": True} | schema)


def object_of(keys):
    return json.dumps(dict.fromkeys(keys, 0))


def test_any_number_of_keys_may_come_in_any_order():
    keys = [f"key{n}" for n in range(3000)]
    schema = {"properties": dict.fromkeys(keys, INTEGER), "required": keys[::2]}
    constraint = lx.json_schema(schema, key_order="any", extra_keys=True)
    assert constraint.matches(object_of(["other", *reversed(keys), "more"]))
    assert not constraint.matches(object_of(reversed(keys[1:])))
    assert not constraint.matches(object_of(keys)[:-1] + ', "key7": 0}')


@pytest.mark.parametrize(
    ("schema", "is_valid"),
    [
        (
            {"dependentRequired": {"a": ["b"], "c": ["d"], "b": ["e"]}},
            lambda has: has("a") <= has("b") <= has("e") and has("c") <= has("d"),
        ),
        (
            {"minProperties": 2, "maxProperties": 3, "required": ["e"]},
            lambda has: has("e") and 2 <= sum(map(has, "abcde")) <= 3,
        ),
        ({"oneOf": [{"required": ["a"]}, {"required": ["d"]}]}, lambda has: has("a") != has("d")),
        ({"not": {"propertyNames": {"enum": ["a", "b", "d"]}}}, lambda has: has("c") or has("e")),
    ],
)
def test_conditions_on_keys_hold_in_every_order(schema, is_valid):
    schema = {"type": "object", "properties": dict.fromkeys("abc", INTEGER)} | schema
    constraint = lx.json_schema(schema, key_order="any", extra_keys=True)
    for keys in (keys for size in range(6) for keys in permutations("abcde", size)):
        assert constraint.matches(object_of(keys)) == is_valid(keys.__contains__), keys


def test_keys_in_any_order_export_exactly_while_they_are_few():
    def constraint(count):
        keys = [f"k{n}" for n in range(count)]
        return lx.json_schema({"properties": dict.fromkeys(keys, INTEGER), "required": ["k1"]}, key_order="any")

    exported = lx.gbnf(constraint(4).to_gbnf())
    assert exported.matches('{"k3": 0, "k1": 0, "k0": 0}')
    assert not exported.matches('{"k3": 0}') and not exported.matches('{"k1": 0, "k1": 0}')
    with pytest.raises(lx.LimitError, match="30 members in any order"):
        constraint(30).to_gbnf()
    assert lx.gbnf(constraint(30).to_gbnf(approximate=True)).matches('{"k29": 0, "k1": 0}')
