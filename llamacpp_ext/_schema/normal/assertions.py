"""The keywords that speak of one type, as forms: where they all hold, and where one of them fails."""

from __future__ import annotations

import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from ..._errors import Error, LimitError
from ..faults import MAX_MINIMUM, Fault, malformed, way_out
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
from ..read.keywords import ARRAY_KEYWORDS, NUMBER_KEYWORDS, OBJECT_KEYWORDS, STRING_KEYWORDS, STRING_SET, pointer_step
from ..read.subschemas import Source, negate
from ..sets.numbers import NumberSet
from ..sets.strings import StringSet
from ..sets.unions import intersect_all
from .key_rules import unnamed_keys, value_terms
from .terms import Terms

_RARE_OBJECT_KEYWORDS = OBJECT_KEYWORDS - {"properties", "required", "additionalProperties"}


def satisfying(source: Source, terms: Terms, *, annotate: bool = False) -> Form:
    """With `annotate`, the cases record which keys and items the keywords evaluate."""
    kinds, keywords = source.kinds(), source.keywords
    form = Form(kinds & CONSTANTS)
    if kinds & OBJECT:
        form.objects = (ANY_OBJECT,) if keywords.isdisjoint(OBJECT_KEYWORDS) else _objects(source, terms, annotate)
    if kinds & STRING:
        constrained = not keywords.isdisjoint(STRING_KEYWORDS)
        form.strings = intersect_all(_string_sets(source)) if constrained else (StringSet.ANY,)
    if kinds & ARRAY:
        form.arrays = (ANY_ARRAY,) if keywords.isdisjoint(ARRAY_KEYWORDS) else _arrays(source, annotate)
    if kinds & NUMBER:
        form.numbers = of_kinds(kinds & NUMBER).numbers
        if not keywords.isdisjoint(NUMBER_KEYWORDS):
            form.numbers = intersect_all([*form.numbers, *_number_sets(source)])
    return form


def violating(source: Source, keywords: frozenset[str]) -> Iterator[Form]:
    """Forms whose union is the values that fail `type` or one of the typed `keywords`.

    Values too long to be generated, such as those above a `maxItems` of 2147483647, are left out.
    """
    kinds = source.kinds()
    yield of_kinds(ALL_KINDS & ~kinds)
    if kinds & NUMBER:
        yield Form(numbers=tuple(part for numbers in _number_sets(source) for part in numbers.complement()))
    if kinds & STRING:
        parts = (part for strings in _string_sets(source) for part in strings.complement())
        yield Form(strings=tuple(part for part in parts if part.low <= MAX_MINIMUM))
    if kinds & ARRAY:
        yield Form(arrays=tuple(_violating_arrays(source, keywords)))
    if kinds & OBJECT:
        yield Form(objects=tuple(_violating_objects(source, keywords)))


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
    if isinstance(value, float):
        return math.isfinite(value)
    return value.is_finite() if isinstance(value, Decimal) else isinstance(value, int) and not isinstance(value, bool)


def _count(source: Source, keyword: str, default: int) -> int:
    if keyword not in source.keywords:
        return default
    value = source.raw[keyword]
    if not (is_number(value) and value >= 0 and (value >= UNBOUNDED or value == int(value))):
        raise malformed(f"{source.path}/{keyword}", "a whole number, zero or more", value)
    if value > MAX_MINIMUM and keyword.startswith("min"):
        raise Fault(f"{source.path}/{keyword}", f"is above the limit of {MAX_MINIMUM:,}. Lower it.", LimitError)
    return int(min(value, UNBOUNDED))


def _number_sets(source: Source) -> list[NumberSet]:
    raw, sets = source.raw, []
    for keyword in sorted(source.keywords & NUMBER_KEYWORDS):
        value, path = raw[keyword], f"{source.path}/{keyword}"
        exclusive = keyword.startswith("exclusive")
        if exclusive and isinstance(value, bool):
            continue
        if value == (-math.inf if keyword.endswith("inimum") else math.inf) and keyword != "multipleOf":
            continue
        if not is_number(value) or (keyword == "multipleOf" and value <= 0):
            raise malformed(path, "a number above zero" if keyword == "multipleOf" else "a number", value)
        if not exclusive:
            flag = f"exclusiveM{keyword[1:]}"  # Draft 4 and OpenAPI make a bound exclusive with a boolean beside it.
            exclusive = flag in source.keywords and raw[flag] is True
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


