"""Builds the small state machines that count members and items."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from ..._grammar.nodes import IMPOSSIBLE, Graph, Node
from ..._grammar.walk import reachable
from ..faults import Effort

State = TypeVar("State", bound=Hashable)
_STEPS_PER_EDGE = 3


def explore(start: State, moves: Callable[[State], Iterable[tuple[Node, State | None]]], effort: Effort) -> Node:
    """The graph of all that `moves` reaches from `start`, without dead ends. A move to None ends the text."""
    numbers: dict[State | None, int] = {start: 0, None: 1}
    states = [start]
    edges = []
    sources: dict[int, list[int]] = {}
    for state in states:
        source = numbers[state]
        for label, target in moves(state):
            effort.spend(_STEPS_PER_EDGE)
            if label is IMPOSSIBLE:
                continue
            if target is not None and target not in numbers:
                numbers[target] = len(numbers)
                states.append(target)
            edges.append((source, label, numbers[target]))
            sources.setdefault(numbers[target], []).append(source)
    live = set(reachable([1], lambda target: sources.get(target, ())))
    return Graph(tuple(edge for edge in edges if edge[2] in live), (1,)) if 0 in live else IMPOSSIBLE
