"""The keywords of JSON Schema: what each applies to, and which drafts have it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..._places import pointer_step as pointer_step
from ..faults import Fault
from ..forms import ALL_KINDS, ARRAY, FALSE, INTEGER, NULL, NUMBER, OBJECT, STRING, TRUE


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


class _PrivateKeyword(str):
    """Equal only to itself, so that no key of a user's schema is taken for it."""

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)


STRING_SET = _PrivateKeyword("the Python type's format")
"""The keyword under which the Pydantic front end passes a ready StringSet. Every dialect has it."""
IS_SET = _PrivateKeyword("the Python type is a set")
"""Likewise, it marks an array in which a repeated item is valid but useless."""
_PRIVATE = {STRING_SET, IS_SET}

TYPES = {
    "null": NULL,
    "boolean": TRUE | FALSE,
    "integer": INTEGER,
    "number": NUMBER,
    "string": STRING,
    "array": ARRAY,
    "object": OBJECT,
}

NUMBER_KEYWORDS = _words("minimum maximum exclusiveMinimum exclusiveMaximum multipleOf")
STRING_KEYWORDS = _words("minLength maxLength pattern format") | {STRING_SET}
ARRAY_KEYWORDS = _words(
    "items prefixItems additionalItems minItems maxItems uniqueItems contains minContains maxContains"
) | {IS_SET}
OBJECT_KEYWORDS = _words(
    "properties required additionalProperties patternProperties propertyNames minProperties maxProperties"
)
REFERENCES = _words("$ref $dynamicRef $recursiveRef")
DEPENDENCIES = _words("dependencies dependentRequired dependentSchemas")
UNEVALUATED = _words("unevaluatedItems unevaluatedProperties")
COMBINING = REFERENCES | DEPENDENCIES | UNEVALUATED | _words("allOf anyOf oneOf not if then else enum const nullable")
"""The keywords that are not assertions about one JSON type. They are applied after those assertions."""
APPLIED_IN_PLACE = COMBINING - UNEVALUATED - _words("then else nullable")
"""Those that are intersected one by one. `then` and `else` go with their `if`."""

ENFORCED = (NUMBER_KEYWORDS | STRING_KEYWORDS | ARRAY_KEYWORDS | OBJECT_KEYWORDS | COMBINING | {"type"}) - _PRIVATE
STRUCTURAL = _words("$schema $id id $anchor $dynamicAnchor $recursiveAnchor $defs definitions")
ANNOTATIONS = _words(
    "title description default examples deprecated readOnly writeOnly $comment $vocabulary "
    "contentEncoding contentMediaType contentSchema"
)
_OF_ANY_DRAFT = (ENFORCED - {"nullable"}) | _words("divisibleBy disallow extends")
"""The keywords that constrain a value in some draft, draft 3 included."""

_SCHEMA_MAPS = _words("properties patternProperties dependencies dependentSchemas $defs definitions")
_SCHEMA_HOLDERS = UNEVALUATED | _words(
    "items prefixItems additionalItems contains additionalProperties propertyNames allOf anyOf oneOf not if then else"
)


def kinds_affected(keyword: str) -> int:
    if keyword in NUMBER_KEYWORDS:
        return NUMBER
    if keyword in STRING_KEYWORDS:
        return STRING
    if keyword in ARRAY_KEYWORDS or keyword == "unevaluatedItems":
        return ARRAY
    if keyword in OBJECT_KEYWORDS or keyword in DEPENDENCIES or keyword == "unevaluatedProperties":
        return OBJECT
    return ALL_KINDS


def subschemas(raw: dict[str, Any], path: str) -> Iterator[tuple[dict[str, Any], str]]:
    """The schema objects directly inside one, with their paths."""
    for keyword, value in raw.items():
        if keyword in _SCHEMA_MAPS and isinstance(value, dict):
            for key, child in value.items():
                if isinstance(child, dict):
                    yield child, f"{path}/{keyword}/{pointer_step(key)}"
        elif keyword in _SCHEMA_HOLDERS:
            if isinstance(value, dict):
                yield value, f"{path}/{keyword}"
            elif isinstance(value, list | tuple):
                yield from (
                    (child, f"{path}/{keyword}/{i}") for i, child in enumerate(value) if isinstance(child, dict)
                )


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str
    keywords: frozenset[str]
    borrowed: frozenset[str] = frozenset()
    """Keywords of other drafts that authors use in this one. They narrow the output as the author meant, but never
    count towards failing a subschema, so the output is valid whether or not a validator knows them."""
    id_keyword: str = "$id"
    ref_hides_siblings: bool = False

    @cached_property
    def foreign(self) -> frozenset[str]:
        """Keywords of other drafts that have no effect in this one."""
        return _OF_ANY_DRAFT - self.keywords


def _dialect(name: str, own: frozenset[str], id_keyword: str = "$id", *, ref_hides_siblings: bool = False) -> Dialect:
    borrowed = (DEPENDENCIES | _words("const contains propertyNames")) - own
    return Dialect(name, own | borrowed | _PRIVATE, borrowed, id_keyword, ref_hides_siblings)


_SINCE_2019 = UNEVALUATED | _words("dependentRequired dependentSchemas minContains maxContains")
_DRAFT_7 = ENFORCED - _SINCE_2019 - _words("prefixItems $dynamicRef $recursiveRef nullable")
_DRAFT_6 = _DRAFT_7 - _words("if then else")
_DRAFT_4 = _DRAFT_6 - _words("const contains propertyNames")
_DRAFT_2019 = (_DRAFT_7 | _SINCE_2019 | {"$recursiveRef"}) - {"dependencies"}
_DRAFT_2020 = (_DRAFT_2019 | {"prefixItems", "$dynamicRef"}) - {"$recursiveRef"}

UNSPECIFIED = Dialect("2020-12", ENFORCED | _PRIVATE, borrowed=_words("dependencies $recursiveRef"))
"""With no `$schema`: 2020-12, with the older drafts' keywords and OpenAPI's `nullable`."""
_DIALECTS = {
    "draft-04": _dialect("draft 4", _DRAFT_4, "id", ref_hides_siblings=True),
    "draft-05": _dialect("draft 4", _DRAFT_4, "id", ref_hides_siblings=True),
    "draft-06": _dialect("draft 6", _DRAFT_6, ref_hides_siblings=True),
    "draft-07": _dialect("draft 7", _DRAFT_7, ref_hides_siblings=True),
    "draft/2019-09": _dialect("2019-09", _DRAFT_2019),
    "draft/2020-12": _dialect("2020-12", _DRAFT_2020),
}


def dialect_of(raw: object, path: str, default: Dialect) -> Dialect:
    uri = raw.get("$schema") if isinstance(raw, dict) else None
    if not isinstance(uri, str):
        return default
    draft = uri.partition("json-schema.org/")[2].rpartition("/")[0]
    if draft in ("draft-00", "draft-01", "draft-02", "draft-03"):
        raise Fault(f"{path}/$schema", f"{draft} is not supported. Convert the schema to draft 4 or later.")
    return _DIALECTS.get(draft, default)
