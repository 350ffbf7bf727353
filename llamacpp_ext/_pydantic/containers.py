"""Lists, sets, tuples and dicts. A minimum size must hold once Pydantic has dropped the duplicates."""

from __future__ import annotations

from .._schema.read.keywords import IS_SET
from .scope import Convert, Core, Schema, Scope, all_of, counted

_ANY: Core = {"type": "any"}


def sequence(core: Core, scope: Scope, convert: Convert) -> Schema:
    low, high = scope.lengths(core)
    is_set = core["type"] in ("set", "frozenset")
    if scope.hashable and core["type"] != "frozenset":
        raise scope.no_json_form(f"a {core['type']} is not hashable, so it cannot be in a set.")
    distinct = is_set and low > 1 and "uniqueItems" not in scope.options.ignore
    items = convert(core.get("items_schema", _ANY), scope.child("items", hashable=is_set, distinct=distinct))
    if is_set:
        scope.refuse_if_distinct("set")
    schema = {"type": "array", "items": items} | counted("Items", low, high)
    if is_set and "uniqueItems" not in scope.options.ignore:
        schema["uniqueItems" if distinct else IS_SET] = True
    return schema


def tuple_of(core: Core, scope: Scope, convert: Convert) -> Schema:
    low, high = scope.lengths(core)
    fixed = list(core.get("items_schema", ()))
    variadic = core.get("variadic_item_index")
    rest: Schema | bool = False
    if variadic is not None:
        repeated = fixed.pop(variadic)
        if variadic == len(fixed):
            rest = convert(repeated, scope.part("items"))
    prefix = [convert(inner, scope.part("prefixItems", index)) for index, inner in enumerate(fixed)]
    return array_of(prefix, rest, max(low, len(prefix)), high)


def array_of(prefix: list[Schema], rest: Schema | bool, low: int, high: int | None) -> Schema:
    return (
        {"type": "array"} | ({"prefixItems": prefix} if prefix else {}) | {"items": rest} | counted("Items", low, high)
    )


def mapping(core: Core, scope: Scope, convert: Convert) -> Schema:
    if scope.hashable:
        raise scope.no_json_form("a dict is not hashable, so it cannot be in a set.")
    low, high = scope.lengths(core)
    distinct = low > 1 and "minProperties" not in scope.options.ignore
    key_scope = scope.child("propertyNames", is_key=True, hashable=True, distinct=distinct)
    keys = convert(core.get("keys_schema", _ANY), key_scope)
    values = convert(core.get("values_schema", _ANY), scope.child("additionalProperties"))
    schema = {"type": "object", "additionalProperties": values} | counted("Properties", low, high)
    return all_of([schema, {} if keys == {"type": "string"} else {"propertyNames": keys}])
