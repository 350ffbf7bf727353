"""The predicates of `annotated_types` that are regular: the methods of `str` that test its characters."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from annotated_types import Not, Predicate

from .._grammar.nodes import MAX_CODE_POINT, CharSet, Node
from .._grammar.ranges import text_ranges
from .._schema.sets.strings import StringSet
from .expressions import repeat, sequence

Test = Callable[[str], bool]


def predicate_of(function: Any) -> Callable[[Any], bool] | None:
    """The predicate that one of Pydantic's own validators checks, if it is regular. Only its closure tells."""
    if getattr(function, "__name__", "") != "val_func":
        return None
    annotation = inspect.getclosurevars(function).nonlocals.get("annotation")
    predicate = annotation.func if isinstance(annotation, Predicate) else annotation
    return predicate if strings_passing(predicate) is not None else None


def strings_passing(predicate: Any) -> StringSet | None:
    if isinstance(predicate, Not):
        inner = strings_passing(predicate.func)
        return None if inner is None else inner.complement()[0]
    if getattr(predicate, "__objclass__", None) is str and predicate.__name__.startswith("is"):
        return StringSet.matching(_language(predicate))
    return None


@cache
def _language(method: Test) -> Node:
    alone = _characters(method)
    if method in (str.islower, str.isupper):
        cased = "a" if method is str.islower else "A"
        others = _any_number(_characters(lambda character: method(cased + character)))
        return sequence(others, alone, others)
    if method is str.isidentifier:
        return sequence(alone, _any_number(_characters(lambda character: method("a" + character))))
    if method is str.istitle:
        word = sequence(alone, _any_number(_characters(str.islower)))
        uncased = _characters(lambda character: not (character.istitle() or character.islower()))
        more = _any_number(sequence(repeat(uncased, 1, None), word))
        return sequence(_any_number(uncased), word, more, _any_number(uncased))
    return repeat(alone, int(not method("")), None)


def _any_number(node: Node) -> Node:
    return repeat(node, 0, None)


def _characters(test: Test) -> CharSet:
    """Asks Python itself about each code point, since it is what Pydantic asks."""
    answers = bytes(map(test, map(chr, range(MAX_CODE_POINT + 1))))
    return CharSet(text_ranges((run.start(), run.end() - 1) for run in re.finditer(b"\1+", answers)))
