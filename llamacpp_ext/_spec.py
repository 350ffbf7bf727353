"""Turns what a user passes as a spec into a constraint: a JSON Schema, a Pydantic type, or a constraint as it is."""

from __future__ import annotations

import os
import pickle
from collections import OrderedDict
from collections.abc import Hashable, Iterable
from typing import Any, TypeVar, overload

from ._constraint import Constraint, restores
from ._errors import ConstraintError
from ._files import read_bytes
from ._framework_tools import framework_definition
from ._locks import cache_lock
from ._outlines import is_term, schema_text, text_constraint
from ._schema.constraint import SchemaConstraint, compile_document
from ._schema.options import checked_options
from ._schema.read.loading import load, split_pointer

T = TypeVar("T")
_CACHE_SIZE = 64
_cache: OrderedDict[Hashable, Constraint[Any]] = OrderedDict()
_lock = cache_lock()


@overload
def json_schema(
    source: type[T],
    *,
    whitespace: str = ...,
    extra_keys: bool = ...,
    max_digits: int = ...,
    ignore: Iterable[str] = ...,
    key_order: str = ...,
) -> Constraint[T]: ...
@overload
def json_schema(
    source: object,
    *,
    whitespace: str = ...,
    extra_keys: bool = ...,
    max_digits: int = ...,
    ignore: Iterable[str] = ...,
    key_order: str = ...,
) -> Constraint[Any]: ...
def json_schema(
    source: object,
    *,
    whitespace: str = "flexible",
    extra_keys: bool = False,
    max_digits: int = 20,
    ignore: Iterable[str] = (),
    key_order: str = "declared",
) -> Constraint[Any]:
    """JSON that satisfies `source`: a type that Pydantic takes, or a JSON Schema as a dict, a bool, text or a Path.

    A Path names a JSON or YAML file, or a schema inside one: `Path("api.yaml#/components/schemas/Pet")`.
    `whitespace` is "flexible", "compact" or "spaced". Without `extra_keys`, an object with `properties` and no
    `additionalProperties` has only those keys. `max_digits` caps each run of digits in a number. `ignore` names
    keywords to leave unenforced. Whatever else cannot be enforced raises ConstraintError, with its path. `key_order`
    is "declared", or "any" to let an object's keys come in any order, each at most once.
    """
    options = checked_options(whitespace, extra_keys, max_digits, ignore, key_order)
    if isinstance(source, list | tuple | set | frozenset):
        raise ConstraintError("json_schema: expected a schema or a type. For a list of options, use choice.")
    document = load(source)
    if document is not None:
        return compile_document(document, options)
    if is_term(source):
        return json_schema(schema_text(source), **options._asdict())
    if isinstance(source, Constraint):
        raise ConstraintError("json_schema: this is a Constraint already. Use it as it is.")
    if framework_definition(source) is not None:
        raise ConstraintError("json_schema: this is a tool, not a type. For a call of it, use tools([tool]).")
    from ._pydantic.constraint import TypeConstraint  # Importing pydantic takes longer than all the rest.

    return TypeConstraint(source, options)


@restores("type")
def _restore_type(source: object, options: dict[str, Any]) -> Constraint[Any]:
    return json_schema(source, **options)


def as_constraint(spec: object) -> Constraint[Any]:
    """`spec` is a Constraint, an output type of outlines, or whatever `json_schema` takes. Recent ones are kept."""
    if isinstance(spec, Constraint):
        return spec
    if is_term(spec):
        return as_constraint(schema_text(spec)) if is_term(spec, "JsonSchema") else text_constraint(spec)
    key = _content(spec)
    with _lock:
        if key in _cache:
            _cache.move_to_end(key)
            return _cache[key]
    constraint = json_schema(spec)
    if key is not None and isinstance(constraint, SchemaConstraint) and constraint._is_reusable:
        with _lock:
            _cache[key] = constraint
            if len(_cache) > _CACHE_SIZE:
                _cache.popitem(last=False)
    return constraint


def _content(spec: object) -> Hashable:
    """A key that changes whenever the spec does, or None."""
    if isinstance(spec, os.PathLike):
        return os.path.abspath(spec), read_bytes(split_pointer(spec)[0])
    try:
        if isinstance(spec, dict):
            return dict, pickle.dumps(spec)
        hash(spec)
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError):
        return None
    # Unions and literals are equal whatever their order, and 1 equals True, but their schemas differ.
    return type(spec), spec, "" if isinstance(spec, str | bytes) else repr(spec)
