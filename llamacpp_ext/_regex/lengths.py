"""Determinises a pattern, keeping out of the automaton any repeat count that only bounds the total length.

That is the count of a repeat when every other part has a fixed width, as in `[a-z][a-z0-9]{0,254}`, and the count in a
leading lookahead to the end, as in `(?=.{1,253}$)`. Such a count goes to the lexeme's length counter. Unrolled, it
would multiply the number of states.
"""

from __future__ import annotations

from typing import NamedTuple

from .._automata import NO_TEXT, determinize, intersect
from .._automata.counted import Counted, least
from .._automata.expression import ANY_CHARACTERS, Assertion
from .._grammar.nodes import Alternation, CharSet, Literal, Literals, Node, Repeat, Sequence, children
from .assertions import END, END_OF_LAST_LINE, START, WordBoundary, lookaround, looked_ahead

_MAX_ANALYSED_DEPTH = 12
_MOST_UNROLLED_CHARACTERS = 4
_ENDS_IN_NEWLINE = Sequence((ANY_CHARACTERS, Literal("\n")))


class Unrolled(NamedTuple):
    """Of the part that is repeated most: how often, and the edges of all its copies."""

    copies: int
    edges: int


def counted_language(tree: Node, max_states: int) -> Counted:
    tree, low, high = _without_count(tree)
    if found := _without_length_lookahead(tree):
        loosened, limit, end = found
        automaton = determinize(loosened, max_states=max_states)
        # Python's $ would let a final newline go beyond the limit.
        if end is END or intersect(automaton, determinize(_ENDS_IN_NEWLINE)) == NO_TEXT:
            return Counted(automaton, low, least(high, limit))
    return Counted(determinize(tree, max_states=max_states), low, high)


def _without_length_lookahead(tree: Node) -> tuple[Node, int, Node] | None:
    """The tree without the maximum count in its lookahead, that maximum, and the anchor that ends the lookahead."""
    parts = tree.parts if type(tree) is Sequence else ()
    for index, part in enumerate(parts):
        if type(part) is not Assertion:
            break
        inside = looked_ahead(part)
        match inside[1:] if inside[:1] == (START,) else inside:
            case (Repeat(CharSet() as characters, low, int(high)), end) if end in (END, END_OF_LAST_LINE):
                unlimited = lookaround(Sequence((Repeat(characters, low, None), end)))
                return Sequence((*parts[:index], unlimited, *parts[index + 1 :])), high, end
    return None


def _without_count(tree: Node) -> tuple[Node, int, int | None]:
    """The tree without its count, and the bounds on length that have the same effect."""
    if type(tree) is Repeat and type(tree.body) is CharSet:
        return Repeat(tree.body, 0, None), tree.min, tree.max
    parts = tree.parts if type(tree) is Sequence else (tree,)
    fixed, varying = 0, None
    for index, part in enumerate(parts):
        if (width := _fixed_width(part)) is not None:
            fixed += width
        elif varying is None:
            varying = index
        else:
            return tree, 0, None
    if varying is None or type(repeat := parts[varying]) is not Repeat or repeat.max is None:
        return tree, 0, None
    width = _fixed_width(repeat.body)
    if width is None or width * (repeat.max - repeat.min) <= _MOST_UNROLLED_CHARACTERS:
        return tree, 0, None
    loosened = (*parts[:varying], Repeat(repeat.body, repeat.min, None), *parts[varying + 1 :])
    return Sequence(loosened), 0, fixed + width * repeat.max


def _fixed_width(node: Node, depth: int = 0) -> int | None:
    """The length of all of a node's texts. None if they differ, or if finding out is not worth it."""
    if type(node) is CharSet:
        return 1
    if type(node) is Literal:
        return len(node.text)
    if depth == _MAX_ANALYSED_DEPTH:
        return None
    if type(node) is Repeat:
        width = _fixed_width(node.body, depth + 1) if node.min == node.max else None
        return None if width is None else width * node.min
    if type(node) is Sequence:
        widths = [_fixed_width(part, depth + 1) for part in node.parts]
        return None if None in widths else sum(filter(None, widths))
    if type(node) is Alternation:
        choices = {_fixed_width(option, depth + 1) for option in node.options}
    elif type(node) is Literals:
        choices = set(map(len, node.options))
    else:
        return 0 if isinstance(node, Assertion | WordBoundary) else None
    return choices.pop() if len(choices) == 1 else None


def unrolled_size(tree: Node) -> Unrolled:
    """What the counts that `counted_language` leaves in a plain tree would make of its automaton."""
    return _unrolled(_without_count(tree)[0], 0)


def _unrolled(node: Node, depth: int) -> Unrolled:
    if type(node) is CharSet:
        return Unrolled(1, len(node.ranges))
    if depth == _MAX_ANALYSED_DEPTH or not (parts := [_unrolled(part, depth + 1) for part in children(node)]):
        return Unrolled(1, 1)
    rounds = max(node.min, node.max or 1) if type(node) is Repeat else 1
    return Unrolled(rounds * max(part.copies for part in parts), rounds * max(part.edges for part in parts))
