"""Fuzz target for the JSON Schema front end.

The input is JSON text. If it does not parse, it seeds a random schema instead, so that no input is wasted. A schema
must be refused with an lx.Error, or else give only outputs that `jsonschema` accepts.
"""

from __future__ import annotations

import json
import random
import warnings
from contextlib import suppress
from typing import Any

import jsonschema

import llamacpp_ext as lx
from tests.support.masks import byte_vocabulary, random_text
from tests.support.random_schemas import DRAFTS, KEYS, random_schema, validator_for

_VOCABULARY = byte_vocabulary(*[f'"{key}"'.encode() for key in KEYS] * 6, *[b"}", b"]", b'"', b","] * 8)
_MAX_TOKENS = 2000
_HANDWRITTEN: list[Any] = [
    {"$defs": {"a/b": {"$anchor": "n", "type": "integer"}}, "prefixItems": [{"$ref": "#n"}, {"$ref": "#/$defs/a~1b"}]},
    {"$id": "https://example.com/a", "$dynamicAnchor": "t", "items": {"$id": "b", "items": {"$dynamicRef": "a#t"}}},
    {"type": "number", "multipleOf": 0.25, "exclusiveMinimum": -1.5, "maximum": 1e3},
    {"type": "object", "minProperties": 2, "propertyNames": {"pattern": "^[a-c]+$"}},
]
SEEDS = [
    json.dumps(schema).encode()
    for schema in [
        *_HANDWRITTEN,
        *(random_schema(random.Random(seed), draft) for seed in range(10) for draft in DRAFTS),
    ]
]


def run_one(data: bytes) -> None:
    rng = random.Random(data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with suppress(lx.Error):
            lx.json_schema(data)
        try:
            schema = json.loads(data)
        except (ValueError, RecursionError):
            schema = random_schema(rng, rng.choice(list(DRAFTS)))
        if isinstance(schema, dict):
            _check_outputs(schema, rng)


def _check_outputs(schema: dict[str, Any], rng: random.Random) -> None:
    try:
        constraint = lx.json_schema(schema, extra_keys=rng.random() < 0.5)
        if constraint.compile(_VOCABULARY).min_tokens > _MAX_TOKENS:
            return
        texts = [random_text(constraint, _VOCABULARY, rng, spare_tokens=25) for _ in range(3)]
    except (lx.ConstraintError, lx.LimitError):
        return
    for text in texts:
        if _is_rejected(schema, json.loads(text)):
            raise AssertionError(f"jsonschema rejects {text!r} for {json.dumps(schema)}")


def _is_rejected(schema: dict[str, Any], value: object) -> bool:
    """False too where `jsonschema` cannot judge, or reads the schema otherwise on purpose."""
    if "nullable" in json.dumps(schema) or not isinstance(schema.get("$schema", ""), str):
        return False
    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
        errors = list(validator_for(schema).iter_errors(value))
    except Exception:  # On a malformed schema it fails in many ways, and none of them is this project's fault.
        return False
    return any(not _divides_floats(error) for error in errors)


def _divides_floats(error: jsonschema.ValidationError) -> bool:
    """`jsonschema` finds that 0.3 is no multiple of 0.1."""
    is_inexact = isinstance(error.validator_value, float) and not (error.validator_value * 1024).is_integer()
    return (error.validator == "multipleOf" and is_inexact) or any(map(_divides_floats, error.context or ()))
