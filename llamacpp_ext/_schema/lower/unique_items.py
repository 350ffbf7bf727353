"""Lists the values of a term, for `uniqueItems`. Values that count as equal, such as 1 and 1.0, share a key."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from decimal import Decimal
from itertools import product
from json.encoder import encode_basestring
from math import prod

from ..._grammar.nodes import IMPOSSIBLE, Distinct, Literal, Node, Sequence
from ..._regex.language import is_text
from ..forms import UNBOUNDED, ArrayCase, Form, ObjectCase, Term
from ..sets.numbers import NumberSet
from .context import Context
from .members import Openness, extra_regions, named_keys
from .syntax import CONSTANT_TEXTS

MAX_VALUES = 5000
_MAX_DEPTH = 8
_MAX_LENGTH = 100

Values = dict[Hashable, Node]


class Unlistable(Exception):
    """A term has too many values. The argument names what they are."""


def values_of(term: Term, context: Context, depth: int = 0) -> Values:
    if depth > _MAX_DEPTH:
        raise Unlistable("deeply nested values")
    values: Values = {}
    form = context.normalizer.form(term)
    for key, node in _values(form, context, depth):
        context.normalizer.effort.spend(1)
        if node is not IMPOSSIBLE:
            values.setdefault(key, node)
        if len(values) > MAX_VALUES + len(form.texts):
            raise Unlistable(f"more than {MAX_VALUES:,} possible values")
    return values


def _values(form: Form, context: Context, depth: int) -> Iterator[tuple[Hashable, Node]]:
    texts = list(form.texts)
    for strings in form.strings:
        found = strings.finite_values(MAX_VALUES)
        if found is None:
            raise Unlistable("free-form strings")
        texts += found
    for text in map(encode_basestring, filter(is_text, texts)):
        yield text, Literal(text)
    yield from ((text, Literal(text)) for constant, text in CONSTANT_TEXTS.items() if form.constants & constant)
    for numbers in form.numbers:
        listed = numbers.finite_values(MAX_VALUES)
        if listed is None:
            raise Unlistable(f"more than {MAX_VALUES:,} possible numbers")
        for number in listed:
            exactly = numbers & NumberSet.of([number])
            key = float(number) if isinstance(number, Decimal) else number
            yield key, exactly.lower(max_digits=context.syntax.max_digits)
    for array in form.arrays:
        yield from _arrays(array, context, depth + 1)
    for case in form.objects:
        yield from _objects(case, context, depth + 1)


def _arrays(case: ArrayCase, context: Context, depth: int) -> Iterator[tuple[Hashable, Node]]:
    if case.max > _MAX_LENGTH or case.counts or case.repeated:
        raise Unlistable("free-form arrays" if case.max == UNBOUNDED else "arrays of so many shapes")
    places = [values_of(case.item(index), context, depth) for index in range(case.max)]
    for length in range(case.min, case.max + 1):
        for chosen in _choices(places[:length], context):
            keys = tuple(key for key, _ in chosen)
            if not case.unique or len(set(keys)) == length:
                yield keys, context.syntax.array(_joined((context.syntax.item(node) for _, node in chosen), context))


def _objects(case: ObjectCase, context: Context, depth: int) -> Iterator[tuple[Hashable, Node]]:
    closed = case.has_properties and not (case.has_additional or context.extra_keys)
    openness = Openness.CLOSED if closed else Openness.OPEN
    if extra_regions(case, context, openness) or case.witnesses or case.clauses:
        raise Unlistable("free-form objects")
    ordered, unordered = named_keys(case, context, openness)
    names = ordered + unordered
    if not case.required.issubset(names):
        return
    places = [
        values_of(case.values[name], context, depth) | ({} if name in case.required else {None: IMPOSSIBLE})
        for name in names
    ]
    for chosen in _choices(places, context):
        present = [(name, key, node) for name, (key, node) in zip(names, chosen, strict=True) if key is not None]
        if case.min <= len(present) <= case.max:
            members = (context.syntax.member(Literal(encode_basestring(name)), node) for name, _, node in present)
            body = _in_any_order(tuple(members), context) if context.any_order else _joined(members, context)
            yield frozenset(member[:2] for member in present), context.syntax.object(body)


def _choices(places: list[Values], context: Context) -> Iterator[tuple[tuple[Hashable, Node], ...]]:
    count = prod(map(len, places))
    if count > MAX_VALUES:
        raise Unlistable(f"more than {MAX_VALUES:,} possible values")
    context.normalizer.effort.spend(count * len(places))
    return product(*(values.items() for values in places))


def _in_any_order(members: tuple[Node, ...], context: Context) -> Node:
    return Distinct(members, context.syntax.comma, required=(True,) * len(members))


def _joined(elements: Iterable[Node], context: Context) -> Node:
    return Sequence(tuple(part for element in elements for part in (context.syntax.comma, element))[1:])
