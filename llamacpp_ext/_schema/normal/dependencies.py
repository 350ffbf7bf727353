"""The three dependency keywords, which say that one key needs other keys or a schema."""

from __future__ import annotations

from collections.abc import Iterator

from ..forms import ANY, NOTHING, Form, ObjectCase, Term
from ..read.keywords import pointer_step
from ..read.subschemas import Subschema
from .assertions import key_list


def dependencies(schema: Subschema, keyword: str) -> Iterator[tuple[str, Term | tuple[str, ...]]]:
    for key, needed in schema.mapping(keyword).items():
        path = f"{schema.path}/{keyword}/{pointer_step(key)}"
        if keyword == "dependentRequired" or (keyword == "dependencies" and isinstance(needed, list | tuple)):
            if keys := key_list(needed, path):
                yield key, keys
        elif (term := schema.scope.read(needed, schema.name, path)) is not ANY:
            yield key, term


def with_keys(keys: tuple[str, ...], dependent: tuple[str, ...] = ()) -> Form:
    return Form(objects=(ObjectCase(dict.fromkeys(keys, ANY), frozenset(keys), dependent=frozenset(dependent)),))


def without_keys(keys: tuple[str, ...]) -> Form:
    """Objects that lack at least one of `keys`."""
    return Form(objects=tuple(ObjectCase({key: NOTHING}) for key in keys))