def _string_sets(source: Source) -> list[StringSet]:
    raw, keywords, sets = source.raw, source.keywords, []
    low, high = _count(source, "minLength", 0), _count(source, "maxLength", UNBOUNDED)
    if low or high < UNBOUNDED:
        sets.append(StringSet.length(low, high if high < UNBOUNDED else None))
    if STRING_SET in keywords:
        sets.append(raw[STRING_SET])
    if "pattern" in keywords:
        sets.append(_pattern(raw["pattern"], f"{source.path}/pattern", "pattern"))
    if "format" in keywords:
        if not isinstance(raw["format"], str):
            raise malformed(f"{source.path}/format", "the name of a format", raw["format"])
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
        raise Fault(path, f"{error}\n{way_out(keyword, 'Rewrite the pattern')}", type(error)) from None


def _items(source: Source) -> tuple[tuple[Term, ...], Term | None]:
    """The schemas of the leading items, and of the others if one is given."""
    keywords = source.keywords
    prefix: list[Term] = []
    rest = "items"
    if "items" in keywords and isinstance(source.raw["items"], list | tuple):
        if "prefixItems" in keywords:
            raise malformed(f"{source.path}/items", "one schema beside `prefixItems`", source.raw["items"])
        prefix, rest = source.children("items"), "additionalItems"
    elif "prefixItems" in keywords:
        prefix = source.children("prefixItems")
    return tuple(prefix), source.child(rest) if rest in keywords else None


def _is_unique(source: Source) -> bool:
    unique = "uniqueItems" in source.keywords and source.raw["uniqueItems"]
    if not isinstance(unique, bool):
        raise malformed(f"{source.path}/uniqueItems", "true or false", unique)
    return unique


def _contains(source: Source) -> Count:
    inside = source.child("contains")
    is_ignored = "minContains" in source.scope.ignored and source.raw.get("minContains") == 0
    low = _count(source, "minContains", 0 if is_ignored else 1)
    return Count(0, inside, negate(inside), low, _count(source, "maxContains", UNBOUNDED))


def _arrays(source: Source, annotate: bool) -> tuple[ArrayCase, ...]:
    prefix, rest = _items(source)
    case = ArrayCase(prefix, rest or ANY, _count(source, "minItems", 0), _count(source, "maxItems", UNBOUNDED))
    if rest is NOTHING:
        case.max = min(case.max, len(prefix))
    if _is_unique(source):
        case.unique = f"{source.path}/uniqueItems"
    if "contains" in source.keywords:
        count = _contains(source)
        if count.min > count.max:
            return ()
        if count.min or count.max < UNBOUNDED:
            case.counts, case.min = (count,), max(case.min, count.min)
        if annotate and source.scope.dialect.name != "2019-09":
            case.contained = (count.inside,)
    if annotate:
        case.evaluated = len(prefix) if rest is None else UNBOUNDED
    return (case,) if case.min <= case.max else ()


def _violating_arrays(source: Source, keywords: frozenset[str]) -> Iterator[ArrayCase]:
    low, high = _count(source, "minItems", 0), _count(source, "maxItems", UNBOUNDED)
    if low:
        yield ArrayCase(max=low - 1)
    if high < MAX_MINIMUM:
        yield ArrayCase(min=high + 1)
    prefix, rest = _items(source)
    for index, item in enumerate(prefix):
        if item is not ANY:
            yield ArrayCase((ANY,) * index + (negate(item),), min=index + 1)
    if rest is not None and rest is not ANY:
        yield some_item(len(prefix), negate(rest))
    if _is_unique(source):
        yield ArrayCase(min=2, repeated=f"{source.path}/uniqueItems")
    if "contains" in keywords:
        count = _contains(source)
        if count.min == 1:
            yield ArrayCase(rest=count.outside)
        elif count.min:
            yield ArrayCase(counts=(count._replace(min=0, max=count.min - 1),))
        if count.max < MAX_MINIMUM:
            yield ArrayCase(min=count.max + 1, counts=(count._replace(min=count.max + 1, max=UNBOUNDED),))


