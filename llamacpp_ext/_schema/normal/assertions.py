"""Assertions: the keywords about one JSON type. Gives the form where they all hold, and those where one fails."""

from __future__ import annotations

import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from ..._errors import Error, LimitError
from ..faults import MAX_MINIMUM, Fault, advice, malformed
from ..forms import (
    ALL_KINDS,
    ANY,
    ANY_ARRAY,
    ANY_OBJECT,
    ARRAY,
    CONSTANTS,
    NOTHING,
    NUMBER,
    OBJECT,
    STRING,
    UNBOUNDED,
    ArrayCase,
    Count,
    Form,
    KeyRules,
    ObjectCase,
    Term,
    Witness,
    of_kinds,
)
from ..read.keywords import (
    ARRAY_KEYWORDS,
    IS_SET,
    NUMBER_KEYWORDS,
    OBJECT_KEYWORDS,
    STRING_KEYWORDS,
    STRING_SET,
    pointer_step,
)
from ..read.subschemas import Subschema, negate
from ..sets.formats import INTEGER_FORMATS
from ..sets.numbers import NumberSet
from ..sets.numbers.sets import is_finite
from ..sets.strings import StringSet
from ..sets.unions import intersect_all
from .key_rules import unnamed_keys, value_terms
from .terms import Terms

_FORMAT_RANGES = {
    name: NumberSet.at_least(low) & NumberSet.at_most(high) for name, (low, high) in INTEGER_FORMATS.items()
}
_RARE_OBJECT_KEYWORDS = OBJECT_KEYWORDS - {"properties", "required", "additionalProperties"}


def satisfying(schema: Subschema, terms: Terms, *, annotate: bool = False) -> Form:
    """With `annotate`, the cases record which keys and items the keywords evaluate."""
    kinds, keywords = schema.kinds(), schema.keywords
    form = Form(kinds & CONSTANTS)
    if kinds & OBJECT:
        form.objects = (ANY_OBJECT,) if keywords.isdisjoint(OBJECT_KEYWORDS) else _objects(schema, terms, annotate)
    if kinds & STRING:
        constrained = not keywords.isdisjoint(STRING_KEYWORDS)
        form.strings = intersect_all(_string_sets(schema)) if constrained else (StringSet.ANY,)
    if kinds & ARRAY:
        form.arrays = (ANY_ARRAY,) if keywords.isdisjoint(ARRAY_KEYWORDS) else _arrays(schema, annotate)
    if kinds & NUMBER:
        form.numbers = of_kinds(kinds & NUMBER).numbers
        if "format" in keywords or not keywords.isdisjoint(NUMBER_KEYWORDS):
            form.numbers = intersect_all([*form.numbers, *_number_sets(schema), *_number_format(schema)])
    return form


def violating(schema: Subschema, keywords: frozenset[str]) -> Iterator[Form]:
    """Forms whose union is the values that fail `type` or one of the assertions among `keywords`.

    Values too long to be generated, such as those above a `maxItems` of 2147483647, are left out.
    """
    kinds = schema.kinds()
    yield of_kinds(ALL_KINDS & ~kinds)
    if kinds & NUMBER:
        yield Form(numbers=tuple(part for numbers in _number_sets(schema) for part in numbers.complement()))
    if kinds & STRING:
        parts = (part for strings in _string_sets(schema) for part in strings.complement())
        yield Form(strings=tuple(part for part in parts if part.low <= MAX_MINIMUM))
    if kinds & ARRAY:
        yield Form(arrays=tuple(_violating_arrays(schema, keywords)))
    if kinds & OBJECT:
        yield Form(objects=tuple(_violating_objects(schema, keywords)))


def key_list(keys: Any, path: str) -> tuple[str, ...]:
    if isinstance(keys, list | tuple):
        try:
            "".join(keys)
            return tuple(keys)
        except TypeError:
            pass
    if isinstance(keys, bool):
        raise Fault(path, f"expected a list of keys, found {keys}. Name the key in its parent's `required`.")
    raise malformed(path, "a list of keys", keys)


def is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool) and is_finite(value)


def _count(schema: Subschema, keyword: str, default: int) -> int:
    if keyword not in schema.keywords:
        return default
    value = schema.raw[keyword]
    if not (is_number(value) and value >= 0 and (value >= UNBOUNDED or value == int(value))):
        raise malformed(f"{schema.path}/{keyword}", "a whole number, zero or more", value)
    if value > MAX_MINIMUM and keyword.startswith("min"):
        raise Fault(f"{schema.path}/{keyword}", f"is above the limit of {MAX_MINIMUM:,}. Lower it.", LimitError)
    return int(min(value, UNBOUNDED))


