import pytest

import llamacpp_ext as lx
from tests.support.schemas import INTEGER, STRING, check, record


def test_a_repeated_key_does_not_count_twice():
    check({"minProperties": 2}, [{"a": 1, "b": 1}, {"a1": 1, "a2": 1}], ['{"a": 1, "a": 2}', {"a": 1}])
    numbered = {"minProperties": 2, "propertyNames": {"pattern": "^key[0-9]$"}}
    check(numbered, [{"key1": 1, "key2": 1}], ['{"key1": 1, "key1": 1}'])
    listed = {"minProperties": 3, "propertyNames": {"enum": ["aa", "ab", "ac"]}}
    check(listed, [{"ac": 1, "aa": 1, "ab": 1}], ['{"aa": 1, "ab": 1, "aa": 1}'])


def test_many_listed_keys_are_counted_in_one_order():
    keys = [f"k{number:02}" for number in range(30)]
    schema = {"propertyNames": {"enum": keys}, "minProperties": 29, "additionalProperties": INTEGER}
    check(
        schema, [dict.fromkeys(keys, 0), dict.fromkeys(keys[1:], 0)], [dict.fromkeys(keys[2:], 0), dict.fromkeys(keys)]
    )


def test_a_repeated_key_does_not_undo_a_witness():
    schema = {"type": "object", "not": {"additionalProperties": STRING}}
    check(schema, [{"a": 1}, {"b": "", "a": 1}], [{}, {"a": ""}, '{"a": 1, "a": ""}'])


def test_a_string_that_dialects_dispute_is_in_neither_a_pattern_nor_its_negation():
    check({"type": "string", "not": {"pattern": r"^\w$"}}, ['"-"'], ['"a"', '"é"'])
    check({"oneOf": [{"const": "é"}, {"type": "string", "pattern": r"^\w$"}]}, ['"a"'], ['"é"'])
    schema = {"properties": {"é": {}}, "patternProperties": {r"^\w$": INTEGER}}
    check(schema, [{"é": 1}], [{"é": ""}])


def test_ignoring_a_keyword_only_widens():
    unique = {"type": "array", "uniqueItems": True}
    check(unique, [[1, 1], [1, 2]], ["1"], ignore={"uniqueItems"})
    check({"not": unique}, [[1, 1], "1"], ignore={"uniqueItems"})
    dates = {"oneOf": [{**STRING, "format": "date"}, {**STRING, "format": "time"}]}
    check(dates, ['"2020-01-01"', '"soon"'], ["1"], ignore="format")
    check({"not": {"minimum": 3}}, ["1", "5"], ['"a"'], ignore=["minimum"])


def test_ignoring_what_speaks_of_other_keys_leaves_them_free():
    check({**record(a=INTEGER), "additionalProperties": INTEGER}, [{"b": ""}], ignore={"additionalProperties"})
    schema = {**record(a=INTEGER), "patternProperties": {r"(x)\1": INTEGER}, "additionalProperties": False}
    check(schema, [{"a": 1, "xx": 1}], [{"a": ""}], ignore={"patternProperties"})


def test_a_huge_maximum_costs_nothing():
    most = 2**31 - 1
    check({"oneOf": [{"maxItems": most, "maxLength": most, "items": STRING}, {"type": "array"}]}, [[1]], [["a"]])
    check({"contains": STRING, "maxItems": most}, [[1, "a", *range(2000)]], [[1]])


def test_ignored_properties_are_still_not_additional():
    check({**record(a=INTEGER), "additionalProperties": False}, [{"a": ""}], [{"b": 1}], ignore={"properties"})


def test_negation_through_recursion():
    nested = {"type": "array", "items": {"$ref": "#/$defs/nested"}}
    schema = {"$defs": {"nested": nested}, "type": "array", "not": {"$ref": "#/$defs/nested"}}
    check(schema, [[1], [[], [[None]]]], [[], [[], [[]]]])


