"""Lowers an array case.

Lengths are counters in the core. `contains` needs a state machine that counts the items that match. `uniqueItems` is
one `Distinct` node where all items come from one list, and otherwise that machine also remembers the items so far.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cache
from itertools import combinations
from typing import NamedTuple

from ..._grammar.nodes import EMPTY, IMPOSSIBLE, Distinct, Node, Repeat, Separated, Sequence
from ..faults import unenforceable
from ..forms import ANY_ARRAY, NOTHING, UNBOUNDED, ArrayCase, Term
from .context import Context
from .state_machine import explore
from .unique_items import Unlistable, Values, values_of

_MAX_SPARE_ITEMS = 1000
"""With `maxItems`, how many items beyond the required ones the state machine counts. Each adds a layer of states."""


def lower_array(case: ArrayCase, context: Context, path: str) -> Node:
    if case is ANY_ARRAY:
        return context.syntax.any_array
    if case.unique and case.repeated:
        return IMPOSSIBLE
    compares = bool(case.unique or case.repeated)
    if compares and _items_always_differ(case, context):
        if case.repeated:
            return IMPOSSIBLE
        compares = False
    try:
        if compares and case.unique and not (case.prefix or case.counts):
            items = _distinct(case, context)
        elif compares or case.counts:
            items = _ArrayMachine(case, context, compares, path).build()
        else:
            items = _items_from(0, case, context)
    except Unlistable as values:
        raise unenforceable(case.unique or case.repeated or "", f"on {values}", "Give the items an enum") from None
    return context.syntax.array(items)


def _items_always_differ(case: ArrayCase, context: Context) -> bool:
    if case.max > len(case.prefix) + 1:
        return context.node(case.rest) is IMPOSSIBLE and len(case.prefix) < 2
    context.normalizer.effort.spend(case.max**2)
    return all(context.common(*pair) is NOTHING for pair in combinations(map(case.item, range(case.max)), 2))


def _distinct(case: ArrayCase, context: Context) -> Node:
    parts = tuple(map(context.syntax.item, values_of(case.rest, context).values()))
    if len(parts) < case.min:
        return IMPOSSIBLE
    return Distinct(parts, context.syntax.comma, case.min, min(case.max, len(parts))) if parts else EMPTY


def _items_from(start: int, case: ArrayCase, context: Context) -> Node:
    """The items from index `start` on, without regard to `contains` and `uniqueItems`."""
    syntax = context.syntax
    end = max(start, min(len(case.prefix), case.max))
    rest = syntax.item(context.node(case.rest)) if end < case.max else IMPOSSIBLE
    low, high = max(case.min - end, 0), None if case.max == UNBOUNDED else case.max - end
    tail: Node
    if rest is IMPOSSIBLE:
        tail = IMPOSSIBLE if low else EMPTY
    elif end:
        tail = syntax.more(rest, low, high)
    elif low < 2 and high is None:
        tail = Separated((), (), syntax.comma, rest, low == 1)
    else:
        tail = Sequence((rest, syntax.more(rest, max(low - 1, 0), high and high - 1)))
        tail = tail if low else Repeat(tail, 0, 1)
    for index in reversed(range(start, end)):
        item = syntax.item(context.node(case.prefix[index]))
        if item is IMPOSSIBLE or tail is IMPOSSIBLE:
            tail = IMPOSSIBLE if index < case.min else EMPTY
        else:
            tail = Sequence((syntax.comma, item, tail) if index else (item, tail))
            tail = tail if index < case.min else Repeat(tail, 0, 1)
    return tail


class _State(NamedTuple):
    length: int
    """Items so far, capped at the largest index that any keyword mentions."""
    counted: tuple[int, ...]
    """For each of the case's `counts`, the items that have matched it."""
    seen: frozenset[Hashable] | None
    """The values so far, or None if uniqueness is not checked, or a wanted repeat has occurred."""


class _ArrayMachine:
    def __init__(self, case: ArrayCase, context: Context, compares: bool, path: str) -> None:
        self._case, self._context, self._compares, self._path = case, context, compares, path
        starts = (count.start for count in case.counts)
        self._last_length = case.max if case.max < UNBOUNDED else max(1, case.min, len(case.prefix), *starts)
        least = max(case.min, len(case.prefix), *(count.start + count.min for count in case.counts))
        self._longest = least + _MAX_SPARE_ITEMS
        self._values: dict[Term, Values] = {}
        self._item = cache(context.syntax.item)

    def build(self) -> Node:
        start = _State(0, (0,) * len(self._case.counts), frozenset() if self._compares else None)
        return explore(start, self._moves, self._context.normalizer.effort)

    def _moves(self, state: _State) -> Iterator[tuple[Node, _State | None]]:
        case = self._case
        enough = all(counted >= count.min for counted, count in zip(state.counted, case.counts, strict=True))
        if enough and state.seen is None and all(count.max == UNBOUNDED for count in case.counts):
            yield _items_from(state.length, case, self._context), None
            return
        if enough and state.length >= case.min and (state.seen is None or not case.repeated):
            yield EMPTY, None
        if state.length == case.max:
            return
        if state.length == self._longest:
            self._context.narrowed.append((f"at most {self._longest} items while they are counted", self._path))
            return
        length = min(state.length + 1, self._last_length)
        for item, counted in self._item_cases(state):
            for value, seen in self._item_nodes(item, state.seen):
                label = self._item(value)
                yield self._context.after_comma(label) if state.length else label, _State(length, counted, seen)

    def _item_cases(self, state: _State) -> list[tuple[Term, tuple[int, ...]]]:
        """Splits the next item's term by the `contains` that it matches. Each part comes with the new counts."""
        ways: list[tuple[Term, tuple[int, ...]]] = [(self._case.item(state.length), ())]
        for so_far, count in zip(state.counted, self._case.counts, strict=True):
            self._context.normalizer.effort.spend(len(ways))
            bounded = count.max < UNBOUNDED
            before, ways = ways, []
            for item, counted in before:
                if state.length < count.start or (so_far >= count.min and not bounded):
                    ways.append((item, (*counted, so_far)))
                    continue
                inside = self._context.common(item, count.inside)
                if so_far < count.max:
                    ways.append((inside, (*counted, so_far + 1)))
                if inside is not item:
                    ways.append((self._context.common(item, count.outside) if bounded else item, (*counted, so_far)))
            ways = [way for way in ways if way[0] is not NOTHING]
        return ways

    def _item_nodes(
        self, item: Term, seen: frozenset[Hashable] | None
    ) -> Iterator[tuple[Node, frozenset[Hashable] | None]]:
        if seen is None:
            yield self._context.node(item), None
            return
        if item not in self._values:
            self._values[item] = values_of(item, self._context)
        for key, value in self._values[item].items():
            if key not in seen:
                yield value, seen | {key}
            elif self._case.repeated:
                yield value, None
