"""The fields of models, dataclasses, TypedDicts, named tuples and functions, under the keys that Pydantic looks up."""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from .containers import array_of
from .scope import Convert, Core, NoJsonForm, Schema, Scope

Path = list[str | int]


class Field(NamedTuple):
    name: str
    core: Core
    required: bool
    paths: list[Path]
    """Where Pydantic looks for the value, in order."""


def record(core: Core, scope: Scope, convert: Convert) -> Schema:
    listed = core["fields"]
    named = listed.items() if isinstance(listed, dict) else ((field["name"], field) for field in listed)
    total = core.get("total", True)
    fields, unread = [], []
    for name, field in named:
        required = field.get("required", total) and field["schema"]["type"] != "default"
        if field.get("init", True):
            fields.append(Field(name, field, required, _paths(name, field.get("validation_alias"), scope)))
        else:
            unread.append(name)

    behavior = core.get("extra_behavior") or scope.config.get("extra_fields_behavior")
    schema = _object(fields, scope, convert, closed=behavior == "forbid")
    if behavior != "forbid":
        schema["properties"] = schema["properties"] | {
            name: False for name in unread if name not in schema["properties"]
        }
    if behavior == "allow":
        extras = core.get("extras_schema", {"type": "any"})
        schema["additionalProperties"] = convert(extras, scope.child("additionalProperties"))
        if "extras_keys_schema" in core:
            keys = convert(core["extras_keys_schema"], scope.child("propertyNames", is_key=True))
            schema["propertyNames"] = {"anyOf": [{"enum": list(schema["properties"])}, keys]}
    return schema


def positional(fields: Iterable[Core], rest: Core | None, scope: Scope, convert: Convert) -> Schema:
    inner = [field["schema"] for field in fields]
    prefix = [convert(core, scope.part("prefixItems", index)) for index, core in enumerate(inner)]
    required = len(inner) if scope.distinct else sum(core["type"] != "default" for core in inner)
    return array_of(prefix, False if rest is None else convert(rest, scope.part("items")), required, None)


def call(core: Core, scope: Scope, convert: Convert) -> Schema:
    """A function's arguments: by name where all have one. Older Pydantic builds named tuples this way too."""
    arguments = core["arguments_schema"]
    parameters, rest = arguments["arguments_schema"], arguments.get("var_args_schema")
    modes = {parameter.get("mode") for parameter in parameters}
    is_tuple = isinstance(core["function"], type) and issubclass(core["function"], tuple)
    if (is_tuple or rest is not None or "positional_only" in modes) and "keyword_only" not in modes:
        return positional(parameters, rest, scope, convert)
    if "positional_only" in modes:
        raise scope.no_json_form("JSON cannot hold both positional-only and keyword-only arguments.")
    fields = []
    for parameter in parameters:
        name, inner = parameter["name"], parameter["schema"]
        fields.append(Field(name, inner, inner["type"] != "default", _paths(name, parameter.get("alias"), scope)))
    return _object(fields, scope, convert, closed=True)


def _paths(name: str, alias: Any, scope: Scope) -> list[Path]:
    if alias is None or scope.config.get("validate_by_alias") is False:
        return [[name]]
    paths: list[Path] = [[alias]] if isinstance(alias, str) else alias if isinstance(alias[0], list) else [alias]
    return [*paths, [name]] if scope.config.get("validate_by_name") or scope.config.get("populate_by_name") else paths


def _object(fields: list[Field], scope: Scope, convert: Convert, *, closed: bool) -> Schema:
    by_key: dict[str, list[Schema]] = {}
    required: dict[str, None] = {}
    unused = []
    written = {_preferred(field, ())[0] for field in fields}
    for field in fields:
        key, *below = path = _preferred(field, written)
        others = [other[0] for other in field.paths if other is not path]
        # Where a field is left out, Pydantic goes on to its other names, and one may be the key of another field.
        falls_back = any(other != key and other in written for other in others)
        is_required = field.required or falls_back or field.name in scope.tag or key in scope.tag or scope.distinct
        unused += others
        inner = scope.part("properties", key)
        try:
            schema = convert(field.core, inner if is_required else replace(inner, omissible=True))
        except NoJsonForm:
            if is_required:
                raise
            unused.append(key)
            continue
        for step in reversed(below):
            schema = _nested(step, schema, required=is_required or closed)
        by_key.setdefault(str(key), []).append(schema)
        if is_required:
            required[str(key)] = None

    properties: dict[Any, Any] = {key: each[0] if len(each) == 1 else {"allOf": each} for key, each in by_key.items()}
    schema = {"type": "object", "properties": properties, "required": list(required)}
    if closed:
        return schema | {"additionalProperties": False}
    # An extra key under a field's other name would be read as that field.
    properties.update((key, False) for key in unused if key not in properties)
    return schema


def _preferred(field: Field, written: Container[str | int]) -> Path:
    """The alias to write: the first plain key, or a path into a `written` key that Pydantic tries before it."""
    return next((path for path in field.paths if len(path) == 1 or path[0] in written), field.paths[0])


def _nested(step: str | int, schema: Schema, *, required: bool) -> Schema:
    """One step of an AliasPath."""
    if isinstance(step, str):
        return {"type": "object", "properties": {step: schema}, "required": [step] * required}
    if step < 0:
        return array_of([], schema, -step, None)
    return array_of([{}] * step + [schema], True, (step + 1) * required, None)
