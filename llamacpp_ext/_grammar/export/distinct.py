"""A `Distinct` node for a grammar that has no memory: an automaton over the subsets of its parts, or a superset."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..builder import Builder
from ..nodes import EMPTY, IMPOSSIBLE, Distinct, Node
from ..passes.elimination import END, START, Edge


def subset_edges(node: Distinct, parts: Sequence[Node], separator: Node, rest: Node) -> Iterator[Edge]:
    """A state is the parts used so far as bits, the count of elements, and whether a separator has followed them."""
    needed = sum(1 << at for at, required in enumerate(node.required) if required)
    possible = [(1 << at, part) for at, part in enumerate(parts) if part is not IMPOSSIBLE]
    high = most_elements(node, parts, rest)
    highest_count = max(node.min, 1) if high is None else high
    yield START, EMPTY, (0, 0, True)
    order, seen = [(0, 0)], set()
    for used, count in order:
        if count >= node.min and not needed & ~used:
            yield (used, count, False) if count else START, EMPTY, END
        if count == high:
            continue
        yield (used, count, False), separator, (used, count, True)
        for bit, element in possible if rest is IMPOSSIBLE else (*possible, (0, rest)):
            after = used | bit, min(count + 1, highest_count)
            if used & bit or (high is not None and after[1] + (needed & ~after[0]).bit_count() > high):
                continue
            is_last = after[1] == high
            yield (used, count, True), element, END if is_last else (*after, False)
            if not is_last and after not in seen:
                seen.add(after)
                order.append(after)


def most_elements(node: Distinct, parts: Sequence[Node], rest: Node) -> int | None:
    if rest is not IMPOSSIBLE:
        return node.max
    possible = sum(part is not IMPOSSIBLE for part in parts)
    return possible if node.max is None else min(node.max, possible)


def any_elements(builder: Builder, element: Node, separator: Node, low: int, high: int | None) -> Node:
    """From `low` to `high` of `element`, with `separator` between."""
    if high == 0:
        return IMPOSSIBLE if low else EMPTY
    others = builder.repeat(builder.sequence(separator, element), max(low - 1, 0), high and high - 1)
    return builder.repeat(builder.sequence(element, others), min(low, 1), 1)
