"""Factors repeat counts that are too large for llama.cpp into blocks, and recovers the counts on import.

llama.cpp refuses a count of 2,000 or more, or drops it in silence. With `block ::= x{1000}`, up to 4,096 of `x` are
`block{0,3} x{0,999} | block{4} x{0,96}`. Each length has one parse, so llama.cpp keeps a few stacks however long the
text is, where `(x{0,1000}){4}` would keep one for each way to split it.
"""

from __future__ import annotations

from typing import NamedTuple

from ..builder import Builder
from ..nodes import EMPTY, IMPOSSIBLE, Alternation, Node, Repeat, Rule, Sequence

LARGEST_COUNT = 1999
_BLOCK = 1000


def is_large(node: Repeat) -> bool:
    return (node.max or node.min) > LARGEST_COUNT


def factor(builder: Builder, body: Node, low: int, high: int | None) -> Node:
    """`body` from `low` to `high` times, with no count above LARGEST_COUNT."""
    # A rule keeps the builder from multiplying nested counts together.
    unit = builder.rule("", body) if type(body) is Repeat and body.min <= 1 else body
    if (high or low) <= LARGEST_COUNT or unit is EMPTY or unit is IMPOSSIBLE:
        return builder.repeat(unit, low, high)
    name = body.name if type(body) is Rule else ""
    block = builder.rule(f"{name or 'block'}-x{_BLOCK}", builder.repeat(unit, _BLOCK, _BLOCK))

    def blocks_then(fewest: int, most: int, least_rest: int, most_rest: int) -> Node:
        return builder.sequence(factor(builder, block, fewest, most), builder.repeat(unit, least_rest, most_rest))

    required = blocks_then(low // _BLOCK, low // _BLOCK, low % _BLOCK, low % _BLOCK)
    if high is None or high - low <= LARGEST_COUNT:
        return builder.sequence(required, builder.repeat(unit, 0, None if high is None else high - low))
    blocks, rest = divmod(high - low, _BLOCK)
    spare = builder.alternation(blocks_then(0, blocks - 1, 0, _BLOCK - 1), blocks_then(blocks, blocks, 0, rest))
    return builder.sequence(required, spare)


class Count(NamedTuple):
    """`unit` repeated `low`, `low + step`, and so on up to `high` times."""

    unit: Node
    low: int
    high: int | None
    step: int = 1


def count_of(node: Node, counts: list[Count]) -> Count:
    """`node` as a repeat of one unit, given `counts` for its children. Failing that, one repeat of `node` itself."""
    whole = Count(node, 1, 1)
    if not counts or any(count.unit is not counts[0].unit for count in counts):
        return whole
    total: Count | None = counts[0]
    if type(node) is Repeat:
        total = _multiply(counts[0], node.min, node.max) or Count(node.body, node.min, node.max)
    elif type(node) is Sequence:
        total = sum_of(counts)
    elif type(node) is Alternation:
        total = _union(counts)
    elif type(node) is not Rule or total == Count(counts[0].unit, 1, 1):
        total = None
    return total or whole


def _multiply(count: Count, low: int, high: int | None) -> Count | None:
    if count.low != count.high or not count.low:
        return None
    return Count(count.unit, low * count.low, high and high * count.low, 1 if low == high else count.low)


def sum_of(counts: list[Count]) -> Count | None:
    """The count of a sequence of `counts`, or None if the possible totals are not evenly spaced."""
    unit, low, high, step = Count(counts[0].unit, 0, 0)
    for count in sorted(counts, key=lambda count: count.step):
        if low == high:
            step = count.step
        elif count.low != count.high and (count.step % step or (high is not None and high - low + step < count.step)):
            return None
        low, high = low + count.low, None if high is None or count.high is None else high + count.high
    return Count(unit, low, high, step)


def _union(counts: list[Count]) -> Count | None:
    """The count of an alternation of `counts`, or None if the possible totals are not evenly spaced."""
    step = max(count.step for count in counts)
    ordered = sorted(counts, key=lambda count: count.low)
    unit, low, high, _ = ordered[0]
    for count in ordered:
        off_grid = (count.low - low) % step or (count.step != step and count.low != count.high)
        if off_grid or (high is not None and count.low > high + step):
            return None
        high = None if high is None or count.high is None else max(high, count.high)
    return Count(unit, low, high, step)