def test_equal_looking_subschemas_differ_in_true_and_one():
    schema = {"oneOf": [record("a", a={"enum": [1]}), record("a", a={"enum": [True]}), {"required": ["b"]}]}
    check(schema, [{"a": 1}, {"a": True}])


def test_many_dependencies_do_not_multiply():
    schema = record(**{f"k{number}": INTEGER for number in range(101)})
    schema["dependentRequired"] = {f"k{number}": [f"k{number + 1}"] for number in range(100)}
    check(schema, [{}, {"k99": 1, "k100": 1}], [{"k98": 1, "k100": 1}])


def test_many_independent_conditions_do_not_multiply():
    properties = {f"{letter}{number}": {} for number in range(30) for letter in "kv"}
    conditions = [
        {"if": record([f"k{number}"], **{f"k{number}": {"const": 1}}), "then": record(**{f"v{number}": STRING})}
        for number in range(30)
    ]
    accept = [{"k0": 1, "v0": "", "k29": 2, "v29": 0}]
    check({**record(**properties), "allOf": conditions}, accept, [{"k0": 1, "v0": "", "k29": 1, "v29": 0}])


@pytest.mark.parametrize("tag", [str, int])
def test_thousands_of_tagged_branches(tag):
    branches = [record("t", t={"const": tag(number)}) for number in range(2000)]
    check({"oneOf": [*branches, branches[7]]}, [{"t": tag(1999)}], [{"t": tag(7)}, {"t": tag(2000)}])


def test_a_tag_may_be_required_beside_the_one_of():
    branches = [record(t={"const": number}, **{f"v{number}": INTEGER}) for number in range(60)]
    check({"allOf": [{"oneOf": branches}, {"required": ["t"]}]}, [{"t": 3, "v3": 0}], [{"v3": 0}], extra_keys=True)


@pytest.mark.parametrize(
    ("items", "accept", "reject"),
    [
        ({"type": ["boolean", "null"]}, [[None, False, True]], [[True, True]]),
        ({"type": "integer", "minimum": 1, "maximum": 300}, [[300, 1, 30]], [[30, 1, 30]]),
        ({"anyOf": [{"enum": [1, 2]}, {"enum": [1.0, True]}]}, [[1, True]], ["[1, 1.0]"]),
        ({**STRING, "pattern": "^[a-c]{2}$"}, [["ab", "ba"]], [["ab", "ab"], '["ab", "\\u0061b"]']),
        ({"enum": [{"a": 1, "b": 2}, {"b": 2, "a": 1}, [1]]}, [[[1], {"a": 1, "b": 2}]], [[[1], [1]]]),
        (record(on={"type": "boolean"}), [[{}, {"on": True}, {"on": False}]], [[{}, {}]]),
    ],
)
def test_unique_items_from_a_finite_set(items, accept, reject):
    check({"type": "array", "items": items, "uniqueItems": True}, accept, reject)


def test_unique_items_beside_other_keywords():
    picks = {"items": {"enum": [1, 2, 3]}, "uniqueItems": True}
    check({**picks, "contains": {"const": 3}}, [[1, 3]], [[1, 2], [3, 3]])
    check({"items": picks["items"], "not": {"uniqueItems": True}}, [[1, 2, 1]], [[1, 2]])
    check({"prefixItems": [STRING, INTEGER], "items": False, "uniqueItems": True}, [["a", 1]])
    check({"items": STRING, "maxItems": 1, "uniqueItems": True}, [["a"]], [["a", "b"]])


def test_an_impossible_optional_part_disappears():
    impossible = {"type": "integer", "minimum": 2, "maximum": 1}
    check(record(a=impossible, b=INTEGER), [{"b": 1}], [{"a": 1}], extra_keys=True)
    check({"type": "array", "items": record("a", a=impossible)}, [[]], [[{}]])
    with pytest.raises(lx.ConstraintError, match="#/properties/a: is impossible but required"):
        lx.json_schema(record("a", a=impossible))
