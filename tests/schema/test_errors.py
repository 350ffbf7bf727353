"""Malformed, impossible and unenforceable schemas, and blow-ups."""

import re

import pytest

import llamacpp_ext as lx
from tests.support.schemas import INTEGER, STRING, check, record


def nested(depth, wrap):
    schema = STRING
    for _ in range(depth):
        schema = wrap(schema)
    return schema


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (record(a={"type": "strng"}), "#/properties/a/type: 'strng' is not a type. Did you mean \"string\"?"),
        ({"type": ["null", "int"]}, 'Did you mean "integer"?'),
        (
            record(**{"a/b": "string"}),
            "#/properties/a~1b: expected a schema (an object, true or false), found 'string'",
        ),
        (record(a={"required": True}), "#/properties/a/required: expected a list of keys"),
        ({"type": nested(60, lambda part: [part, part])}, "#/type: [[[["),
        ({"minLength": -(10**5000)}, "#/minLength: expected a whole number"),
        ({"oneOf": [nested(40, lambda part: record("ab", a=part, b=part)) for _ in "ab"]}, "exactly one branch"),
        ({"type": "json_schema", "json_schema": {"name": "a", "strict": True}}, "the wrapper holds no schema"),
        ({"type": "json_object", "schema": '{"type": "null"}'}, "expected a schema"),
        (["a", "b"], "use choice"),
        ({"properties": []}, "#/properties: expected an object"),
        ({"properties": {1: {}}}, "#/properties: expected keys that are strings"),
        ({"anyOf": {}}, "#/anyOf: expected a list of schemas"),
        ({"minLength": -1}, "#/minLength: expected a whole number"),
        ({"maxItems": "3"}, "#/maxItems: expected a whole number"),
        ({"minimum": "3"}, "#/minimum: expected a number"),
        ({"multipleOf": 0}, "#/multipleOf: expected a number above zero"),
        ({"enum": "ab"}, "#/enum: expected a list"),
        ({"const": float("nan")}, "#/const: expected a JSON value"),
        ({"items": {"pattern": "("}}, "#/items/pattern: "),
        ({"pattern": r"(a+)\1"}, 'ignore={"pattern"}'),
        ({"$ref": "#/$defs/missing"}, "#/$ref: '#/$defs/missing' points to nothing"),
        ({"$schema": "http://json-schema.org/draft-03/schema#"}, "#/$schema: draft-03 is not supported"),
        (False, "#: is impossible"),
        ({"allOf": [STRING, INTEGER]}, "#: is impossible: no value satisfies `allOf`"),
        ({"oneOf": [STRING, STRING]}, "exactly one branch"),
        ({**STRING, "minLength": 3, "maxLength": 2}, "`minLength` 3, `maxLength` 2"),
        ({**record("b", a=STRING), "additionalProperties": False}, "#/properties/b: is impossible but required"),
        (record("a", a={"type": "array", "minItems": 1, "items": {"enum": []}}), "#/properties/a/items: is impossible"),
        (record("a", a={"$ref": "#"}), "must hold another such value, without end"),
        ({"type": "array", "items": {"enum": [1]}, "uniqueItems": True, "minItems": 2}, "#: is impossible"),
        ({"type": "object", "minProperties": 5000}, "#/minProperties: cannot be enforced"),
        (
            record(tags={"type": "array", "items": STRING, "not": {"uniqueItems": True}}),
            "#/properties/tags/not/uniqueItems: cannot be enforced under a negation on free-form strings.\n"
            'Give the items an enum, or pass ignore={"uniqueItems"} and validate the result yourself.',
        ),
    ],
)
def test_errors_give_the_path_and_the_reason(schema, message):
    with pytest.raises(lx.ConstraintError, match=re.escape(message)):
        lx.json_schema(schema)


def test_a_misspelt_ignore_is_refused():
    with pytest.raises(lx.ConstraintError, match="Did you mean 'uniqueItems'"):
        lx.json_schema({}, ignore={"uniqueitems"})


@pytest.mark.parametrize("schema", [{"$ref": "#"}, {"anyOf": [{"$ref": "#"}, STRING]}, {"not": {"$ref": "#"}}])
@pytest.mark.parametrize("kind", [lx.ConstraintError, lx.LimitError])
def test_a_schema_that_is_its_own_condition(schema, kind):
    with pytest.raises(kind, match="refers to itself without end"):
        lx.json_schema(schema)


BLOW_UPS = {
    "minItems": lambda: {"minItems": 10**12},
    "minLength": lambda: {"minLength": 1e300},
    "deep properties": lambda: nested(50_000, lambda schema: record(a=schema)),
    "deep not": lambda: nested(1000, lambda schema: {"not": schema}),
    "deep text": lambda: '{"items":' * 50_000 + "{}" + "}" * 50_000,
    "reference chain": lambda: {"$ref": "#/d/0", "d": [*({"$ref": f"#/d/{n + 1}"} for n in range(5000)), {}]},
    "40 anyOfs": lambda: {
        "allOf": [
            {"anyOf": [{"contains": {"const": n}}, {"maxItems": 0}, {"contains": {"const": -n}}]} for n in range(1, 41)
        ]
    },
    "overlapping patterns": lambda: {"patternProperties": {f"k{n}x": {"minimum": n} for n in range(40)}},
    "large automata": lambda: record(**{f"k{n}": {"not": {"pattern": f"^[ab]*a[ab]{{13}}{n}$"}} for n in range(60)}),
    "size": lambda: {"description": "x" * (33 << 20)},
}


@pytest.mark.parametrize("name", BLOW_UPS)
def test_blow_ups_are_limit_errors(name):
    with pytest.raises(lx.LimitError):
        lx.json_schema(BLOW_UPS[name]())


def test_large_but_plain_schemas_compile():
    check(nested(400, lambda schema: record("a", a=schema)), ['{"a":' * 400 + '""' + "}" * 400])
    check(nested(60, lambda schema: record(a=schema, b=schema)), [{"b": {"a": {}}}])
    chain = [record(next={"$ref": f"#/d/{number + 1}"}) for number in range(3000)]
    check({"$ref": "#/d/0", "d": [*chain, {}]}, [{"next": {"next": {}}}])
    check({"type": "array", "maxItems": 10**30}, [[1, 2]])
