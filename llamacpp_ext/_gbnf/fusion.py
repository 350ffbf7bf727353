"""Fuses the regular parts of an imported grammar into lexemes, where that makes masks cheap.

The core precomputes which tokens fit inside a lexeme, and checks a token that spans two nodes byte by byte. So masks
are slow where many tokens span the boundary between two nodes: from `[a-z]` into `[a-z0-9]*`, from a space into a word,
or between two iterations of `([^"\\\\] | escape)*`. Such a boundary is a *seam*. The nodes on both sides
of it become one lexeme. Nothing more is fused, since small lexemes have few states and are shared between grammars.

A JSON string with a counted length becomes the lexeme that schemas use, which keeps its length in a counter.
"""

from __future__ import annotations

import json
from itertools import groupby
from typing import NamedTuple

from .._automata import MAX_STATES, accepts, determinize
from .._errors import LimitError
from .._grammar.automaton import Automaton
from .._grammar.builder import Builder, ranges_of, rewrite
from .._grammar.constructors import gather_literals
from .._grammar.json_spelling import MUST_ESCAPE, Speller
from .._grammar.nodes import (
    MAX_CODE_POINT,
    Alternation,
    CharSet,
    Dynamic,
    Graph,
    Lexeme,
    Literal,
    Node,
    Repeat,
    Sequence,
    Spelling,
    Token,
    children,
)
from .._grammar.passes.counts import Count, count_of, sum_of
from .._grammar.passes.tail_calls import tail_children
from .._grammar.ranges import Ranges, clip, text_ranges
from .._grammar.walk import components, reachable

_LETTERS, _DIGITS, _SPACE = 1, 2, 4
_BASE_STATES = 4_000
_STATES_PER_NODE = 8
_MOST_WORK = 1_000_000


class _FirstLast(NamedTuple):
    """The FIRST and LAST sets of a regular node, as bits for the classes that fill tokens: letters, digits, space."""

    first: int
    last: int
    nullable: bool


def fuse(root: Node, builder: Builder) -> Node:
    fuser = _Fuser(root, builder)
    return rewrite(root, fuser.rebuild, fuser.parts_of)


