"""A schema as its author laid it out, with references and `allOf` followed: what a prompt needs to know of it.

An outline guides and the masks enforce, so it leaves out what only rules out combinations, such as `not` and `if`.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Any

from ..faults import Fault
from ..read.references import Document, Registry, Resource

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_NOT_INHERITED = ("anyOf", "oneOf", "description", "title", "examples", "$id", "id")
_TELLTALES = {
    "object": ("properties", "additionalProperties", "patternProperties", "required"),
    "array": ("items", "prefixItems", "minItems", "maxItems"),
    "string": ("pattern", "format", "minLength", "maxLength"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}
_DEEPEST_UNION = 8


class Outline:
    def __init__(self, registry: Registry, raw: Any, resource: Resource) -> None:
        self._registry = registry
        self.own_title = raw.get("title") if isinstance(raw, dict) else None
        """The title that stands here, and not behind a reference."""
        self.keywords, self._resource = self._merged(raw, resource, set())

    @classmethod
    def of(cls, document: Document, neighbours: dict[str, Document]) -> Outline:
        registry = Registry(document, neighbours)
        return cls(registry, registry.start.raw, registry.start.resource)

    def inner(self, raw: Any) -> Outline:
        return Outline(self._registry, raw, self._resource)

    @property
    def enum(self) -> list[Any] | None:
        return [self.keywords["const"]] if "const" in self.keywords else _list(self.keywords.get("enum")) or None

    @property
    def types(self) -> list[str]:
        """As declared, or as the other keywords suggest. Empty if nothing tells."""
        schema = self.keywords
        declared = [schema["type"]] if isinstance(schema.get("type"), str) else _list(schema.get("type"))
        types = declared or [kind for kind, names in _TELLTALES.items() if not schema.keys().isdisjoint(names)]
        return list(map(str, types)) + ["null"] * (bool(types) and schema.get("nullable") is True)

    @cached_property
    def branches(self) -> list[Outline]:
        """The forms of a union, each with the keywords that stand beside it. Beside `properties` it is no union."""
        schema = self.keywords
        listed = [] if "properties" in schema else _list(schema.get("anyOf") or schema.get("oneOf"))
        shared = {name: value for name, value in schema.items() if name not in _NOT_INHERITED}
        return [self.inner({"allOf": [each, shared]}) for each in listed if each is not False]

    @property
    def required(self) -> list[str]:
        return _list(self.keywords.get("required"))

    @cached_property
    def properties(self) -> dict[str, Outline]:
        declared = self.keywords.get("properties") or {}
        members = {**declared, **{key: True for key in self.required if key not in declared}}
        return {str(key): self.inner(raw) for key, raw in members.items() if raw is not False}

    @cached_property
    def first_items(self) -> list[Outline]:
        return list(map(self.inner, _list(self.keywords.get("prefixItems")) or _list(self.keywords.get("items"))))

    @cached_property
    def item(self) -> Outline:
        return self.inner(self.keywords.get("items"))

    @property
    def is_nullable(self) -> bool:
        return any(None in form.enum if form.enum else "null" in form.types for form in self._forms())

    def field_names(self) -> list[str]:
        """The properties of all the forms of a union."""
        return list(dict.fromkeys(name for form in self._forms() for name in form.properties))

    def finite_values(self) -> list[Any] | None:
        """The values of enums, booleans and null, or None if the schema has others too."""
        values: list[Any] = []
        for form in self._forms():
            if not form.enum and not (form.types and set(form.types) <= {"boolean", "null"}):
                return None
            values += form.enum or [True, False] * ("boolean" in form.types) + [None] * ("null" in form.types)
        return values

    def arranged(self, value: Any) -> Any:
        """`value` with the keys of its objects in their declared order, and null for each missing one that takes it."""
        if isinstance(value, list):
            form = next((form for form in self._forms() if "array" in form.types), self)
            outlines = [*form.first_items, *[form.item] * len(value)]
            return [outline.arranged(item) for outline, item in zip(outlines, value, strict=False)]
        if not isinstance(value, dict):
            return value
        form = max(self._forms(), key=lambda form: form._likeness(value))
        others = form.inner(form.keywords.get("additionalProperties"))
        members = {key: each for key, each in form.properties.items() if key in value or each.is_nullable}
        members |= {key: others for key in value if key not in members}
        return {key: outline.arranged(value.get(key)) for key, outline in members.items()}

    def _likeness(self, value: dict[str, Any]) -> tuple[int, int, bool]:
        """Orders the forms of a union: by keys in common, less those whose enum lacks the value, then by size."""
        known = [(value[key], outline.enum) for key, outline in self.properties.items() if key in value]
        agreement = sum(1 if enum is None or member in enum else -len(value) for member, enum in known)
        return agreement, -len(self.properties), "object" in self.types

    def _forms(self, depth: int = 0) -> list[Outline]:
        branches = self.branches if depth < _DEEPEST_UNION and not self.enum else []
        return [form for branch in branches for form in branch._forms(depth + 1)] or [self]

    def _merged(self, raw: Any, resource: Resource, seen: set[int]) -> tuple[dict[str, Any], Resource]:
        """One schema with the keywords of `raw`, its reference and its `allOf`. The first of each keyword wins."""
        if not isinstance(raw, dict) or id(raw) in seen:
            return {}, resource
        seen.add(id(raw))
        resource = self._registry.resource_of(raw, "#", resource)
        parts = [(each, resource) for each in _list(raw.get("allOf"))]
        for reference in (raw[name] for name in _REFERENCES if isinstance(raw.get(name), str)):
            with suppress(Fault):  # The schema compiled, so nothing that can be written depends on a broken one.
                target = self._registry.resolve(reference, resource, "#")
                parts.insert(0, (target.raw, target.resource))
        merged = {name: value for name, value in raw.items() if name not in ("allOf", *_REFERENCES)}
        home = resource
        for part, origin in parts:
            inner, origin = self._merged(part, origin, seen)
            if origin is not home and "properties" not in merged:
                resource = origin
            merged = inner | merged | _joined_members(merged, inner)
        return merged, resource


def _joined_members(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    joined: dict[str, Any] = {}
    own, other = first.get("properties"), second.get("properties")
    if isinstance(own, dict) and isinstance(other, dict):
        joined["properties"] = own | other | {key: {"allOf": [own[key], other[key]]} for key in own if key in other}
    if required := _list(first.get("required")) + _list(second.get("required")):
        joined["required"] = required
    return joined


def _list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []
