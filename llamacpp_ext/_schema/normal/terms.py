"""Interns conjunctions and disjunctions of terms, so that normalising a recursive schema reaches a fixed point."""

from __future__ import annotations

from ..._files import is_same_json
from ..forms import ANY, NOTHING, Conjunction, Disjunction, Term
from ..read.subschemas import Negation, Subschema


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
            contradicts = any(_contradicts(one, other) or _contradicts(other, one) for one in old for other in new)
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


def _contradicts(negation: Term, term: Term) -> bool:
    """Whether `negation` negates a copy of `term`. Branches of a `oneOf` often repeat a subschema word for word."""
    if not (isinstance(negation, Negation) and isinstance(term, Subschema)):
        return False
    schema = negation.schema
    if schema.scope is not term.scope or term.scope.ignored:
        return False
    return is_same_json(schema.raw, term.raw)