class _Fuser:
    def __init__(self, root: Node, builder: Builder) -> None:
        self.builder = builder
        self.ends: dict[Node, _FirstLast] = {}
        self.counts: dict[Node, Count] = {}
        self.lexemes: dict[Node, Lexeme | None] = {}
        self.regrouped: dict[Node, tuple[Node, ...]] = {}
        self.json_units: dict[Node, tuple[Automaton, Spelling] | None] = {}
        self.work_left = _MOST_WORK
        for members, cyclic in components((root,), children):
            if not cyclic:
                self._analyse(members[0])

    def parts_of(self, node: Node) -> tuple[Node, ...]:
        if type(node) is Sequence:
            if node not in self.regrouped:
                self.regrouped[node] = self._fuse_runs(self._fuse_json_strings(node.parts))
            return self.regrouped[node]
        if (type(node) is Graph or type(node) is Repeat) and self._loops_over_seam(node) and self._lexeme(node):
            return ()
        return children(node)

    def rebuild(self, node: Node, parts: list[Node]) -> Node:
        if not parts:
            return self.lexemes.get(node) or node
        return self.builder.rebuild(node, gather_literals(parts) if type(node) is Alternation else parts)

    def _analyse(self, node: Node) -> None:
        parts = children(node)
        if not isinstance(node, Token | Dynamic) and all(part in self.ends for part in parts):
            self.ends[node] = _first_last(node, [self.ends[part] for part in parts])
            self.counts[node] = count_of(node, [self.counts[part] for part in parts])

    def _loops_over_seam(self, node: Repeat | Graph) -> bool:
        if node not in self.ends or (type(node) is Repeat and (node.max == 1 or type(node.body) is CharSet)):
            return False
        return _is_seam(self.ends[node].last, self.ends[node].first)

    def _fuse_runs(self, parts: list[Node]) -> tuple[Node, ...]:
        """`parts`, with one lexeme in place of each run of them that is joined by seams."""
        runs: list[list[int]] = []
        open_ends: dict[int, int] = {}  # For each class, the earliest part that may have read the last character.
        for at, part in enumerate(parts):
            first, last, nullable = self.ends.get(part, _FirstLast(0, 0, False))
            start = min((since for kind, since in open_ends.items() if _is_seam(kind, first)), default=at)
            while start < at and runs and runs[-1][1] > start:
                start = min(start, runs.pop()[0])
            if start < at:
                runs.append([start, at + 1])
            ending = {kind: at for kind in (_LETTERS, _DIGITS, _SPACE) if last & kind}
            open_ends = ending | open_ends if nullable else ending
        fused: list[Node] = []
        done = 0
        for start, stop in runs:
            head, before = parts[start], self.builder.sequence()
            if type(head) is Literal:  # Only its final space is fused, so that all keywords share one lexeme.
                before, head = self.builder.literal(head.text[:-1]), self.builder.literal(" ")
            if lexeme := self._lexeme(self.builder.sequence(head, *parts[start + 1 : stop])):
                fused += (*parts[done:start], before, lexeme)
                done = stop
        return (*fused, *parts[done:])

    def _lexeme(self, node: Node) -> Lexeme | None:
        if node not in self.lexemes:
            self.lexemes[node] = self._counted_lexeme(node) or self._unrolled_lexeme(node)
        return self.lexemes[node]

    def _counted_lexeme(self, node: Node) -> Lexeme | None:
        """A lexeme for a node like `[a-z] [a-z0-9]{0,30}`, whose one count can be kept as a bound on the length."""
        *singles, run = node.parts if type(node) is Sequence else (node,)
        unit, low, high, step = self.counts.get(run) or Count(run, 1, 1)
        if high is None or high == 1 or step > 1 or not all(map(self._single_characters, (unit, *singles))):
            return None
        automaton = self._determinize(Sequence((*singles, Repeat(unit, low if singles else 0, None))))
        if automaton is None:
            return None
        return Lexeme(automaton, min_length=0 if singles else low, max_length=high + len(singles), source=node)

    def _unrolled_lexeme(self, node: Node) -> Lexeme | None:
        automaton = self._determinize(node)
        if automaton is None:
            # Its tails are nearly as large, so they are left unfused: trying each would take quadratic time.
            for tail in reachable((node,), lambda at: tail_children(at) if at in self.ends or at is node else ()):
                if type(tail) is Sequence:
                    self.regrouped.setdefault(tail, tail.parts)
        return None if automaton is None else Lexeme(automaton, source=node)

    def _single_characters(self, node: Node) -> bool:
        automaton = None if ranges_of(node) else self._determinize(node)
        if automaton is None:
            return bool(ranges_of(node))
        return automaton.state_count == 2 and not automaton.states[0].accepting and not automaton.states[1].edges

    def _fuse_json_strings(self, parts: tuple[Node, ...]) -> list[Node]:
        groups = [list(group) for _, group in groupby(parts, self._unit_of)]
        for at in range(1, len(groups) - 1):
            before, after = groups[at - 1][-1], groups[at + 1][0]
            if type(before) is Literal and type(after) is Literal and before.text[-1] == after.text[0] == '"':
                count = sum_of([self.counts[part] for part in groups[at]]) if groups[at][0] in self.counts else None
                if count and count.high != 1 and count.step == 1 and (found := self._json_unit(count.unit)):
                    groups[at - 1][-1] = self.builder.literal(before.text[:-1])
                    groups[at] = [Lexeme(*found, count.low, count.high, name="string")]
                    groups[at + 1][0] = self.builder.literal(after.text[1:])
        return [part for group in groups for part in group]

    def _unit_of(self, node: Node) -> Node:
        return self.counts[node].unit if node in self.counts else node

    def _json_unit(self, unit: Node) -> tuple[Automaton, Spelling] | None:
        """If `unit` is one character of a JSON string, the automaton for any number of them, and how it is escaped."""
        if unit not in self.json_units:
            self.json_units[unit] = None
            automaton = self._determinize(unit)
            characters = _characters_spelled_by(automaton) if automaton else ()
            for spelling in (Spelling.JSON_ANY, Spelling.JSON_PLAIN, Spelling.JSON_CANONICAL) if characters else ():
                if self._determinize(Speller(self.builder, spelling).characters(characters)) == automaton:
                    self.json_units[unit] = determinize(Repeat(CharSet(characters), 0, None)), spelling
                    break
        return self.json_units[unit]

    def _determinize(self, node: Node) -> Automaton | None:
        """None if the automaton would be much larger than the expression, or the limit on all work is spent."""
        if self.work_left < 0:
            return None
        size = sum(1 for _ in reachable((node,), children))
        most_states = min(_BASE_STATES + _STATES_PER_NODE * size, MAX_STATES)
        try:
            automaton = determinize(node, max_states=most_states)
        except LimitError:
            self.work_left -= size + 4 * most_states
            return None
        self.work_left -= size + automaton.state_count
        return automaton


def _is_seam(last: int, first: int) -> bool:
    return bool(last & first or (last & _SPACE and first & _LETTERS))


def _first_last(node: Node, parts: list[_FirstLast]) -> _FirstLast:
    if type(node) is Literal:
        return _FirstLast(0, _SPACE * node.text.endswith(" "), False)
    if type(node) is CharSet:
        return _FirstLast(_classes(node.ranges), _classes(node.ranges), False)
    is_sequence = type(node) is Sequence
    first = last = 0
    for part in parts:
        first |= part.first
        if is_sequence and not part.nullable:
            break
    for part in parts:
        last = part.last if is_sequence and not part.nullable else last | part.last
    nullable = (all if is_sequence else any)(part.nullable for part in parts)
    return _FirstLast(first, last, nullable or (type(node) is Repeat and node.min == 0))


def _classes(ranges: Ranges) -> int:
    def size(*windows: tuple[int, int]) -> int:
        return sum(high - low + 1 for low, high in clip(ranges, windows))

    has_letters = size((0x41, 0x5A), (0x61, 0x7A)) >= 6 or size((0x80, MAX_CODE_POINT)) >= 20
    return _LETTERS * has_letters | _DIGITS * (size((0x30, 0x39)) >= 5) | _SPACE * size((0x20, 0x20))


def _characters_spelled_by(automaton: Automaton) -> Ranges:
    """The characters whose canonical JSON spelling is a text of `automaton`; none if it leaves a control unescaped."""
    raw = [(low, high) for low, high, target in automaton.states[0].edges if automaton.states[target].accepting]
    if clip(raw, MUST_ESCAPE):
        return ()
    codes = (code for low, high in MUST_ESCAPE for code in range(low, high + 1))
    return text_ranges(raw + [(code, code) for code in codes if accepts(automaton, json.dumps(chr(code))[1:-1])])