def _number_sets(schema: Subschema) -> list[NumberSet]:
    raw, sets = schema.raw, []
    for keyword in sorted(schema.keywords & NUMBER_KEYWORDS):
        value, path = raw[keyword], f"{schema.path}/{keyword}"
        exclusive = keyword.startswith("exclusive")
        if exclusive and isinstance(value, bool):
            continue
        if value == (-math.inf if keyword.endswith("inimum") else math.inf) and keyword != "multipleOf":
            continue
        if not is_number(value) or (keyword == "multipleOf" and value <= 0):
            raise malformed(path, "a number above zero" if keyword == "multipleOf" else "a number", value)
        if not exclusive:
            flag = f"exclusiveM{keyword[1:]}"  # Draft 4 and OpenAPI make a bound exclusive with a boolean beside it.
            exclusive = flag in schema.keywords and raw[flag] is True
        try:
            if keyword == "multipleOf":
                sets.append(NumberSet.multiple_of(value))
            elif keyword.endswith("inimum"):
                sets.append(NumberSet.at_least(value, exclusive=exclusive))
            else:
                sets.append(NumberSet.at_most(value, exclusive=exclusive))
        except Error as error:
            raise Fault(path, str(error), type(error)) from None
    return sets


def _number_format(schema: Subschema) -> list[NumberSet]:
    """Few validators know these formats, so one narrows the output but never counts towards failing a subschema."""
    name = schema.raw["format"] if "format" in schema.keywords else None
    return [_FORMAT_RANGES[name]] if isinstance(name, str) and name in _FORMAT_RANGES else []


def _string_sets(schema: Subschema) -> list[StringSet]:
    raw, keywords, sets = schema.raw, schema.keywords, []
    low, high = _count(schema, "minLength", 0), _count(schema, "maxLength", UNBOUNDED)
    if low or high < UNBOUNDED:
        sets.append(StringSet.length(low, high if high < UNBOUNDED else None))
    if STRING_SET in keywords:
        sets.append(raw[STRING_SET])
    if "pattern" in keywords:
        sets.append(_pattern(raw["pattern"], f"{schema.path}/pattern", "pattern"))
    if "format" in keywords:
        if not isinstance(raw["format"], str):
            raise malformed(f"{schema.path}/format", "the name of a format", raw["format"])
        strings = StringSet.format(raw["format"])
        if strings is not None:
            sets.append(strings)
    return sets or [StringSet.ANY]


def _pattern(pattern: object, path: str, keyword: str) -> StringSet:
    if not isinstance(pattern, str):
        raise malformed(path, "a regular expression", pattern)
    try:
        return StringSet.pattern(pattern)
    except Error as error:
        raise Fault(path, f"{error}\n{advice(keyword, 'Rewrite the pattern')}", type(error)) from None


def _items(schema: Subschema) -> tuple[tuple[Term, ...], Term | None]:
    """The schemas of the leading items, and of the others if one is given."""
    keywords = schema.keywords
    prefix: list[Term] = []
    rest = "items"
    if "items" in keywords and isinstance(schema.raw["items"], list | tuple):
        if "prefixItems" in keywords:
            raise malformed(f"{schema.path}/items", "one schema beside `prefixItems`", schema.raw["items"])
        prefix, rest = schema.children("items"), "additionalItems"
    elif "prefixItems" in keywords:
        prefix = schema.children("prefixItems")
    return tuple(prefix), schema.child(rest) if rest in keywords else None


def _is_unique(schema: Subschema) -> bool:
    unique = "uniqueItems" in schema.keywords and schema.raw["uniqueItems"]
    if not isinstance(unique, bool):
        raise malformed(f"{schema.path}/uniqueItems", "true or false", unique)
    return unique


def _contains(schema: Subschema) -> Count:
    inside = schema.child("contains")
    is_ignored = "minContains" in schema.scope.ignored and schema.raw.get("minContains") == 0
    low = _count(schema, "minContains", 0 if is_ignored else 1)
    return Count(0, inside, negate(inside), low, _count(schema, "maxContains", UNBOUNDED))


def _arrays(schema: Subschema, annotate: bool) -> tuple[ArrayCase, ...]:
    prefix, rest = _items(schema)
    case = ArrayCase(prefix, rest or ANY, _count(schema, "minItems", 0), _count(schema, "maxItems", UNBOUNDED))
    if rest is NOTHING:
        case.max = min(case.max, len(prefix))
    if _is_unique(schema):
        case.unique = f"{schema.path}/uniqueItems"
    case.is_set = IS_SET in schema.raw
    if "contains" in schema.keywords:
        count = _contains(schema)
        if count.min > count.max:
            return ()
        if count.min or count.max < UNBOUNDED:
            case.counts, case.min = (count,), max(case.min, count.min)
        if annotate and schema.scope.dialect.name != "2019-09":
            case.contained = (count.inside,)
    if annotate:
        case.evaluated = len(prefix) if rest is None else UNBOUNDED
    return (case,) if case.min <= case.max else ()


