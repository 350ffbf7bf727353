"""Objects and texts that people bring from other libraries are read rightly, or named."""

import collections
import datetime
import pickle
from typing import Annotated

import pydantic
import pydantic.v1
import pytest

import llamacpp_ext as lx
from llamacpp_ext._spec import as_constraint


def test_the_types_of_outlines_keep_their_meaning():
    from outlines import types

    cases = [
        (types.Regex("[0-9]{2}"), "42", '"42"'),
        (types.Choice(["a.b", "c"]), "a.b", "axb"),
        (types.CFG('start: "a" NAME\nNAME: /[0-9]+/'), "a1", "a"),
        (types.JsonSchema({"type": "array", "items": {"type": "integer"}}), "[1]", '["1"]'),
        ("id-" + types.digit.exactly(2), "id-42", "id-4"),
    ]
    for term, good, bad in cases:
        assert as_constraint(term).matches(good) and not as_constraint(term).matches(bad), term
    with pytest.raises(lx.ConstraintError, match="plain text, not JSON"):
        lx.json_schema(types.Regex("a"))


def test_a_field_may_have_a_type_of_outlines():
    from outlines import types

    model = pydantic.create_model("Model", code=types.Regex("[A-Z]{2}"), tags=list[types.Regex("a|b")])
    constraint = lx.json_schema(model)
    assert constraint.parse('{"code": "SE", "tags": ["b"]}').code == "SE"
    assert not constraint.matches('{"code": "xSE", "tags": []}')
    assert not constraint.matches('{"code": "SE", "tags": ["ab"]}')


def forecast(city: str, days: int = 1) -> str:
    """The weather to come."""
    return f"{city} {days}"


def langchain_tool():
    from langchain_core.tools import tool

    return tool(forecast)


def llama_index_tool():
    from llama_index.core.tools import FunctionTool

    return FunctionTool.from_defaults(forecast)


@pytest.mark.parametrize("make", [langchain_tool, llama_index_tool])
def test_the_tools_of_frameworks_are_tools(make):
    tool = make()
    calls = pickle.loads(pickle.dumps(lx.tools([tool])))
    call = calls.parse('{"name": "forecast", "arguments": {"city": "Oslo", "days": 2}}')
    assert forecast(**call["arguments"]) == "Oslo 2"
    assert not calls.matches('{"name": "forecast", "arguments": {}}')
    assert "The weather to come." in calls.definitions[0]["function"]["description"]
    with pytest.raises(lx.ConstraintError, match=r"use tools\(\[tool\]\)"):
        as_constraint(tool)
    with pytest.raises(lx.ConstraintError, match=r"Write one tool as \[tool\]"):
        lx.tools(tool)


class Old(pydantic.v1.BaseModel):
    age: int


def takes_old(person: Old): ...


@pytest.mark.parametrize(
    "make",
    [
        lambda: lx.json_schema(Old),
        lambda: lx.json_schema(list[Old] | None),
        lambda: lx.json_schema(pydantic.create_model("New", old=Old)),
        lambda: lx.tools([takes_old]),
    ],
)
@pytest.mark.filterwarnings("ignore:Mixing V1")
def test_a_model_of_pydantic_1_is_named(make):
    with pytest.raises(lx.ConstraintError, match=r"Old is a pydantic\.v1 model.*Old\.schema\(\)"):
        make()


def test_the_advice_for_a_model_of_pydantic_1_works():
    assert Old.parse_obj(lx.json_schema(Old.schema()).parse('{"age": 3}')).age == 3


@pytest.mark.parametrize("text", ['start: "a"', '// Sums\n?start: sum\nsum: "1"', "%import common.INT\nstart: INT"])
def test_a_lark_text_given_to_gbnf_is_named(text):
    with pytest.raises(lx.ConstraintError, match=r"looks like a Lark grammar: read it with lx\.lark"):
        lx.gbnf(text)


def test_a_strict_model_in_a_defaultdict_validates_or_is_refused():
    strict = pydantic.ConfigDict(strict=True)
    plain = pydantic.create_model("Plain", __config__=strict, n=int)
    dated = pydantic.create_model("Dated", __config__=strict, day=datetime.date)

    def holding(model):
        return collections.defaultdict[str, Annotated[list[model], pydantic.Field(default_factory=list)]]

    assert lx.json_schema(holding(plain)).parse('{"a": [{"n": 1}]}')["a"][0].n == 1
    with pytest.raises(pydantic.ValidationError):
        pydantic.TypeAdapter(holding(dated)).validate_json('{"a": [{"day": "2024-01-01"}]}')
    with pytest.raises(lx.ConstraintError, match="inside a defaultdict"):
        lx.json_schema(holding(dated))
