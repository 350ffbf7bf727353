"""Reads tool definitions in their usual shapes, and writes a function as one."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

from .._errors import ConstraintError, LimitError
from .._schema.read.keywords import ANNOTATIONS, ENFORCED, STRUCTURAL, subschemas
from .._schema.read.loading import lack_of_keywords
from .loose_schemas import repaired

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_OTHER_KEYS = ("function", "output_schema", "outputSchema", "response", "returns", "cache_control", "input_examples")
_ABOUT_ARGUMENTS = re.compile("param|arg|input|schema|field|propert", re.IGNORECASE)


def function_name(function: object, place: str) -> str:
    if not callable(function):
        raise ConstraintError(f"{place} is {function!r:.80}, not a function or a tool definition.")
    original = getattr(function, "func", function)  # A partial has no name of its own.
    name: str = getattr(function, "__name__", None) or getattr(original, "__name__", type(original).__name__)
    if name == "<lambda>":
        raise ConstraintError(f"{place} is a lambda, which has no name to be called by. Define it with def.")
    return name


def function_definition(name: str, function: Callable[..., Any]) -> dict[str, Any]:
    """What a model is told of a function: its docstring, and Pydantic's schema without the titles that it makes up."""
    from pydantic import PydanticUserError, TypeAdapter

    from .signatures import arguments_type

    try:
        schema = TypeAdapter(arguments_type(function)).json_schema()
    except PydanticUserError as error:
        raise ConstraintError(f"tools: {name}: its parameters cannot be shown to a model: {error.message}") from None
    pending = [schema]
    for each in pending:
        each.pop("title", None)
        pending += (child for child, _ in subschemas(each, ""))
    shown = {key: value for key, value in schema.items() if key not in ("additionalProperties", "description")}
    description = inspect.cleandoc(getattr(function, "func", function).__doc__ or "")
    return {"name": name, "description": description, "parameters": {"type": "object", **shown}}


def read_definition(tool: Mapping[str, Any], place: str) -> dict[str, Any]:
    """A name, a description and parameters in JSON Schema.

    Takes the nested form of Chat Completions and the flat one of Responses, with any usual key for the schema.
    """
    if (tool.get("type") or "function") != "function":
        raise ConstraintError(f"{place} has the type {tool['type']!r:.80}. Only a 'function' can be called.")
    function = tool.get("function") or tool
    name = function.get("name") if isinstance(function, Mapping) else None
    if not isinstance(name, str) or not name:
        raise ConstraintError(f'{place} has no name. Write {{"name": ..., "parameters": {{...}}}}.')
    schema: Any = next((function[key] for key in _SCHEMA_KEYS if function.get(key) is not None), {})
    for key, value in () if schema else (*function.items(), *tool.items()):
        # A schema under a wrong key would otherwise mean a tool without arguments.
        if key not in _OTHER_KEYS and _holds_arguments(key, value):
            where = "inside 'function'" if key in _SCHEMA_KEYS else f"not {key!r}"
            raise ConstraintError(f"tools: {name}: the arguments' schema belongs under 'parameters', {where}.")
    parameters = _parameters(name, schema)
    return {"name": name, "description": function.get("description") or "", "parameters": parameters}


def _parameters(name: str, written: Any) -> dict[str, Any]:
    try:
        schema = repaired(written) if isinstance(written, Mapping) else None
    except RecursionError:
        raise LimitError(f"tools: {name}: the parameters are nested too deeply, or contain themselves.") from None
    kinds = None if schema is None else schema.get("type", "object")
    if schema is None or "object" not in (kinds if isinstance(kinds, list) else [kinds]):
        raise ConstraintError(f"tools: {name}: the parameters must be the schema of an object, not {written!r:.80}.")
    if lack_of_keywords(schema):
        raise ConstraintError(f"tools: {name}: the parameters have no JSON Schema keyword. Put them in 'properties'.")
    for key, value in () if schema.get("properties") else schema.items():
        is_known = key in ENFORCED | ANNOTATIONS | STRUCTURAL or str(key).startswith("x-")
        if not is_known and _holds_arguments(key, value):
            raise ConstraintError(f"tools: {name}: the arguments belong under 'properties', not {key!r}.")
    schema.pop("nullable", None)
    return (
        {**schema, "type": "object"} if schema else {"type": "object", "properties": {}, "additionalProperties": False}
    )


def _holds_arguments(key: object, value: object) -> bool:
    if not value or not isinstance(value, Mapping | list | tuple | str):
        return False
    if _ABOUT_ARGUMENTS.search(str(key)):
        return True
    children = [value, *value.values()] if isinstance(value, Mapping) else value
    return any(isinstance(child, Mapping) and ("type" in child or "properties" in child) for child in children)
