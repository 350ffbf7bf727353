"""`enum` and `const`, as forms. A listed array or object is read as the schema that only it satisfies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..faults import malformed
from ..forms import FALSE, NULL, TRUE, Form, Term
from ..read.subschemas import Source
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


def listed_values(source: Source, keyword: str) -> Listed:
    values: Sequence[Any] = [source.raw["const"]] if keyword == "const" else source.raw["enum"]
    if not isinstance(values, list | tuple):
        raise malformed(f"{source.path}/enum", "a list of values", values)
    listed = Listed()
    for value in values:
        if isinstance(value, str):
            listed.texts[str.__str__(value)] = None
        elif value is None or isinstance(value, bool):
            listed.constants |= NULL if value is None else TRUE if value else FALSE
        elif is_number(value):
            listed.numbers.append(value)
        elif isinstance(value, dict | list | tuple):
            listed.containers.append(_exactly(value, source))
        else:
            raise malformed(f"{source.path}/{keyword}", "a JSON value", value)
    return listed


def _exactly(value: dict[str, Any] | Sequence[Any], owner: Source) -> Term:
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
        terms[id(value)] = Source(raw, frozenset(raw), reader.value_scope, owner.name, owner.path)
    return terms[id(value)]


def adds_null(source: Source) -> bool:
    """OpenAPI's `nullable` adds null to a schema, but not to a list of values."""
    keywords = source.keywords
    if "nullable" not in keywords or source.raw["nullable"] is not True:
        return False
    return all(listed_values(source, keyword).constants & NULL for keyword in keywords & {"enum", "const"})
