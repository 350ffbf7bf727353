"""What `json_schema` takes, and the constraint that it gives."""

import json
import pickle
import re
import warnings
from collections import OrderedDict
from decimal import Decimal
from typing import Literal

import pydantic
import pytest

import llamacpp_ext as lx
from llamacpp_ext._spec import as_constraint
from tests.support.schemas import INTEGER, STRING, check, record

SCHEMA = record("a", a=INTEGER)


class Point(pydantic.BaseModel):
    x: int
    y: int


@pytest.mark.parametrize(
    "source",
    [
        SCHEMA,
        OrderedDict(SCHEMA),
        json.dumps(SCHEMA),
        json.dumps(SCHEMA).encode("utf-16"),
        {"type": "json_schema", "json_schema": {"name": "n", "strict": True, "schema": SCHEMA}},
        {"type": "json_schema", "name": "n", "schema": SCHEMA},
        {"type": "json_object", "schema": SCHEMA},
        {"name": "n", "description": "d", "schema": SCHEMA},
        {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}},
    ],
)
def test_sources_and_wrappers(source):
    check(source, [{"a": 1}], [{"a": ""}, "1"])


def test_a_bare_json_object_format_is_any_object():
    check({"type": "json_object"}, [{"a": [1]}], ["1"])


def test_a_schema_with_a_key_named_schema_is_no_wrapper():
    check({**INTEGER, "schema": STRING}, ["1"], ['"a"'])


def test_nullable():
    check({**STRING, "nullable": True}, ["null", '"a"'], ["1"])
    check({"allOf": [SCHEMA], "nullable": True}, ["null", {"a": 1}])
    check({"not": {**STRING, "nullable": True}}, ["1"], ["null"])
    check({**STRING, "enum": ["a", None], "nullable": True}, ["null"])
    check({**STRING, "nullable": True, "$schema": "http://json-schema.org/draft-07/schema#"}, [], ["null"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '{"schema": {"properties": {\n"a/b": {\n"type": "strng"}}}}',
            "s.json, line 3: #/properties/a~1b/type: 'strng'",
        ),
        ('{"name": "Ada", "title": "Dr"}', "s.json, line 1: #: has no JSON Schema keyword"),
        ('{"propertys": {}}', "Did you mean 'properties' for 'propertys'?"),
        ('{"$defs": {"A": {"type": "string"}}}', 'Pick one with "$ref": "#/$defs/Name"'),
        ("[1]", "expected a schema"),
    ],
)
def test_errors_in_a_file_give_the_line(tmp_path, text, message):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(lx.ConstraintError, match=re.escape(message)):
        lx.json_schema(tmp_path / "s.json")


def test_a_dict_with_no_keyword_warns():
    with pytest.warns(UserWarning, match="no JSON Schema keyword"):
        check({"name": "string"}, ["1"])


@pytest.mark.parametrize(
    ("draft", "keyword", "value"), [("04", "if", {}), ("07", "prefixItems", [STRING]), ("07", "divisibleBy", 2)]
)
def test_a_keyword_of_another_draft_warns_unless_it_is_ignored(draft, keyword, value):
    schema = {"$schema": f"http://json-schema.org/draft-{draft}/schema#", **record(a={"type": "array", keyword: value})}
    with pytest.warns(UserWarning, match=f"#/properties/a/{keyword}: is not a keyword of draft {int(draft)}"):
        check(schema, [{"a": [1]}])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        lx.json_schema(schema, ignore={keyword})


def test_a_file_name_as_a_string_is_explained():
    with pytest.raises(lx.ConstraintError, match=re.escape("pass Path('person.json')")):
        lx.json_schema("person.json")


def test_values():
    assert lx.json_schema(SCHEMA).parse(' {"a": 1}') == {"a": 1}
    assert lx.json_schema(list[Point]).parse('[{"x": 1, "y": 2}]') == [Point(x=1, y=2)]
    assert lx.json_schema(Point)._partial_reader()('{"x": 1, "y') == {"x": 1}
    with pytest.raises(lx.ParseError):
        lx.json_schema(SCHEMA).parse("{}")


@pytest.mark.parametrize("bound", [5, Decimal(5)])
def test_later_changes_to_the_schema_have_no_effect(bound):
    schema = record(a={"maximum": bound})
    constraint = lx.json_schema(schema, whitespace="compact")
    schema["properties"]["a"]["maximum"] = 9
    for each in (constraint, pickle.loads(pickle.dumps(constraint))):
        assert each.matches('{"a":5}') and not each.matches('{"a":6}') and not each.matches('{"a": 5}')


def test_a_model_constraint_pickles():
    assert pickle.loads(pickle.dumps(lx.json_schema(Point))).parse('{"x": 1, "y": 2}') == Point(x=1, y=2)


def test_a_repeated_spec_is_compiled_once():
    constraint = lx.choice(["a"])
    assert as_constraint(constraint) is constraint
    for make in (lambda: record(a={"const": 1}), lambda: list[Point], lambda: json.dumps(SCHEMA)):
        assert as_constraint(make()) is as_constraint(make())


def test_a_changed_spec_is_compiled_again(tmp_path):
    assert as_constraint({"const": 1}).matches("1") and as_constraint({"const": True}).matches("true")
    assert as_constraint(Literal[1]).matches("1") and as_constraint(Literal[True]).matches("true")
    (tmp_path / "outer.json").write_text('{"$ref": "inner.json"}')
    for text in ("1", "2"):
        (tmp_path / "inner.json").write_text(f'{{"const": {text}}}')
        assert as_constraint(tmp_path / "inner.json").matches(text)
        assert as_constraint(tmp_path / "outer.json").matches(text)


def test_explain():
    schema = record("a", a={**STRING, "format": "colour", "maxLength": 3, "pattern": "a", "title": "A", "maxlength": 1})
    sections = dict(lx.json_schema(schema, ignore={"pattern"})._explain())
    assert "maxLength: #/properties/a" in sections["Enforced"]
    assert "no extra keys: #" in sections["Narrowed by defaults"]
    assert sections["Ignored"] == [
        "format colour (not a format of the specification): #/properties/a",
        "pattern (named in ignore): #/properties/a",
        "title (an annotation): #/properties/a",
        "maxlength (not a keyword): #/properties/a",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a":   1, "b": 2}', "whitespace"),
        ('{"b": 2, "a": 1}', "key order"),
        ('{"a": 1e0, "b": 2}', "spelling"),
        ('{"\\u0061": 1}', "spelling"),
        ('{"c": 0, "a": 1}', "extra keys"),
        ('{"a": 1}', None),
        ('{"b": 2}', None),
        ('{"b": "x", "a": 1}', None),
        ('{"a": 1', None),
    ],
)
def test_diagnose(text, cause):
    diagnosis = lx.json_schema(record("a", a=INTEGER, b=INTEGER))._diagnose(text)
    assert cause in diagnosis if cause else diagnosis is None