def some_item(start: int, item: Term) -> ArrayCase:
    """Arrays with an item in `item` at index `start` or later."""
    return ArrayCase(min=start + 1, counts=() if item is ANY else (Count(start, item, ANY, 1, UNBOUNDED),))


def _key_rules(source: Source, names: frozenset[str]) -> KeyRules:
    patterns: list[tuple[StringSet, Term]] = []
    if "patternProperties" in source.scope.ignored and "patternProperties" in source.raw:
        patterns.append((StringSet.ANY, ANY))  # Any key may be one that a pattern matches.
    elif "patternProperties" in source.keywords:
        for pattern, value in source.children_by_key("patternProperties").items():
            path = f"{source.path}/patternProperties/{pointer_step(pattern)}"
            patterns.append((_pattern(pattern, path, "patternProperties"), value))
    additional = source.child("additionalProperties") if "additionalProperties" in source.keywords else None
    return KeyRules(names, tuple(patterns), additional)


def required_keys(source: Source) -> tuple[str, ...]:
    return key_list(source.raw["required"], f"{source.path}/required") if "required" in source.keywords else ()


def _objects(source: Source, terms: Terms, annotate: bool) -> tuple[ObjectCase, ...]:
    keywords = source.keywords
    has_properties, has_additional = "properties" in keywords, "additionalProperties" in source.raw
    values = source.children_by_key("properties") if has_properties else {}
    declared, listed = tuple(values), required_keys(source)
    case = ObjectCase(values, frozenset(listed), declared, listed, has_properties, has_additional)
    for key in listed:
        if key not in values:
            values[key] = ANY
    if has_additional or annotate or "patternProperties" in keywords:
        rules = _key_rules(source, frozenset(declared))
        if rules.patterns or rules.additional not in (None, ANY):
            case.rules = (rules,)
            for key in values if rules.patterns else case.required - rules.names:
                values[key] = terms.all_of(values[key], *value_terms(rules, key))
        if annotate:
            case.evaluated = (rules,)
    if not keywords.isdisjoint(_RARE_OBJECT_KEYWORDS):
        case.keys, case.min_path = source.child("propertyNames"), f"{source.path}/minProperties"
        case.min, case.max = _count(source, "minProperties", 0), _count(source, "maxProperties", UNBOUNDED)
        if max(case.min, len(case.required)) > case.max:
            return ()
    return (case,)


def _violating_objects(source: Source, keywords: frozenset[str]) -> Iterator[ObjectCase]:
    properties = source.children_by_key("properties") if "properties" in keywords else {}
    required = dict.fromkeys(required_keys(source))
    for key in required:
        yield ObjectCase({key: negate(properties.get(key, ANY))})
    for key, value in properties.items():
        if value is not ANY and key not in required:
            yield ObjectCase({key: negate(value)}, frozenset({key}))
    rules = _key_rules(source, frozenset(properties))
    for keys, value in rules.patterns:
        if value is not ANY:
            yield ObjectCase(witnesses=(Witness(Term(Form(strings=(keys,))), negate(value)),))
    if rules.additional is not None and rules.additional is not ANY:
        yield some_unnamed_key(rules, negate(rules.additional))
    if "propertyNames" in keywords and source.child("propertyNames") is not ANY:
        yield ObjectCase(witnesses=(Witness(negate(source.child("propertyNames")), ANY),))
    low, high = _count(source, "minProperties", 0), _count(source, "maxProperties", UNBOUNDED)
    if low:
        yield ObjectCase(max=low - 1)
    if high < MAX_MINIMUM:
        yield ObjectCase(min=high + 1, min_path=f"{source.path}/maxProperties")


def some_unnamed_key(rules: KeyRules, value: Term) -> ObjectCase:
    """Objects with a member in `value` whose key `rules` neither name nor match."""
    return ObjectCase(witnesses=(Witness(Term(Form(strings=unnamed_keys(rules))), value),))
