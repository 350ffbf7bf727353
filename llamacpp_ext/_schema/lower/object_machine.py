"""The state machine for an object with size limits, witnesses, clauses or unordered keys.

It steps through the ordered keys, writing or skipping each, and then loops over the unordered and extra keys. A named
key occurs at most once. In GBNF an extra key may be repeated, and a parser then keeps the last value. So extra keys
count towards a minimum only by `key_groups`, and a witness that an extra member satisfied is unmet again after a member
that could repeat its key with another kind of value.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from json.encoder import encode_basestring
from typing import NamedTuple

from ..._grammar.constructors import alternation
from ..._grammar.nodes import EMPTY, IMPOSSIBLE, Literal, Node
from ..forms import ANY, NOTHING, UNBOUNDED, ObjectCase, Term
from ..sets.strings import StringSet
from .clauses import Clauses, after_skipping, after_writing, initial_clauses
from .context import Context
from .key_groups import key_groupings, listed_keys
from .members import Region, split_by_keys, string_sets
from .repeats import NEW_KEY, NEW_LIMITED_KEY
from .state_machine import explore

_MAX_LISTED_KEYS = 1000
_MAX_SPARE_MEMBERS = 32
"""With `maxProperties`, how many extra members may precede the last required one. Each adds a layer of states."""


class TooManyFreeKeys(Exception):
    """`minProperties` needs more extra keys than groups can count."""


class _State(NamedTuple):
    position: int
    """The index of the next ordered key."""
    written: int
    """Members so far. With no maximum, only whether there are any."""
    missing: int
    """How many more keys the minimum needs."""
    clauses: Clauses
    unmet: int
    """The witnesses that no member satisfies, as bits."""
    revocable: int = 0
    """The witnesses that only an extra member satisfies, which a repeated key could overwrite."""
    used: int = 0
    """The unordered keys that are written, as bits."""
    groups: int = 0
    """The groups of extra keys that have counted towards the minimum, as bits."""


class _Extra(NamedTuple):
    member: Node
    meets: int
    """The witnesses that it satisfies."""
    undoes: int
    """The witnesses whose keys it could repeat without satisfying them."""
    group: int


_Move = tuple[Node, _State | None]


class ObjectMachine:
    def __init__(
        self,
        case: ObjectCase,
        ordered: list[str],
        unordered: list[str],
        regions: list[Region],
        context: Context,
        path: str,
    ) -> None:
        self._case, self._context, self._path = case, context, path
        self._ordered, self._unordered, self._regions = ordered, unordered, regions
        self._values = case.values
        self._witness_keys = [context.normalizer.form(witness.keys) for witness in case.witnesses]
        self._members: dict[tuple[str, Term], Node] = {}
        self._groupings = self._plan_counting()
        self._bounded = case.max < (UNBOUNDED if self._regions else len(self._ordered) + len(unordered))
        is_limited = any(keys.conditions or keys.high is not None or keys.values is not None for keys, _ in regions)
        # A witness may need a key that an earlier member has, so those objects allow repeats.
        self._fresh = None if case.witnesses else NEW_LIMITED_KEY if is_limited else NEW_KEY
        self._free = self._extras(StringSet.ANY, 0)
        self._undoable = sum(1 << bit for bit, witness in enumerate(case.witnesses) if witness.value is not ANY)
        self._needed = sum(1 << bit for bit, key in enumerate(unordered) if key in case.required)

    def build(self) -> Node:
        case = self._case
        clauses = initial_clauses(case, self._ordered)
        if clauses is None:
            return IMPOSSIBLE
        missing = case.min if case.min > len(case.required) else 0
        start = _State(0, 0, missing, clauses, (1 << len(case.witnesses)) - 1)
        machines = []
        for groups in self._groupings or [[]]:
            grouped = [extra for bit, group in enumerate(groups) for extra in self._extras(group, 1 << bit)]
            machines.append(explore(start, partial(self._moves, grouped), self._context.normalizer.effort))
        return alternation(*machines)

    def _plan_counting(self) -> list[list[StringSet]]:
        """How extra keys are grouped for `minProperties`. If that fails but they can be listed, they become ordered."""
        case = self._case
        needed = case.min - len(case.required)
        if needed < 2 or not self._regions:
            return []
        groupings = key_groupings(self._regions, needed)
        if groupings:
            if any(group.values is None for group in groupings[0]):
                self._context.narrowed.append(("extra keys count only if they differ at one end", self._path))
            return groupings
        keys = listed_keys(self._regions, _MAX_LISTED_KEYS)
        if keys is not None:
            algebra = self._context.normalizer.algebra
            self._values = case.values | {key: algebra.unnamed_value(case, key) for key in keys}
            self._ordered, self._regions = self._ordered + keys, []
        elif case.min > len(self._ordered) + len(self._unordered) + 1:
            raise TooManyFreeKeys
        return []

    def _moves(self, grouped: list[_Extra], state: _State) -> Iterator[_Move]:
        if state.position < len(self._ordered):
            yield from self._ordered_moves(state)
            return
        settled = not (state.missing or state.unmet or self._needed & ~state.used)
        if settled and state.written and not state.revocable and state.used == (1 << len(self._unordered)) - 1:
            yield self._remainder(state), None
            return
        if settled:
            yield EMPTY, None
        for bit, key in enumerate(self._unordered):
            if not state.used >> bit & 1:
                yield from self._writing(key, self._values[key], state._replace(used=state.used | 1 << bit))
        if state.written < len(self._values) + self._case.min + _MAX_SPARE_MEMBERS:
            yield from self._extra_moves(grouped, state)

    def _ordered_moves(self, state: _State) -> Iterator[_Move]:
        key, position = self._ordered[state.position], state.position
        if key not in self._case.required:
            clauses = after_skipping(state.clauses, position)
            if clauses is not None:
                yield EMPTY, state._replace(position=position + 1, clauses=clauses)
        for value, clauses in after_writing(state.clauses, position, self._values[key], self._context):
            yield from self._writing(key, value, state._replace(position=position + 1, clauses=clauses))

    def _writing(self, key: str, value: Term, state: _State) -> Iterator[_Move]:
        if value is NOTHING or state.written >= self._case.max:
            return
        wanted = state.unmet | state.revocable
        candidates = [bit for bit, keys in enumerate(self._witness_keys) if wanted >> bit & 1 and keys.has_text(key)]
        missing = max(state.missing - 1, 0)
        after = state._replace(written=self._one_more(state), missing=missing, groups=state.groups if missing else 0)
        for narrower, meets in self._split_by_witnesses(value, candidates):
            if (key, narrower) not in self._members:
                member = self._context.syntax.member(Literal(encode_basestring(key)), self._context.node(narrower))
                self._members[key, narrower] = member
            target = after._replace(unmet=state.unmet & ~meets, revocable=state.revocable & ~meets)
            yield self._with_comma(self._members[key, narrower], state), target

    def _extra_moves(self, grouped: list[_Extra], state: _State) -> Iterator[_Move]:
        if state.written >= self._case.max:
            return
        by_group = bool(grouped) and (state.missing > 1 or bool(state.groups))
        for member, meets, undoes, group in grouped if by_group else self._free:
            group = group or 1
            missing = state.missing - bool(state.missing and not state.groups & group)
            undone = state.revocable & undoes
            target = state._replace(
                written=self._one_more(state),
                missing=missing,
                unmet=state.unmet & ~meets | undone,
                revocable=(state.revocable | state.unmet & meets & self._undoable) & ~undone,
                groups=state.groups | group if missing else 0,
            )
            yield self._with_comma(member, state), target

    def _remainder(self, state: _State) -> Node:
        member = alternation(*[extra.member for extra in self._free])
        if member is IMPOSSIBLE:
            return EMPTY
        return self._context.syntax.more(member, 0, self._case.max - state.written if self._bounded else None)

    def _extras(self, keys: StringSet, group: int) -> list[_Extra]:
        """The extra members with these keys, split by the witnesses that they satisfy."""
        parts: list[tuple[list[Region], list[int]]] = [
            ([Region(own & keys, value) for own, value in self._regions], [])
        ]
        for bit, witness_keys in enumerate(self._witness_keys):
            before, parts = parts, []
            for regions, candidates in before:
                self._context.normalizer.effort.spend(16 * len(regions))
                inside, beyond = split_by_keys(regions, string_sets(witness_keys))
                parts += (part for part in [(inside, [*candidates, bit]), (beyond, candidates)] if part[0])
        extras = []
        for regions, candidates in parts:
            covered = sum(1 << bit for bit in candidates)
            for region in regions:
                key = self._context.string(region.keys, key=True)
                for value, meets in self._split_by_witnesses(region.value, candidates) if key is not IMPOSSIBLE else ():
                    member = self._context.syntax.member(key, self._context.node(value), self._fresh)
                    extras.append(_Extra(member, meets, covered & ~meets, group))
        return extras

    def _split_by_witnesses(self, value: Term, candidates: list[int]) -> list[tuple[Term, int]]:
        """Parts of `value`, each with the witnesses among `candidates` that it satisfies."""
        ways = [(value, 0)]
        for bit in candidates:
            self._context.normalizer.effort.spend(len(ways))
            before, ways = ways, []
            for so_far, meets in before:
                narrower = self._context.common(so_far, self._case.witnesses[bit].value)
                if narrower is not so_far:
                    ways.append((so_far, meets))
                if narrower is not NOTHING:
                    ways.append((narrower, meets | 1 << bit))
        return ways

    def _one_more(self, state: _State) -> int:
        return state.written + 1 if self._bounded else 1

    def _with_comma(self, member: Node, state: _State) -> Node:
        return self._context.after_comma(member) if state.written else member
