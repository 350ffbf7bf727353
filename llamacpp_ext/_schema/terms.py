"""Builds conjunctions of terms, each once, so that a recursive schema comes back to a term it has met."""

from __future__ import annotations

from .forms import ANY, NOTHING, Conjunction, Disjunction, Term
from .sources import Negation


class Terms:
    def __init__(self) -> None:
        self._conjunctions: dict[tuple[Term, ...], Conjunction] = {}
        self._disjunctions: dict[tuple[Term, ...], Disjunction] = {}

    def both(self, left: Term, right: Term) -> Term:
        if right is ANY or left is right or left is NOTHING:
            return left
        if left is ANY or right is NOTHING:
            return right
        old = parts_of(left)
        parts = (*old, *(part for part in parts_of(right) if part not in old))
        if len(parts) == len(old):
            return left
        if parts not in self._conjunctions:
            if any(isinstance(part, Negation) and part.source in parts for part in parts):
                return NOTHING
            self._conjunctions[parts] = Conjunction(parts, left)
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
