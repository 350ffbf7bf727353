"""`enum` and `const`, as forms. A listed array or object is read as the schema that only it satisfies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..faults import malformed
from ..forms import FALSE, NULL, TRUE, Form, Term
from ..read.subschemas import Subschema
from ..sets.numbers import NumberSet
from .assertions import is_number


@dataclass(slots=True)
class Listed:
    """The values of one `enum` or `const`."""

    constants: int = 0
    numbers: list[Any] = field(default_factory=list)
    texts: dict[str, None] = field(default_factory=dict)
    containers: list[Term] = field(default_factory=list)

    def scalars(self) -> Form:
        return Form(self.constants, (NumberSet.of(self.numbers),) if self.numbers else (), tuple(self.texts))


def listed_values(schema: Subschema, keyword: str) -> Listed:
    values: Sequence[Any] = [schema.raw["const"]] if keyword == "const" else schema.raw["enum"]
    if not isinstance(values, list | tuple):
        raise malformed(f"{schema.path}/enum", "a list of values", values)
    listed = Listed()
    for value in values:
        if isinstance(value, str):
            listed.texts[str.__str__(value)] = None
        elif value is None or isinstance(value, bool):
            listed.constants |= NULL if value is None else TRUE if value else FALSE
        elif is_number(value):
            listed.numbers.append(value)
        elif isinstance(value, dict | list | tuple):
            listed.containers.append(_exactly(value, schema))
        else:
            raise malformed(f"{schema.path}/{keyword}", "a JSON value", value)
    return listed


def _exactly(value: dict[str, Any] | Sequence[Any], owner: Subschema) -> Term:
    reader = owner.scope.reader
    terms = reader.values
    if id(value) not in terms:
        raw: dict[str, Any]
        if isinstance(value, dict):
            members = {key: {"enum": [member]} for key, member in value.items()}
            raw = {"type": "object", "properties": members, "required": list(value), "additionalProperties": False}
        else:
            items = [{"enum": [item]} for item in value]
            raw = {"type": "array", "items": items, "minItems": len(items), "maxItems": len(items)}
        terms[id(value)] = Subschema(raw, frozenset(raw), reader.value_scope, owner.name, owner.path)
    return terms[id(value)]


def adds_null(schema: Subschema) -> bool:
    """OpenAPI's `nullable` adds null to a schema, but not to a list of values."""
    keywords = schema.keywords
    if "nullable" not in keywords or schema.raw["nullable"] is not True:
        return False
    for keyword in ("enum", "const"):
        if keyword in keywords and not listed_values(schema, keyword).constants & NULL:
            schema.scope.reader.without_null[f"{schema.path}/nullable"] = keyword
            return False
    return True
