"""A deterministic automaton over code points, stored as the flat words that C reads."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

Edge = tuple[int, int, int]
"""First code point, last code point, target state."""


class State(NamedTuple):
    accepting: bool
    edges: Sequence[Edge]


@dataclass(frozen=True)
class Automaton:
    """State 0 is the start. Edges are sorted and disjoint, and surrogates in them never match.

    `data` holds native 32-bit words: the number of states, then for each state whether it accepts, its number of
    edges, and three words an edge. The core caches token tables under these bytes, so an automaton should be
    canonical: minimal, with states numbered breadth first. Then equal languages have equal bytes.
    """

    data: bytes

    @classmethod
    def from_states(cls, states: Iterable[tuple[bool, Sequence[Edge]]]) -> Automaton:
        words = array("I", [0])
        for accepting, edges in states:
            words[0] += 1
            words.extend((accepting, len(edges)))
            for edge in edges:
                words.extend(edge)
        return cls(words.tobytes())

    @property
    def state_count(self) -> int:
        return memoryview(self.data).cast("I")[0]

    @cached_property
    def states(self) -> tuple[State, ...]:
        words = memoryview(self.data).cast("I").tolist()
        states = []
        at = 1
        for _ in range(words[0]):
            end = at + 2 + 3 * words[at + 1]
            fields = iter(words[at + 2 : end])
            states.append(State(bool(words[at]), tuple(zip(fields, fields, fields, strict=True))))
            at = end
        return tuple(states)
