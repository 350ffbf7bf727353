"""The JSON defaults: key order, extra keys, whitespace and digits."""

import json

import pytest

import llamacpp_ext as lx
from tests.support.schemas import INTEGER, STRING, check, record

PAIR = record("ab", a=INTEGER, b={"type": "array", "items": INTEGER})


def test_declared_keys_come_first_then_required_ones_then_extra_ones():
    schema = record("zy", b=INTEGER, a=INTEGER)
    accept = [{"b": 1, "a": 1, "z": 1, "y": 1, "q": 1}, {"z": 1, "y": 1}]
    reject = [{"a": 1, "b": 1, "z": 1, "y": 1}, {"y": 1, "z": 1}, {"q": 1, "z": 1, "y": 1}]
    check(schema, accept, reject, extra_keys=True)


def test_merged_schemas_keep_their_order_of_appearance():
    schema = {
        "allOf": [record(a=INTEGER), record(b=INTEGER)],
        "properties": {"c": INTEGER},
        "anyOf": [record(d=INTEGER)],
    }
    check(schema, [{"a": 1, "b": 1, "c": 1, "d": 1}], [{"c": 1, "a": 1}, {"b": 1, "a": 1}, {"d": 1, "c": 1}])


def test_an_earlier_refinement_leaves_the_declared_order_open():
    check({"anyOf": [record(b={"const": 1})], **record(a=INTEGER, b=INTEGER)}, [{"a": 0, "b": 1}], [{"a": 0, "b": 2}])


def test_objects_with_properties_have_no_extra_keys_by_default():
    check(record(a=INTEGER), [{}, {"a": 1}], [{"a": 1, "b": 1}])
    check(record(a=INTEGER), [{"a": 1, "b": 1}], [{"b": 1, "a": "x"}, '{"a": 1, "a": "x"}'], extra_keys=True)
    check({**record(a=INTEGER), "additionalProperties": True}, [{"a": 1, "b": 1}])
    check({**record(a=INTEGER), "patternProperties": {"^x": INTEGER}}, [{"a": 1, "x1": 1}], [{"y": 1}])
    check({"type": "object"}, [{"any": 1}])


def test_a_declared_key_cannot_be_spelled_as_an_extra_one():
    check(record(a=INTEGER), [], ['{"\\u0061": "x"}'], extra_keys=True)


def test_objects_are_closed_after_they_are_merged():
    check({"allOf": [record("a", a=INTEGER), record("b", b=INTEGER)]}, [{"a": 1, "b": 1}], [{"a": 1, "b": 1, "c": 1}])
    schema = {"oneOf": [record("a", a=INTEGER), record("b", b=INTEGER)]}
    check(schema, [{"a": 1}, {"b": 1}], [{"a": 1, "b": 1}, {"a": 1, "b": "x"}])
    check(schema, [{"a": 1, "b": "x"}], [{"a": 1, "b": 1}], extra_keys=True)


def test_keys_that_a_condition_tests_or_a_dependency_needs_are_not_extra():
    schema = {"if": record("k", k={"const": 1}), "then": record("x", x=INTEGER), "else": record("y", y=INTEGER)}
    check(schema, [{"k": 1, "x": 0}, {"k": 2, "y": 0}, {"y": 0}], [{"k": 1, "y": 0}, {"k": 1, "x": 0, "z": 0}])
    check({**record(a=INTEGER), "dependentRequired": {"a": ["b"]}}, [{}, {"a": 1, "b": 1}], [{"a": 1}])


def test_an_object_stays_open_where_closing_it_would_leave_nothing():
    check({**record(a=INTEGER), "minProperties": 2}, [{"a": 1, "b": 1}], [{"a": 1}])
    schema = {"oneOf": [record(a=INTEGER), record(b=INTEGER)]}
    check(schema, [{"a": 1, "b": "x"}], [{"a": 1}, {"a": 1, "b": "x", "c": 1}])
    check({**record(a={"$ref": "#"}), "minProperties": 1}, [{"b": 1}], [{}])


def test_digits_are_capped_after_negation():
    check({"type": "number", "not": {"type": "integer"}}, ["1.5"], ["1234", "12345"], max_digits=3)
    check(INTEGER, ["999"], ["1000"], max_digits=3)


def test_flexible_whitespace():
    value = {"a": 1, "b": [1, 2]}
    styles = [{}, {"indent": 4}, {"indent": "\t"}, {"separators": (",", ":")}, {"separators": (" , ", " : ")}]
    accept = [" " + json.dumps(value), '{ "a":1,"b":[ ] }', *(json.dumps(value, **style) for style in styles)]
    reject = ['{"a":  1,"b":[]}', '{\n\n"a":1,"b":[]}', '{"a":1,"b":[  ]}', '{"a":1,"b":[]} ', '{"a":\t1,"b":[]}']
    check(PAIR, accept, reject)
    check(INTEGER, ["\n" + " " * 40 + "1"], ["\n" + " " * 41 + "1"])


@pytest.mark.parametrize(("style", "text"), [("compact", '{"a":1,"b":[1,2]}'), ("spaced", '{"a": 1, "b": [1, 2]}')])
def test_fixed_whitespace(style, text):
    check(PAIR, [text], [" " + text, text.replace(",", ", ", 1), text.replace("{", "{ ")], whitespace=style)


def test_keys_and_listed_strings_stay_text():
    key = 'a"\\\n/~é'
    check(record([key], **{key: {"enum": ['x"|y', "\ud800"]}}), [{key: 'x"|y'}], [{key: "y"}, {"a": 'x"|y'}])
    check({"properties": {"\ud800": STRING, "a": STRING}}, [{"a": ""}])


@pytest.mark.parametrize(
    "options", [{"whitespace": "pretty"}, {"max_digits": 0}, {"max_digits": True}, {"ignore": [1]}]
)
def test_bad_options_are_named(options):
    with pytest.raises(lx.ConstraintError, match=next(iter(options))):
        lx.json_schema({}, **options)
