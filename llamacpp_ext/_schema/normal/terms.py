"""Builds conjunctions of terms, each once, so that a recursive schema comes back to a term it has met."""

from __future__ import annotations

from typing import Any

from ..forms import ANY, NOTHING, Conjunction, Disjunction, Term
from ..read.subschemas import Negation, Source


class Terms:
    def __init__(self) -> None:
        self._conjunctions: dict[tuple[Term, ...], Term] = {}
        self._disjunctions: dict[tuple[Term, ...], Disjunction] = {}

    def both(self, left: Term, right: Term) -> Term:
        if right is ANY or left is right or left is NOTHING:
            return left
        if left is ANY or right is NOTHING:
            return right
        old = parts_of(left)
        new = tuple(part for part in parts_of(right) if part not in old)
        if not new:
            return left
        parts = old + new
        if parts not in self._conjunctions:
            contradicts = any(_denies(one, other) or _denies(other, one) for one in old for other in new)
            self._conjunctions[parts] = NOTHING if contradicts else Conjunction(parts, left)
        return self._conjunctions[parts]

    def all_of(self, first: Term, *others: Term) -> Term:
        for other in others:
            first = self.both(first, other)
        return first

    def any_of(self, *options: Term) -> Term:
        parts = tuple(dict.fromkeys(option for option in options if option is not NOTHING))
        if ANY in parts:
            return ANY
        if len(parts) < 2:
            return parts[0] if parts else NOTHING
        return self._disjunctions.setdefault(parts, Disjunction(parts))


def parts_of(term: Term) -> tuple[Term, ...]:
    return term.parts if isinstance(term, Conjunction) else (term,)


def _denies(negation: Term, term: Term) -> bool:
    """Branches of a `oneOf` often repeat a subschema word for word, and working out that it excludes itself is slow."""
    if not (isinstance(negation, Negation) and isinstance(term, Source)):
        return False
    source = negation.source
    if source.scope is not term.scope or term.scope.ignored:
        return False
    return _are_same(source.raw, term.raw)


def _are_same(left: Any, right: Any) -> bool:
    """Unlike `==`, this tells true from 1, and compares parts that are shared in memory only once."""
    pending, seen = [(left, right)], set()
    while pending:
        left, right = pending.pop()
        if left is right or (id(left), id(right)) in seen:
            continue
        seen.add((id(left), id(right)))
        if type(left) is not type(right):
            return False
        if isinstance(left, dict):
            if left.keys() != right.keys():
                return False
            pending += [(value, right[key]) for key, value in left.items()]
        elif isinstance(left, list | tuple):
            if len(left) != len(right):
                return False
            pending += zip(left, right, strict=True)
        elif left != right:
            return False
    return True
