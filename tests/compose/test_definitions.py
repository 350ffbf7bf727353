"""Tool definitions as people write them."""

import json
import warnings

import pytest

import llamacpp_ext as lx
from tests.support.data import read_rows
from tests.support.masks import byte_vocabulary


def tool(**parameters):
    return lx.tools([{"name": "f", "parameters": parameters}])


def takes(constraint, **arguments):
    return constraint.matches(json.dumps({"name": "f", "arguments": arguments}))


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "str"}, "a", 1),
        ({"type": "float"}, 1.5, "1"),
        ({"type": "BOOLEAN"}, True, 1),
        ({"type": "dict"}, {"a": 1}, []),
        ({"type": "tuple", "items": {"type": "INTEGER"}}, [1, 2], [1.5]),
        ({"type": "List[int]"}, [1], ["1"]),
        ({"type": "Optional[str]"}, None, 1),
        ({"type": ["str", "None"]}, None, 1),
        ({"type": "any", "enum": [1, "a"]}, "a", 2),
        ({"type": "string", "enum": None, "format": None, "maxLength": None}, "a", None),
        ({"const": None}, None, 1),
        ({"type": "object", "properties": {}}, {"any": {"thing": 1}}, []),
        ({"type": "object", "properties": {"b": {"type": "int", "required": True}}}, {"b": 1}, {}),
        ({"type": "object", "properties": {"type": {"const": "dict"}}}, {"type": "dict"}, {"type": "object"}),
    ],
)
def test_a_loose_schema_means_what_its_author_meant(schema, good, bad):
    constraint = tool(type="dict", properties={"a": schema}, required=None)
    assert takes(constraint, a=good) and not takes(constraint, a=bad)


def test_empty_properties_at_the_top_mean_no_arguments():
    constraint = tool(type="OBJECT", properties={})
    assert takes(constraint) and not takes(constraint, a=1)


def test_an_argument_that_nothing_satisfies_is_warned_of():
    with pytest.warns(UserWarning, match="f: #/properties/a: no value satisfies"):
        constraint = tool(properties={"a": {"type": "integer", "enum": ["1"]}, "b": {"type": "integer"}})
    assert takes(constraint, b=1)


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ({"name": "f", "args": {"a": {"type": "string"}}}, "under 'parameters', not 'args'"),
        ({"name": "f", "params": [{"name": "a", "type": "string"}]}, "under 'parameters', not 'params'"),
        ({"name": "f", "parameters": {"type": "object", "fields": {"a": {"type": "string"}}}}, "not 'fields'"),
        ({"name": "f", "parameters": {"a": {"type": "string"}}}, "'properties'"),
        ({"name": "f", "parameters": {"properties": {"a": {"type": "Colour"}}}}, "#/properties/a/type"),
    ],
)
def test_what_cannot_be_read_is_refused(definition, message):
    with pytest.raises(lx.ConstraintError, match=message):
        lx.tools([definition])


def test_every_bfcl_tool_list_compiles():
    rows, vocabulary = read_rows("answers/bfcl.jsonl.gz"), byte_vocabulary()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "tools: .* no value satisfies")
        assert all(lx.tools(row["tools"], key_order="any").compile(vocabulary).min_tokens for row in rows)
