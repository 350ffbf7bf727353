"""Reads the schemas in tool definitions as their authors meant them.

Many are not JSON Schema: they have a programming language's type names, `null` for a keyword that is absent, or draft
3's `required`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from .._grammar import nodes
from .._schema.read.keywords import pointer_step, subschemas
from .members import named_members

_TYPE_NAMES = {
    "string": "string str char text",
    "integer": "integer int long short byte bigint int32 int64",
    "number": "number float double decimal",
    "boolean": "boolean bool",
    "array": "array list tuple set frozenset sequence arraylist",
    "object": "object dict dictionary map mapping hashmap",
    "null": "null none nonetype",
}
_TYPES = {name: kind for kind, names in _TYPE_NAMES.items() for name in names.split()}
_ANY = ("any", "", "type_unspecified")
_GENERIC = re.compile(r"(\w+)\[(.*)\]")
_MAY_BE_NULL = ("const", "default")
_SAME_VALUE = re.compile(r"#(/(allOf|anyOf|oneOf)/\d+|/if|/then|/else|/not)*")


def repaired(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `parameters` in JSON Schema. What is beyond repair stays, for the compiler to report."""
    root: dict[str, Any] = _copied(parameters)
    pending = [(root, "#")]
    for schema, path in pending:
        for keyword in [keyword for keyword, value in schema.items() if value is None and keyword not in _MAY_BE_NULL]:
            del schema[keyword]
        _repair_type(schema)
        _repair_required(schema)
        is_whole_call = _SAME_VALUE.fullmatch(path) or f"#{path[1:]}" == root.get("$ref")
        if schema.get("properties") == {} and not is_whole_call:
            del schema["properties"]
        pending += subschemas(schema, path)
    return root


def unusable_arguments(schema: Mapping[str, Any], *grammars: nodes.Node, path: str = "#") -> Iterator[str]:
    """The paths of the properties that the schema's grammar leaves out, because no value satisfies them."""
    members = named_members(*grammars)
    properties = schema.get("properties")
    for name, child in properties.items() if isinstance(properties, Mapping) else ():
        place = f"{path}/properties/{pointer_step(name)}"
        if isinstance(child, Mapping) and name not in members:
            yield place
        elif isinstance(child, Mapping):
            yield from unusable_arguments(child, *members[name], path=place)
    if isinstance(items := schema.get("items"), Mapping):
        yield from unusable_arguments(items, *grammars, path=f"{path}/items")


def _copied(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _copied(child) for key, child in value.items()}
    return list(map(_copied, value)) if isinstance(value, list | tuple) else value


def _repair_type(schema: dict[str, Any]) -> None:
    written = schema.get("type")
    names = written if isinstance(written, list) else [written]
    if not names or not all(isinstance(name, str) for name in names):
        return
    options = [option for name in names for option in _options(str(name))]
    if any("type" not in option for option in options):
        del schema["type"]
        return
    kinds = list(dict.fromkeys(option["type"] for option in options))
    schema["type"] = kinds if len(kinds) > 1 or isinstance(written, list) else kinds[0]
    if len(items := [option["items"] for option in options if "items" in option]) == 1:
        schema.setdefault("items", items[0])


def _options(annotation: str) -> list[dict[str, Any]]:
    """A schema for each member of the union that a type's name stands for."""
    text = annotation.strip().removesuffix(", optional")
    if len(members := _split(text, "|")) > 1:
        return [option for member in members for option in _options(member)]
    generic = _GENERIC.fullmatch(text)
    name, inner = (generic[1].lower(), _split(generic[2], ",")) if generic else (text.lower(), [])
    if name in ("optional", "union") and inner:
        return _options("|".join([*inner, "null"] if name == "optional" else inner))
    if name in _ANY:
        return [{}]
    kind = _TYPES.get(name, annotation)
    inner = list(dict.fromkeys(each.strip() for each in inner if each.strip() != "..."))
    return [{"type": kind, "items": {"type": "|".join(inner)}} if kind == "array" and inner else {"type": kind}]


def _split(text: str, separator: str) -> list[str]:
    """At the separators outside brackets."""
    pieces, depth = [""], 0
    for character in text:
        depth += (character == "[") - (character == "]")
        if character == separator and not depth:
            pieces.append("")
        else:
            pieces[-1] += character
    return pieces


def _repair_required(schema: dict[str, Any]) -> None:
    """A property's own flag moves to its object's list. Objects are repaired before their properties."""
    if isinstance(schema.get("required"), bool):
        del schema["required"]
    properties, listed = schema.get("properties"), schema.get("required", [])
    if isinstance(properties, dict) and isinstance(listed, list):
        flagged = (
            name for name, child in properties.items() if isinstance(child, dict) and child.get("required") is True
        )
        if added := [name for name in flagged if name not in listed]:
            schema["required"] = listed + added
