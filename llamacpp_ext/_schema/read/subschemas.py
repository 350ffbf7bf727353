"""Subschemas as terms.

Each schema object that is reached becomes one `Subschema`, so all references to it share its normal form. The two
commonest need no object: a lone `$ref` is its target's term, and a lone `type` is a prebuilt `Primitive`.
"""

from __future__ import annotations

import difflib
from functools import cached_property
from typing import Any

from ..faults import EndlessReferenceError, Fault, malformed, shown
from ..forms import ALL_KINDS, ANY, NOTHING, Form, Term, of_kinds
from .keywords import TYPES, Dialect, pointer_step
from .references import RECURSIVE_ANCHOR, Registry, Resource, Target

_ONLY_REF = frozenset({"$ref"})
_PLAIN_ARRAY = frozenset({"type", "items"})
_PLAIN_OBJECT = frozenset({"type", "properties", "required", "additionalProperties"})
_LIMIT_SIBLINGS = frozenset({"properties", "patternProperties", "prefixItems"})
"""Even when these are ignored, they decide which keys `additionalProperties` covers, and which items `items` does."""
_TYPE_SYNONYMS = {
    "int": "integer",
    "float": "number",
    "double": "number",
    "str": "string",
    "text": "string",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
    "none": "null",
}


class Primitive(Term):
    """All values of some kinds."""

    __slots__ = ("kinds",)

    def __init__(self, kinds: int, name: str) -> None:
        super().__init__(of_kinds(kinds), name)
        self.kinds = kinds


PRIMITIVES = {name: Primitive(kinds, name) for name, kinds in TYPES.items()}
_OPPOSITES: dict[Term, Term] = {ANY: NOTHING, NOTHING: ANY}
for _primitive in PRIMITIVES.values():
    _opposite = _OPPOSITES[_primitive] = Primitive(ALL_KINDS & ~_primitive.kinds, f"not-{_primitive.name}")
    _OPPOSITES[_opposite] = _primitive


class Negation(Term):
    __slots__ = ("schema",)

    def __init__(self, schema: Subschema) -> None:
        super().__init__(None, f"not-{schema.name}", schema.path)
        self.schema = schema


def negate(term: Term) -> Term:
    """The complement of a subschema, or of a negated one."""
    if isinstance(term, Subschema):
        if term.negation is None:
            term.negation = Negation(term)
        return term.negation
    return term.schema if isinstance(term, Negation) else _OPPOSITES[term]