def _violating_arrays(schema: Subschema, keywords: frozenset[str]) -> Iterator[ArrayCase]:
    low, high = _count(schema, "minItems", 0), _count(schema, "maxItems", UNBOUNDED)
    if low:
        yield ArrayCase(max=low - 1)
    if high < MAX_MINIMUM:
        yield ArrayCase(min=high + 1)
    prefix, rest = _items(schema)
    for index, item in enumerate(prefix):
        if item is not ANY:
            yield ArrayCase((ANY,) * index + (negate(item),), min=index + 1)
    if rest is not None and rest is not ANY:
        yield some_item(len(prefix), negate(rest))
    if _is_unique(schema):
        yield ArrayCase(min=2, repeated=f"{schema.path}/uniqueItems")
    if "contains" in keywords:
        count = _contains(schema)
        if count.min == 1:
            yield ArrayCase(rest=count.outside)
        elif count.min:
            yield ArrayCase(counts=(count._replace(min=0, max=count.min - 1),))
        if count.max < MAX_MINIMUM:
            yield ArrayCase(min=count.max + 1, counts=(count._replace(min=count.max + 1, max=UNBOUNDED),))


def some_item(start: int, item: Term) -> ArrayCase:
    """Arrays with an item in `item` at index `start` or later."""
    return ArrayCase(min=start + 1, counts=() if item is ANY else (Count(start, item, ANY, 1, UNBOUNDED),))


def _key_rules(schema: Subschema, names: frozenset[str]) -> KeyRules:
    patterns: list[tuple[StringSet, Term]] = []
    if "patternProperties" in schema.scope.ignored and "patternProperties" in schema.raw:
        patterns.append((StringSet.ANY, ANY))  # Any key may be one that a pattern matches.
    elif "patternProperties" in schema.keywords:
        for pattern, value in schema.children_by_key("patternProperties").items():
            path = f"{schema.path}/patternProperties/{pointer_step(pattern)}"
            patterns.append((_pattern(pattern, path, "patternProperties"), value))
    additional = schema.child("additionalProperties") if "additionalProperties" in schema.keywords else None
    return KeyRules(names, tuple(patterns), additional)


def required_keys(schema: Subschema) -> tuple[str, ...]:
    return key_list(schema.raw["required"], f"{schema.path}/required") if "required" in schema.keywords else ()


def _objects(schema: Subschema, terms: Terms, annotate: bool) -> tuple[ObjectCase, ...]:
    keywords = schema.keywords
    has_properties, has_additional = "properties" in keywords, "additionalProperties" in schema.raw
    values = schema.children_by_key("properties") if has_properties else {}
    declared, listed = tuple(values), required_keys(schema)
    case = ObjectCase(values, frozenset(listed), declared, listed, has_properties, has_additional)
    for key in listed:
        if key not in values:
            values[key] = ANY
    if has_additional or annotate or "patternProperties" in keywords:
        rules = _key_rules(schema, frozenset(declared))
        if rules.patterns or rules.additional not in (None, ANY):
            case.rules = (rules,)
            for key in values if rules.patterns else case.required - rules.names:
                values[key] = terms.all_of(values[key], *value_terms(rules, key))
        if annotate:
            case.evaluated = (rules,)
    if not keywords.isdisjoint(_RARE_OBJECT_KEYWORDS):
        case.keys, case.min_path = schema.child("propertyNames"), f"{schema.path}/minProperties"
        case.min, case.max = _count(schema, "minProperties", 0), _count(schema, "maxProperties", UNBOUNDED)
        if max(case.min, len(case.required)) > case.max:
            return ()
    return (case,)


def _violating_objects(schema: Subschema, keywords: frozenset[str]) -> Iterator[ObjectCase]:
    properties = schema.children_by_key("properties") if "properties" in keywords else {}
    required = dict.fromkeys(required_keys(schema))
    for key in required:
        yield ObjectCase({key: negate(properties.get(key, ANY))})
    for key, value in properties.items():
        if value is not ANY and key not in required:
            yield ObjectCase({key: negate(value)}, frozenset({key}))
    rules = _key_rules(schema, frozenset(properties))
    for keys, value in rules.patterns:
        if value is not ANY:
            yield ObjectCase(witnesses=(Witness(Term(Form(strings=(keys,))), negate(value)),))
    if rules.additional is not None and rules.additional is not ANY:
        yield some_unnamed_key(rules, negate(rules.additional))
    if "propertyNames" in keywords and schema.child("propertyNames") is not ANY:
        yield ObjectCase(witnesses=(Witness(negate(schema.child("propertyNames")), ANY),))
    low, high = _count(schema, "minProperties", 0), _count(schema, "maxProperties", UNBOUNDED)
    if low:
        yield ObjectCase(max=low - 1)
    if high < MAX_MINIMUM:
        yield ObjectCase(min=high + 1, min_path=f"{schema.path}/maxProperties")


def some_unnamed_key(rules: KeyRules, value: Term) -> ObjectCase:
    """Objects with a member in `value` whose key `rules` neither name nor match."""
    return ObjectCase(witnesses=(Witness(Term(Form(strings=unnamed_keys(rules))), value),))
