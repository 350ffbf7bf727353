import datetime
import json
import pickle
import random
from functools import partial
from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field

import llamacpp_ext as lx
from tests.support.masks import byte_vocabulary, random_text


class Place(BaseModel):
    city: str


class Answer(BaseModel):
    answer: str


def weather(place: "Place", day: datetime.date, unit: Literal["C", "F"] = "C") -> "NotDefined":  # noqa: F821
    return place.city, day.year, unit


def awkward(_hidden: Annotated[int, Field(ge=1)], model_config, *rest, json: int = Field(5, le=9), **more):
    return _hidden, model_config, json


def now():
    return "noon"


class Shop:
    async def find(self, query: str):
        return query


def call(name, **arguments):
    return json.dumps({"name": name, "arguments": arguments})


def test_a_functions_arguments_are_ready_for_the_call():
    constraint = lx.tools([weather, now])
    value = constraint.parse(call("weather", place={"city": "Oslo"}, day="2024-02-29"))
    assert value == {"name": "weather", "arguments": {"place": Place(city="Oslo"), "day": datetime.date(2024, 2, 29)}}
    assert weather(**value["arguments"]) == ("Oslo", 2024, "C")
    assert constraint.parse('{\n  "name": "now",\n  "arguments": {}\n}') == {"name": "now", "arguments": {}}
    for wrong in [call("weather"), call("now", unit="C"), call("never"), call("weather", place={}, day="2024-01-01")]:
        assert not constraint.matches(wrong)


def test_awkward_parameters():
    constraint = lx.tools([awkward])
    assert awkward(**constraint.parse(call("awkward", _hidden=1, model_config=[]))["arguments"]) == (1, [], 5)
    assert not constraint.matches(call("awkward", _hidden=0, model_config=[]))
    assert not constraint.matches(call("awkward", _hidden=1, model_config=[], json=10))


def test_methods_partials_and_models():
    constraint = lx.tools([Shop().find, partial(weather, Place(city="Oslo"), unit="F"), Place])
    assert constraint.matches(call("find", query="tea"))
    assert constraint.matches(call("weather", day="2024-01-01"))
    assert not constraint.matches(call("weather", day="2024-01-01", unit="C"))
    assert constraint.parse(call("Place", city="Oslo"))["arguments"] == Place(city="Oslo")


SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


@pytest.mark.parametrize(
    "definition",
    [
        {"type": "function", "function": {"name": 'é"f', "description": "", "parameters": SCHEMA, "strict": True}},
        {"type": "function", "name": 'é"f', "parameters": SCHEMA},
        {"name": 'é"f', "parameters": {"properties": SCHEMA["properties"], "required": ["n"]}},
        {"name": 'é"f', "input_schema": SCHEMA},
        {"name": 'é"f', "inputSchema": SCHEMA},
    ],
)
def test_the_usual_shapes_of_a_definition(definition):
    constraint = lx.tools([definition])
    assert constraint.parse('{"name":"é\\"f","arguments":{"n":1}}') == {"name": 'é"f', "arguments": {"n": 1}}
    for arguments in ["{}", '{"n":"1"}', "1"]:
        assert not constraint.matches(f'{{"name":"é\\"f","arguments":{arguments}}}')


@pytest.mark.parametrize("rest", [{}, {"parameters": None}, {"parameters": {}}])
def test_a_definition_without_parameters_takes_none(rest):
    constraint = lx.tools([{"name": "f", **rest}])
    assert constraint.matches(call("f")) and not constraint.matches(call("f", n=1))


def test_each_definition_has_its_own_references():
    def definition(kind):
        properties = {"item": {"$ref": "#/$defs/Item"}, "next": {"$ref": "#"}}
        return {"type": "object", "properties": properties, "required": ["item"], "$defs": {"Item": {"type": kind}}}

    schemas = {kind: definition(kind) for kind in ("boolean", "null")}
    constraint = lx.tools({"name": name, "parameters": schema} for name, schema in schemas.items())
    assert constraint.matches(call("null", item=None, next={"item": None}))
    assert not constraint.matches(call("null", item=True))
    rng = random.Random(0)
    for _ in range(20):
        value = constraint.parse(random_text(constraint, byte_vocabulary(), rng))
        jsonschema.validate(value["arguments"], schemas[value["name"]])


def test_a_call_or_an_answer():
    constraint = pickle.loads(pickle.dumps(lx.any_of(lx.tools([now, {"name": "f"}]), lx.json_schema(Answer))))
    assert constraint.parse(call("now")) == {"name": "now", "arguments": {}}
    assert constraint.parse('{"answer": "noon"}') == Answer(answer="noon")
    assert constraint._partial_reader()('{"name": "now", "arg') == {"name": "now"}


def unresolved(value: "NotDefined"):  # noqa: F821
    return value


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ([], "no tools"),
        (now, "expected a list"),
        ({"name": "f"}, "expected a list"),
        ([now, {"name": "now"}], "two tools are named 'now'"),
        ([now, "weather"], "tool 1 is 'weather'"),
        ([lambda: None], "lambda"),
        ([unresolved], "unresolved: the annotation of 'value'"),
        ([{"type": "web_search"}], "type 'web_search'"),
        ([{"function": {}}], "has no name"),
        ([{"name": "f", "params": SCHEMA}], "belongs under 'parameters', not 'params'"),
        ([{"name": "f", "parameters": {"type": "string"}}], "schema of an object"),
        ([{"name": "f", "parameters": {"properties": {"a": {"type": "strng"}}}}], "f: #/properties/a/type"),
    ],
)
def test_bad_tools(functions, message):
    with pytest.raises(lx.ConstraintError, match=message):
        lx.tools(functions)


def test_parameters_without_a_keyword_do_not_allow_any_arguments():
    with pytest.raises(lx.ConstraintError, match="weather: the parameters have no JSON Schema keyword"):
        lx.tools([{"name": "weather", "parameters": {"city": {"type": "string"}}}])


def test_arguments_are_never_null():
    call = lx.tools([{"name": "f", "parameters": {"type": "object", "nullable": True}}])
    assert call.matches('{"name": "f", "arguments": {}}')
    assert not call.matches('{"name": "f", "arguments": null}')


def rows(last: int, first: int = 0): ...


def test_the_options_of_json_schema_apply_to_every_tool():
    tool = {"name": "tag", "parameters": {"properties": {"a": {"maximum": 1}, "b": {}}}}
    calls = lx.tools([rows, tool], key_order="any", whitespace="spaced", ignore=["maximum"])
    for constraint in calls, pickle.loads(pickle.dumps(calls)):
        assert constraint.matches('{"name": "rows", "arguments": {"first": 1, "last": 2}}')
        assert constraint.matches('{"name": "tag", "arguments": {"b": 1, "a": 2}}')
        assert not constraint.matches('{"name": "rows", "arguments": {"first": 1}}')
        assert not constraint.matches('{"name":"rows", "arguments": {"last": 2}}')
    with pytest.raises(TypeError, match="order"):
        lx.tools([rows], order="any")