class Subschema(Term):
    """A schema object. `keywords` are those of `raw` that are in force."""

    __slots__ = ("keywords", "negation", "raw", "scope")

    def __init__(self, raw: dict[str, Any], keywords: frozenset[str], scope: Scope, name: str, path: str) -> None:
        self.form: Form | None = None
        self.name = name
        self.path = path
        self.raw = raw
        self.keywords = keywords
        self.scope = scope
        self.negation: Negation | None = None

    def kinds(self) -> int:
        """What `type` allows."""
        if "type" not in self.keywords:
            return ALL_KINDS
        names = self.raw["type"]
        if type(names) is str and names in TYPES:
            return TYPES[names]
        kinds = 0
        for name in names if isinstance(names, list | tuple) else [names]:
            if not isinstance(name, str) or name not in TYPES:
                raise _unknown_type(name, f"{self.path}/type")
            kinds |= TYPES[name]
        return kinds

    def is_plain_container(self) -> bool:
        """Whether it is an object that only lists its properties, or an array that only names its items."""
        raw, keywords = self.raw, self.keywords
        if self.scope.ignored or "type" not in keywords:
            return False
        if "properties" in keywords:
            is_listing = keywords <= _PLAIN_OBJECT and type(raw.get("additionalProperties", True)) is bool
            return is_listing and raw["type"] == "object"
        return keywords == _PLAIN_ARRAY and raw["type"] == "array" and type(raw["items"]) is dict

    def child(self, keyword: str) -> Term:
        """The subschema under `keyword`, which is anything if the keyword is not in force."""
        if keyword not in self.keywords:
            return ANY
        return self.scope.read(self.raw[keyword], self.name, f"{self.path}/{keyword}")

    def children(self, keyword: str) -> list[Term]:
        listed = self.raw[keyword]
        if not isinstance(listed, list | tuple):
            raise malformed(f"{self.path}/{keyword}", "a list of schemas", listed)
        if keyword in self.scope.ignored:
            return [ANY] * len(listed)
        return [self.scope.read(raw, self.name, f"{self.path}/{keyword}/{index}") for index, raw in enumerate(listed)]

    def mapping(self, keyword: str) -> dict[str, Any]:
        mapping = self.raw[keyword]
        if not isinstance(mapping, dict):
            raise malformed(f"{self.path}/{keyword}", "an object", mapping)
        try:
            "".join(mapping)
        except TypeError:
            raise malformed(f"{self.path}/{keyword}", "keys that are strings", list(mapping)) from None
        return mapping

    def children_by_key(self, keyword: str) -> dict[str, Term]:
        mapping = self.mapping(keyword)
        if keyword in self.scope.ignored:
            return dict.fromkeys(mapping, ANY)
        read, path = self.scope.read, f"{self.path}/{keyword}/"
        return {
            key: read(raw, key, path + (pointer_step(key) if "/" in key or "~" in key else key))
            for key, raw in mapping.items()
        }

    def target(self, keyword: str) -> Term:
        return self.scope.follow(keyword, self.raw[keyword], self.path)


class Reader:
    """What the scopes of one schema share."""

    def __init__(self, registry: Registry, ignored: frozenset[str]) -> None:
        self.registry = registry
        self.ignored = ignored
        self.scopes: dict[tuple[Resource, tuple[Resource, ...]], Scope] = {}
        self.values: dict[int, Term] = {}
        """The term of each array and object in an `enum`, by the value's identity."""
        self.foreign: dict[str, Dialect] = {}
        """The paths of keywords that have no effect in their draft, though their author most likely meant one."""
        self.without_null: dict[str, str] = {}
        """The path of each `nullable` that has no effect, and the keyword beside it that leaves null out."""

    @cached_property
    def value_scope(self) -> Scope:
        """The scope for the terms of `enum` values, in which no keyword is ignored."""
        return Scope(self, self.registry.root, (), frozenset())

    def root(self) -> Term:
        top, (raw, path, resource) = self.registry.root, self.registry.start
        return self.scope(top, (top,)).enter(resource).read(raw, "root", path)

    def scope(self, resource: Resource, entered: tuple[Resource, ...]) -> Scope:
        if (resource, entered) not in self.scopes:
            self.scopes[resource, entered] = Scope(self, resource, entered, self.ignored)
        return self.scopes[resource, entered]


