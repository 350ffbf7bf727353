"""Plain objects, arrays and leaves skip the normal form, and must get the grammar that it gives."""

import itertools

import pytest

import llamacpp_ext as lx
from llamacpp_ext._schema.lower import context
from llamacpp_ext._schema.read.subschemas import Subschema
from tests.support.data import read_rows
from tests.support.schemas import INTEGER, STRING, record

LEAVES = [
    *({"type": "number", "minimum": 0, "exclusiveMinimum": flag} for flag in (True, 1, 1.0)),
    {"type": ["integer", "string", "null"], "maximum": 3, "maxLength": 2},
    {"type": "string", "minLength": 3, "maxLength": 2},
    {"type": "string", "minLength": "3"},
    {"type": "string", "pattern": "("},
    {"type": "text", "format": "date"},
    *({"enum": values} for values in (["b", "a", "b"], ["a", 1], ["\ud800", "a"], [], "ab")),
    {"type": "integer", "enum": ["a"]},
]
CONTAINERS = [
    *(record("a", a=leaf, b=STRING) for leaf in LEAVES),
    *({"type": "array", "items": leaf} for leaf in LEAVES),
    *(record("b", b=INTEGER, a=False) | {"additionalProperties": extra} for extra in (True, False, STRING, 0)),
    record("c", a=STRING),
    record(**{"\ud800": STRING, '"': {"$ref": "#"}}),
    record(),
    {**record(a=STRING), "required": True},
    {"type": "object", "properties": []},
]


def outcomes(schemas, grammar_of):
    for schema, extra_keys in itertools.product(schemas, (False, True)):
        try:
            constraint = lx.json_schema(schema, extra_keys=extra_keys)
            yield grammar_of(constraint), constraint._narrowed, constraint._program.has_preferences
        except lx.Error as error:
            yield str(error)


def test_the_shortcuts_change_no_grammar_and_no_error(monkeypatch):
    quick = list(outcomes(CONTAINERS, lx.Constraint.to_gbnf))
    monkeypatch.setattr(context, "lower_leaf", lambda *arguments: None)
    monkeypatch.setattr(Subschema, "is_plain_container", lambda self: False)
    assert quick == list(outcomes(CONTAINERS, lx.Constraint.to_gbnf))


@pytest.mark.filterwarnings("ignore")
def test_real_schemas_get_the_same_program(monkeypatch):
    schemas = [row["schema"] for row in read_rows("maskbench.jsonl.gz")[::20] if len(str(row["schema"])) < 5000]
    quick = list(outcomes(schemas, lambda constraint: constraint._program.data))
    monkeypatch.setattr(Subschema, "is_plain_container", lambda self: False)
    assert quick == list(outcomes(schemas, lambda constraint: constraint._program.data))
