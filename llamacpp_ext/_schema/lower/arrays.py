"""Lowers an array case.

Lengths are counters in the core. `contains` needs a state machine that counts the items that match. `uniqueItems` is
one `Distinct` node where all items come from one list, and with a few values that machine remembers the items so far.
Any other items are each followed by a `Fresh` node.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cache, partial
from itertools import combinations
from typing import NamedTuple

from ..._grammar.nodes import EMPTY, IMPOSSIBLE, Distinct, Fresh, Node, Repeat, Separated, Sequence
from ..faults import unenforceable
from ..forms import ANY_ARRAY, NOTHING, UNBOUNDED, ArrayCase, Term
from .context import Context
from .repeats import MAX_NEEDED, may_run_out
from .state_machine import explore
from .unique_items import Unlistable, Values, values_of

_MAX_SPARE_ITEMS = 1000
"""With `maxItems`, how many items beyond the required ones the state machine counts. Each adds a layer of states."""
_MOST_REMEMBERED = 15
"""The state machine has a state for each subset of the values that it remembers."""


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
    if not compares:
        fresh = Fresh(_may_run_out(case, context), is_preference=True) if case.is_set and case.max > 1 else None
        return context.syntax.array(_items(case, context, fresh, path))
    try:
        if case.unique and not (case.prefix or case.counts):
            return context.syntax.array(_distinct(case, context))
        if case.repeated or not _is_better_compared_as_text(case, context):
            return context.syntax.array(_ArrayMachine(case, context, True, None, path).build())
    except Unlistable as values:
        if case.repeated:
            raise unenforceable(case.repeated, f"under a negation on {values}", "Give the items an enum") from None
        if not _needs_are_free(case, context):
            reason = f"on {values} beside `prefixItems` or `contains`, since a value that is needed could be used up"
            raise unenforceable(case.unique or "", reason, "Give the items an enum") from None
    return _with_fresh_items(case, context, path)


def _items(case: ArrayCase, context: Context, fresh: Fresh | None, path: str) -> Node:
    if case.counts:
        return _ArrayMachine(case, context, False, fresh, path).build()
    return _items_from(0, case, context, fresh)


def _with_fresh_items(case: ArrayCase, context: Context, path: str) -> Node:
    needed = max(case.min, sum(count.start + count.min for count in case.counts))
    if needed > MAX_NEEDED:
        raise unenforceable(
            case.unique or "", f"on more than {MAX_NEEDED:,} needed free-form items", "Lower `minItems`"
        )
    fresh = Fresh(bool(case.counts) or _may_run_out(case, context), is_counted=needed > 1)
    array = context.syntax.array(_items(case, context, fresh, path))
    if fresh.is_counted and array is not IMPOSSIBLE:
        context.counted.append((array, case.unique or ""))
    return array


def _may_run_out(case: ArrayCase, context: Context) -> bool:
    return may_run_out(context.node(item) for item in (*case.prefix, case.rest) if item is not NOTHING)


def _count_values(item: Term, context: Context) -> int:
    try:
        return len(values_of(item, context))
    except Unlistable:
        return UNBOUNDED


def _is_better_compared_as_text(case: ArrayCase, context: Context) -> bool:
    return case.max > 3 and _count_values(case.rest, context) > _MOST_REMEMBERED and _needs_are_free(case, context)


def _needs_are_free(case: ArrayCase, context: Context) -> bool:
    """Whether no item can take a value that a later place, or a `contains`, cannot do without."""
    places = [case.item(index) for index in range(1, min(case.min, len(case.prefix) + 1))] if case.prefix else []
    for count in case.counts:
        if count.max < UNBOUNDED:
            return False
        # Otherwise the first item that matches settles it, and an item that repeats that one would have matched too.
        if count.min > 1 or count.start or len(case.counts) > 1:
            places += (context.common(item, count.inside) for item in (*case.prefix, case.rest))
    return all(_count_values(item, context) == UNBOUNDED for item in dict.fromkeys(places) if item is not NOTHING)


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


def _items_from(start: int, case: ArrayCase, context: Context, fresh: Fresh | None) -> Node:
    """The items from index `start` on, without regard to `contains`."""
    syntax = context.syntax
    end = max(start, min(len(case.prefix), case.max))
    rest = syntax.item(context.node(case.rest), fresh) if end < case.max else IMPOSSIBLE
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
        item = syntax.item(context.node(case.prefix[index]), fresh)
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
    def __init__(self, case: ArrayCase, context: Context, compares: bool, fresh: Fresh | None, path: str) -> None:
        self._fresh = fresh
        self._case, self._context, self._compares, self._path = case, context, compares, path
        starts = (count.start for count in case.counts)
        self._last_length = case.max if case.max < UNBOUNDED else max(1, case.min, len(case.prefix), *starts)
        least = max(case.min, len(case.prefix), *(count.start + count.min for count in case.counts))
        self._longest = least + _MAX_SPARE_ITEMS
        self._values: dict[Term, Values] = {}
        self._item = cache(partial(context.syntax.item, fresh=fresh))

    def build(self) -> Node:
        start = _State(0, (0,) * len(self._case.counts), frozenset() if self._compares else None)
        return explore(start, self._moves, self._context.normalizer.effort)

    def _moves(self, state: _State) -> Iterator[tuple[Node, _State | None]]:
        case = self._case
        enough = all(counted >= count.min for counted, count in zip(state.counted, case.counts, strict=True))
        if enough and state.seen is None and all(count.max == UNBOUNDED for count in case.counts):
            yield _items_from(state.length, case, self._context, self._fresh), None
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