class Scope:
    """A resource with its dynamic scope: `entered` lists the resources passed on the way that add a dynamic anchor."""

    def __init__(
        self, reader: Reader, resource: Resource, entered: tuple[Resource, ...], ignored: frozenset[str]
    ) -> None:
        self.reader = reader
        self.resource = resource
        self.entered = entered
        self.dialect = dialect = resource.dialect
        self.ignored = ignored & dialect.keywords
        self.keywords = dialect.keywords - (self.ignored - _LIMIT_SIBLINGS) if self.ignored else dialect.keywords
        self.foreign = dialect.foreign - ignored if ignored else dialect.foreign
        self.terms: dict[int, Term] = {}
        self.targets: dict[str, Term] = {}

    def read(self, raw: Any, name: str, path: str) -> Term:
        if not isinstance(raw, dict):
            if isinstance(raw, bool):
                return ANY if raw else NOTHING
            raise _not_a_schema(raw, path)
        keywords = self.keywords.intersection(raw)
        none_ignored = not self.ignored or self.ignored.isdisjoint(raw)
        if len(keywords) < len(raw) and not self.foreign.isdisjoint(raw):
            self._note_foreign(raw, path)
        if len(keywords) == 1 and "type" in keywords and none_ignored:
            kind = raw["type"]
            if type(kind) is str and kind in PRIMITIVES:
                return PRIMITIVES[kind]
        term = self.terms.get(id(raw))
        if term is not None:
            return term
        if self.dialect.id_keyword in raw:
            scope = self.enter(self.reader.registry.resource_of(raw, path, self.resource))
            if scope is not self:
                return scope.read(raw, name, path)
        if "$ref" in keywords and self.dialect.ref_hides_siblings:
            keywords, none_ignored = _ONLY_REF, True
        if none_ignored and not keywords:
            return ANY
        term = self.terms[id(raw)] = Subschema(raw, keywords, self, name, path)
        if none_ignored and keywords == _ONLY_REF:
            # The term stored above is a placeholder while the target is read, so that a cycle of references ends.
            term = self.terms[id(raw)] = self.follow("$ref", raw["$ref"], path)
        return term

    def _note_foreign(self, raw: dict[str, Any], path: str) -> None:
        dialect = self.reader.registry.resource_of(raw, path, self.resource).dialect
        for keyword in raw:
            if keyword in self.foreign and keyword in dialect.foreign:
                self.reader.foreign[f"{path}/{keyword}"] = dialect

    def follow(self, keyword: str, reference: object, path: str) -> Term:
        if not isinstance(reference, str):
            raise malformed(f"{path}/{keyword}", "a reference such as '#/$defs/Name'", reference)
        if keyword == "$ref" and reference in self.targets:
            return self.targets[reference]
        target = self.reader.registry.resolve(reference, self.resource, f"{path}/{keyword}")
        if keyword != "$ref":
            target = self._outermost(target, reference.partition("#")[2], keyword == "$recursiveRef")
        name = target.path.rpartition("/")[2].rstrip("#") or "root"
        term = self.enter(target.resource).read(target.raw, name, target.path)
        if keyword == "$ref":
            self.targets[reference] = term
        return term

    def _outermost(self, target: Target, anchor: str, recursive: bool) -> Target:
        """Resolves a dynamic reference to the outermost resource with its anchor. `target` is its static target."""
        self.reader.registry.search()
        if (anchor == RECURSIVE_ANCHOR) == recursive and anchor in target.resource.dynamic_anchors:
            for resource in self.entered:
                if anchor in resource.dynamic_anchors:
                    raw, path = (resource.raw, resource.path) if recursive else resource.anchors[anchor]
                    return Target(raw, path, resource)
        return target

    def enter(self, resource: Resource) -> Scope:
        if resource is self.resource:
            return self
        self.reader.registry.search()
        unseen = resource.dynamic_anchors.difference(*(outer.dynamic_anchors for outer in self.entered))
        return self.reader.scope(resource, (*self.entered, resource) if unseen else self.entered)


def endless_reference(term: Term) -> Fault:
    reason = "refers to itself without end. Put the reference inside `properties` or `items`."
    return Fault(term.path, reason, EndlessReferenceError)


def _unknown_type(name: object, path: str) -> Fault:
    word = shown(name).strip("'").lower()
    guess = _TYPE_SYNONYMS.get(word) or next(iter(difflib.get_close_matches(word, TYPES, 1)), None)
    hint = f'Did you mean "{guess}"?' if guess else f"The types are {', '.join(TYPES)}."
    return Fault(path, f"{shown(name)} is not a type. {hint}")


def _not_a_schema(raw: object, path: str) -> Fault:
    hint = f' Write {{"type": "{raw}"}}.' if isinstance(raw, str) and raw in TYPES else ""
    if isinstance(raw, list) and path == "#":
        hint = " For a list of options, use choice."
    return Fault(path, f"expected a schema (an object, true or false), found {shown(raw)}.{hint}")
