"""Writes grammar nodes as the expression that `native/automata/automata.h` describes.

Nodes are numbered in the order they are met, so one loop does the work and no depth of nesting matters. The C code has
few kinds of node, and the others are rewritten to those: a graph, for one, is a rule for each state.
"""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

from .._grammar.automaton import Automaton
from .._grammar.nodes import (
    EMPTY,
    IMPOSSIBLE,
    MAX_CODE_POINT,
    MAX_COUNT,
    Alternation,
    CharSet,
    Graph,
    Lexeme,
    Literal,
    Literals,
    Node,
    Repeat,
    Rule,
    Sequence,
    Spelling,
    children,
)
from .._grammar.walk import reachable
from .._work import spend

_TEXT, _SET, _SEQUENCE, _ALTERNATION, _REPEAT, _AHEAD, _BEHIND = range(7)
_UNBOUNDED = 0xFFFFFFFF

ANY_CHARACTER = CharSet(((0, MAX_CODE_POINT),))
ANY_CHARACTERS = Repeat(ANY_CHARACTER, 0, None)


@dataclass(eq=False, slots=True)
class Assertion(Rule):
    """Reads nothing, and holds where `body` matches the whole rest of the text, or with `behind` all the text so far.

    Only `determinize` understands it, so it never stands in a finished grammar.
    """

    behind: bool = False
    negated: bool = False


def has_assertions(root: Node) -> bool:
    return any(type(node) is Assertion for node in reachable([root], children))


def write_expression(root: Node, unroll: Callable[[Automaton, int, int | None], Automaton]) -> bytes:
    """`unroll(automaton, low, high)` gives the automaton of a lexeme together with its bounds on length."""
    words: list[int] = []
    order = [root]
    numbers = {root: 0}

    def number(node: Node) -> int:
        found = numbers.get(node)
        if found is None:
            found = numbers[node] = len(order)
            order.append(node)
        return found

    for node in order:
        if type(node) is Sequence:
            words += (_SEQUENCE, len(node.parts), *map(number, node.parts))
        elif type(node) is Alternation:
            words += (_ALTERNATION, len(node.options), *map(number, node.options))
        elif type(node) is Repeat:
            high = _UNBOUNDED if node.max is None else node.max if node.max < MAX_COUNT else MAX_COUNT
            words += (_REPEAT, 3, number(node.body), node.min if node.min < MAX_COUNT else MAX_COUNT, high)
        elif type(node) is Literal:
            words += (_TEXT, len(node.text), *map(ord, node.text))
        elif type(node) is CharSet:
            words += (_SET, 2 * len(node.ranges), *chain.from_iterable(node.ranges))
        elif type(node) is Assertion:
            words += (_BEHIND if node.behind else _AHEAD, 2, number(node.body), node.negated)
        elif type(node) is Lexeme and node.spelling is Spelling.TEXT:
            words += (_SEQUENCE, 1, number(_graph_of(unroll(node.automaton, node.min_length, node.max_length))))
        else:
            words += (_SEQUENCE, 1, number(_rewritten(node)))
    spend(len(numbers) // 4 + len(words) // 32)
    return array("I", words).tobytes()


def _rewritten(node: Node) -> Node:
    match node:
        case Rule():
            return node.body
        case Literals():
            return Alternation(tuple(map(Literal, node.options)))
        case Graph():
            return _rules_of(node)
    raise TypeError(f"A {type(node).__name__} is not plain text, so it has no automaton.")


def _graph_of(automaton: Automaton) -> Graph:
    labels: dict[tuple[tuple[int, int], ...], CharSet] = {}
    edges: list[tuple[int, Node, int]] = []
    for source, state in enumerate(automaton.states):
        by_target = defaultdict(list)
        for low, high, target in state.edges:
            by_target[target].append((low, high))
        for target, ranges in by_target.items():
            label = CharSet(tuple(ranges))
            edges.append((source, labels.setdefault(label.ranges, label), target))
    return Graph(tuple(edges), tuple(number for number, state in enumerate(automaton.states) if state.accepting))


def _rules_of(graph: Graph) -> Node:
    rules: dict[int, Rule] = defaultdict(lambda: Rule("", IMPOSSIBLE))
    options: dict[int, list[Node]] = defaultdict(list, {state: [EMPTY] for state in graph.accepting})
    for source, label, target in graph.edges:
        options[source].append(Sequence((label, rules[target])))
    for state, outgoing in options.items():
        rules[state].body = Alternation(tuple(outgoing))
    return rules[0]
