"""Literals and enums. Which values Pydantic can read from JSON depends on their types, so each is tried on it."""

from __future__ import annotations

import json
import operator
from collections.abc import Callable
from enum import Enum
from typing import Any

from pydantic_core import PydanticSerializationError, SchemaValidator, core_schema, to_jsonable_python

from .scope import Check, Core, Schema, Scope

_TESTS: dict[str, Callable[[Any, Any], Any]] = {
    "ge": operator.ge,
    "gt": operator.gt,
    "le": operator.le,
    "lt": operator.lt,
    "multiple_of": lambda value, step: not value % step,
    "min_length": lambda value, length: len(value) >= length,
    "max_length": lambda value, length: len(value) <= length,
    "predicate": lambda value, test: test(value),
}


def choice(core: Core, scope: Scope) -> Schema:
    options = core["members"] if core["type"] == "enum" else core["expected"]
    is_plain = all(type(_value(option)) is str for option in options) and not scope.checks
    is_plain = is_plain and (core["type"] == "enum" or all(isinstance(option, str) for option in options))
    values = [_value(option) for option in options] if is_plain else _readable(options, core, scope)
    if not values:
        raise scope.no_json_form(
            f"Pydantic can read none of {options!r:.80} from {'a key' if scope.is_key else 'JSON'}."
        )
    # With a type, 1 is not also offered as 1.0, which an integer literal refuses.
    integers = [value for value in values if type(value) is int]
    others = [value for value in values if type(value) is not int]
    schemas = [{"type": "integer", "enum": integers}] * bool(integers) + [{"enum": others}] * bool(others)
    return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}


def _value(option: Any) -> Any:
    return option.value if isinstance(option, Enum) else option


def _readable(options: list[Any], core: Core, scope: Scope) -> list[Any]:
    """The JSON forms of the options that validate and pass the checks."""
    schema: Any = {name: value for name, value in core.items() if name not in ("ref", "metadata", "serialization")}
    for check in scope.checks:
        if check.name not in _TESTS and not check.transformed:
            schema = core_schema.chain_schema([schema, core_schema.str_schema(**{check.name: check.value})])
    strict = core_schema.CoreConfig(strict=bool(scope.config.get("strict")))
    validator = SchemaValidator(core_schema.dict_schema(schema) if scope.is_key else schema, strict)
    values, seen = [], []
    for option in options:
        if scope.distinct and option in seen:
            continue
        try:
            value = to_jsonable_python(_value(option))
            if scope.is_key and not isinstance(value, str):
                value = json.dumps(value)
            validator.validate_json(json.dumps({value: 0} if scope.is_key else value, allow_nan=False))
        except (PydanticSerializationError, TypeError, ValueError):
            continue
        if all(_passes(option, check) for check in scope.checks if check.name in _TESTS):
            values.append(value)
            seen.append(option)
    return values


def _passes(option: Any, check: Check) -> bool:
    try:
        return bool(_TESTS[check.name](option, check.value))
    except TypeError:
        return check.transformed
