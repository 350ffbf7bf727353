"""What users declare about a type's JSON Schema: `json_schema_extra`, `WithJsonSchema` and schema hooks.

Hooks expect Pydantic's own JSON Schema, so that is generated twice, with them and without. The difference is what the
user declared, and it is added to the `tight` schema that this package derives. A declaration of another JSON type
replaces the tight schema, since a validator of the user's must then convert the input.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import PydanticInvalidForJsonSchema
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticOmit, to_jsonable_python

from .._constraint import FieldText
from .._errors import ConstraintError
from .._schema.report.description import TEXT_RULE
from .builtin import own_name
from .scope import Core, Schema, Scope

_HOOK_LISTS = ("pydantic_js_functions", "pydantic_js_annotation_functions")
_PYDANTIC_HOOKS_FOR_USERS = ("WithJsonSchema.", "SkipJsonSchema.", "SkipValidation.")
_ANNOTATIONS = frozenset(["title", "description", "default", "examples", "deprecated", "$defs"])


class _QuietGenerator(GenerateJsonSchema):
    def render_warning_message(self, kind: str, detail: str) -> None:
        """Its warnings are about defaults and the like, which are not used here."""


class LenientGenerator(_QuietGenerator):
    """For a schema that only describes a type. A part that has no JSON Schema is any value."""

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}

    def function_after_schema(self, schema: Any) -> Schema:
        function, inner = schema["function"]["function"], super().function_after_schema(schema)
        return inner | {TEXT_RULE: function.constraint.describe()} if isinstance(function, FieldText) else inner


def has_declarations(core: Core) -> bool:
    metadata = core.get("metadata")
    if metadata and (metadata.get("pydantic_js_extra") or any(map(_is_users, _hooks(metadata)))):
        return True
    return bool(_class_extra(core))


def with_declarations(
    core: Core, scope: Scope, tight: Callable[[], Schema], definitions: list[Core], define: Callable[[Schema], str]
) -> Schema:
    """`define` stores a schema in the document and returns its reference."""
    metadata = core.get("metadata", {})
    extras = [metadata.get("pydantic_js_extra") or {}, _class_extra(core) or {}]
    if all(isinstance(extra, dict) for extra in extras) and not any(map(_is_users, _hooks(metadata))):
        return _merged(tight(), to_jsonable_python(extras[1] | extras[0], fallback=str))

    try:
        declared = _generated(core, definitions)
    except PydanticOmit:
        if scope.omissible:
            raise scope.no_json_form("every choice here is marked with SkipJsonSchema.") from None
        return tight()
    if declared is None:
        return tight()
    if "$defs" in declared:
        held: Schema = {}
        declared = _moved(declared, define(held))
        held["$defs"] = declared.pop("$defs")
    plain = _generated(_without_declarations(core), definitions)
    changes = _changes(declared, plain or {}) | (extras[1] if isinstance(extras[1], dict) else {})
    if plain is None or "type" in changes or (not plain and changes):
        return declared
    try:
        return _merged(tight(), changes)
    except ConstraintError:
        if not changes:
            raise
        return declared


def _hooks(metadata: Mapping[str, Any]) -> list[Any]:
    return [hook for name in _HOOK_LISTS for hook in metadata.get(name, ())]


def _is_users(hook: Any) -> bool:
    name = own_name(hook)
    return name is None or name.startswith(_PYDANTIC_HOOKS_FOR_USERS)


def _class_extra(core: Core) -> Any:
    if core["type"] not in ("model", "dataclass", "typed-dict"):
        return None
    owner = core.get("cls")
    config = getattr(owner, "model_config", None) or getattr(owner, "__pydantic_config__", None) or {}
    return config.get("json_schema_extra")


def _without_declarations(core: Core) -> Core:
    metadata = {name: value for name, value in core.get("metadata", {}).items() if name != "pydantic_js_extra"}
    metadata |= {name: [hook for hook in metadata.get(name, ()) if not _is_users(hook)] for name in _HOOK_LISTS}
    if _class_extra(core) and core["type"] != "typed-dict":
        return {**core["schema"], "metadata": {}}
    return {**core, "metadata": metadata}


def _generated(core: Core, definitions: list[Core]) -> Schema | None:
    inline = {name: value for name, value in core.items() if name != "ref"}
    whole: Any = {"type": "definitions", "schema": inline, "definitions": definitions}
    try:
        return _QuietGenerator().generate(whole)
    except PydanticInvalidForJsonSchema:
        return None


def _moved(value: Any, home: str) -> Any:
    """`value` with its references leading into the definitions under `home`."""
    if isinstance(value, list):
        return [_moved(item, home) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: home + item[1:] if key == "$ref" and str(item).startswith("#/$defs/") else _moved(item, home)
        for key, item in value.items()
    }


def _changes(declared: Schema, plain: Schema) -> Schema:
    changes = {key: value for key, value in declared.items() if key not in _ANNOTATIONS and plain.get(key) != value}
    if isinstance(changes.get("properties"), dict):
        before = plain.get("properties", {})
        inner = {
            name: _changes(schema, before.get(name, {})) if isinstance(schema, dict) else schema
            for name, schema in changes.pop("properties").items()
        }
        if changed := {name: schema for name, schema in inner.items() if schema != {}}:
            changes["properties"] = changed
    return changes


def _merged(tight: Schema, changes: Schema) -> Schema:
    merged, beside = dict(tight), {}
    for keyword, value in changes.items():
        if keyword in _ANNOTATIONS or tight.get(keyword) == value:
            continue
        if keyword not in tight or (keyword == "additionalProperties" and value is False):
            merged[keyword] = value
        else:
            beside[keyword] = value
    return {"allOf": [merged, beside]} if beside else merged
