"""Writes a lexeme's automaton as a plain grammar, together with its maximum length and its excluded values.

GBNF has no intersection, so the automaton is multiplied by a counter: "state 3, with 17 characters left". A state whose
longest completion fits needs no counter, and a final self-loop becomes a counted repeat if it is entered with only a
few different counts. Values are excluded by the product of the automaton and their trie.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from ..automaton import Automaton
from ..json_spelling import Speller
from ..nodes import EMPTY, Node
from ..passes.elimination import END, START, Edge
from ..ranges import Ranges, contains, merged, without
from ..walk import components, reachable

_MOST_COUNTED_ENTRIES = 4


class AutomatonWriter:
    """Lists an automaton's edges for `elimination`, each labelled with the spellings of its characters."""

    def __init__(self, automaton: Automaton, speller: Speller) -> None:
        self.speller = speller
        self.accepting = [state.accepting for state in automaton.states]
        self.rows: list[dict[int, Ranges]] = []
        for state in automaton.states:
            row: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
            for low, high, target in state.edges:
                row[target].append((low, high))
            self.rows.append({target: tuple(ranges) for target, ranges in row.items()})
        self.size = sum(map(len, self.rows))

    def any_character(self) -> Node:
        return self.speller.characters(
            merged({span for row in self.rows for ranges in row.values() for span in ranges})
        )

    def whole(self) -> Iterator[Edge]:
        yield START, EMPTY, 0
        yield from self._states()

    def counted(self, low: int, high: int | None) -> Iterator[Edge]:
        """The texts of `low` to `high` characters, for an automaton of one state."""
        if self.accepting[0]:
            yield START, self._run(0, low, high), END

    def without(self, values: tuple[str, ...]) -> Iterator[Edge]:
        """All texts but `values`. While a text is a prefix of one, its state is (automaton state, trie node)."""
        branches: list[dict[int, int]] = [{}]
        ends = set()
        for value in sorted(values):
            at = 0
            for code in map(ord, value):
                at = branches[at].setdefault(code, len(branches))
                if at == len(branches):
                    branches.append({})
            ends.add(at)
        yield from self._states()
        yield START, EMPTY, (0, 0)
        places = [(0, 0)]
        for place in places:
            state, at = place
            taken = merged((code, code) for code in branches[at])
            for target, ranges in self.rows[state].items():
                for code, onward in branches[at].items():
                    if contains(ranges, code):
                        places.append((target, onward))
                        yield place, self.speller.text(chr(code)), places[-1]
                yield place, self.speller.characters(without(ranges, taken)), target
            if self.accepting[state] and at not in ends:
                yield place, EMPTY, END

    def within(self, limit: int) -> Iterator[Edge]:
        """The texts of at most `limit` characters. It is lazy, as there may be `limit` copies of each edge."""
        yield from self._states()
        yield START, EMPTY, 0 if self._longest[0] <= limit else (0, limit)
        labels = [[(to, self.speller.characters(ranges)) for to, ranges in row.items()] for row in self.rows]
        entries: Counter[int] = Counter()
        layer, left = [0] if self._longest[0] > limit else [], limit
        while layer:
            following: dict[int, None] = {}
            for state in layer:
                if self._is_final_loop(state):
                    entries[state] += 1
                    if entries[state] <= _MOST_COUNTED_ENTRIES:
                        yield (state, left), self._run(state, 0, left), END
                        continue
                if self.accepting[state]:
                    yield (state, left), EMPTY, END
                for target, label in labels[state]:
                    if self._longest[target] < left:
                        yield (state, left), label, target
                    elif self._shortest[target] < left:
                        following[target] = None
                        yield (state, left), label, (target, left - 1)
            layer, left = list(following), left - 1

    def _states(self) -> Iterator[Edge]:
        for state, row in enumerate(self.rows):
            yield from ((state, self.speller.characters(ranges), target) for target, ranges in row.items())
            if self.accepting[state]:
                yield state, EMPTY, END

    def _is_final_loop(self, state: int) -> bool:
        return self.accepting[state] and self.rows[state].keys() == {state}

    def _run(self, state: int, low: int, high: int | None) -> Node:
        return self.speller.builder.repeat(self.speller.characters(self.rows[state].get(state, ())), low, high)

    @cached_property
    def _longest(self) -> list[float]:
        """For each state, the most characters that can follow."""
        longest = [math.inf] * len(self.rows)
        for members, cyclic in components((0,), lambda state: list(self.rows[state])):
            if not cyclic:
                longest[members[0]] = max((1 + longest[target] for target in self.rows[members[0]]), default=0)
        return longest

    @cached_property
    def _shortest(self) -> list[float]:
        """For each state, the fewest characters that must follow."""
        sources: list[list[int]] = [[] for _ in self.rows]
        for state, row in enumerate(self.rows):
            for target in row:
                sources[target].append(state)
        shortest = [0 if accepting else math.inf for accepting in self.accepting]
        for state in reachable((state for state, steps in enumerate(shortest) if not steps), sources.__getitem__):
            for source in sources[state]:
                shortest[source] = min(shortest[source], shortest[state] + 1)
        return shortest
