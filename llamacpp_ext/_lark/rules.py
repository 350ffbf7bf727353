"""Each rule as a minimal automaton over symbols, and the terminals that can come next in each of its states.

lark writes every choice of optional parts as a production of its own. The automaton shares their beginnings and ends
again, so the parser follows one item where it would follow hundreds.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable

from .._automata import determinize
from .._grammar.nodes import Literals
from .._grammar.walk import components, reachable
from .limits import Work
from .loading import Grammar

END_OF_TEXT = "$END"
_FIRST_CODE = 0x10000  # Symbols are numbered as code points, above the surrogates.

Place = tuple[str, int]
"""A rule, and a state of its automaton."""


class Rules:
    def __init__(self, grammar: Grammar, work: Work) -> None:
        self.start = grammar.start
        self.edges: dict[Place, list[tuple[str, Place]]] = {}
        self.finals: set[Place] = set()
        codes: dict[str, str] = defaultdict(lambda: chr(_FIRST_CODE + len(codes)))
        texts: dict[str, list[str]] = defaultdict(list)
        for production in grammar.productions:
            texts[str(production.origin.name)].append("".join(codes[str(part.name)] for part in production.expansion))
        self.names = set(texts)
        symbols = list(codes)
        for name, options in texts.items():
            for number, state in enumerate(determinize(Literals(tuple(options))).states):
                self.edges[name, number] = [
                    (symbols[code - _FIRST_CODE], (name, target))
                    for low, high, target in state.edges
                    for code in range(low, high + 1)
                ]
                if state.accepting:
                    self.finals.add((name, number))
        self.nullable = self._nullable_places(work)
        self.next_terminals = self._next_terminals(work)
        """By place, and by symbol for what follows it."""

    def recursive_ending_in(self, terminals: Iterable[str]) -> set[str]:
        """The rules that reach a recursion, are never empty, and can end with one of `terminals`."""
        used: defaultdict[str, list[str]] = defaultdict(list)
        ended_by: defaultdict[str, list[str]] = defaultdict(list)
        for (name, _), edges in self.edges.items():
            for symbol, target in edges:
                used[name].append(symbol)
                if target in self.nullable:
                    ended_by[symbol].append(name)
        recursive: set[str] = set()
        for members, cyclic in components(list(used), used.__getitem__):
            if cyclic or not recursive.isdisjoint(used[members[0]]):
                recursive.update(members)
        ending = recursive.intersection(reachable(terminals, ended_by.__getitem__))
        return {name for name in ending if (name, 0) not in self.nullable}

    def _next_terminals(self, work: Work) -> dict[Hashable, frozenset[str]]:
        """The FIRST and FOLLOW sets, as the terminals that each vertex of one graph reaches."""
        nullable = self.nullable
        includes: defaultdict[Hashable, list[Hashable]] = defaultdict(list, {self.start: [("is", END_OF_TEXT)]})
        for place, edges in self.edges.items():
            first = "first", place
            includes[place] += [first, place[0]] if place in nullable else [first]
            for symbol, target in edges:
                includes[symbol].append(target)
                includes[first].append(("first", (symbol, 0)) if symbol in self.names else ("is", symbol))
                if (symbol, 0) in nullable:
                    includes[first].append(("first", target))
        found: dict[Hashable, frozenset[str]] = {}
        for members, _ in components(list(includes), includes.__getitem__):
            match members[0]:
                case ("is", str(terminal)):
                    terminals = frozenset((terminal,))
                case _:
                    parts = {found[part] for member in members for part in includes[member] if part in found}
                    terminals = parts.pop() if len(parts) == 1 else frozenset().union(*parts)
                    work.spend(sum(map(len, parts)) // 50)
            found.update(dict.fromkeys(members, terminals))
        return found

    def _nullable_places(self, work: Work) -> set[Place]:
        """Those from which the rule can end with no more text."""
        nullable = set(self.finals)
        calls = [(place, *edge) for place, edges in self.edges.items() for edge in edges if edge[0] in self.names]
        while more := {place for place, name, to in calls if (name, 0) in nullable and to in nullable} - nullable:
            nullable |= more
            work.spend(len(calls) // 10)
        return nullable
