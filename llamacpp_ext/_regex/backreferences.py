r"""Expands backreferences to groups that have few values: `<(em|b)>x</\1>` becomes `<em>x</em>|<b>x</b>`.

The pattern is read from left to right with *bindings*, the values of the groups that a later reference reads. A node
gives one alternative for each set of bindings that can follow it. A binding is dropped after its last reference, and
the alternatives then merge again, so independent groups do not multiply.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace

from .._automata import determinize
from .._automata.counted import Counted
from .._automata.expression import Assertion, has_assertions
from .._automata.listing import texts_of
from .._errors import LimitError
from .._grammar.constructors import alternation, sequence
from .._grammar.nodes import EMPTY, IMPOSSIBLE, Alternation, Literal, Node, Repeat, Rule, Sequence, children
from .._grammar.ranges import merged
from .._grammar.walk import postorder
from .._work import spend
from . import unicode
from .characters import set_node
from .dialects import IGNORE_CASE, Bound, Fault, Mode

MAX_VALUES = 1_000
_MAX_COPIES = 100_000
_MAX_LISTED_STATES = 10_000

_Groups = frozenset[int]
_Bindings = frozenset[tuple[int, str | None]]
"""A group that has not matched is absent. None stands for whatever an earlier round of a repeat has left."""
_Outcomes = dict[_Bindings, Node]


@dataclass(eq=False, slots=True)
class Capture(Rule):
    group: int = 0


@dataclass(eq=False, slots=True, kw_only=True)
class Reference(Rule):
    group: int
    mode: Mode
    offset: int


def expand(tree: Node) -> Node:
    """The same language with no Capture and no Reference. Raises Fault or LimitError."""
    try:
        return _Expansion(tree).outcomes(tree, frozenset(), frozenset()).get(frozenset(), IMPOSSIBLE)
    except RecursionError:
        raise LimitError("Its groups are nested too deeply for a pattern with a backreference.") from None


class _Expansion:
    def __init__(self, tree: Node) -> None:
        self.captured: dict[Node, _Groups] = {}
        self.referenced: dict[Node, _Groups] = {}
        self.offsets: dict[int, int] = {}
        self.copies = 0
        for node in postorder(tree, children, self.captured):
            parts = children(node)
            self.captured[node] = frozenset().union(*(self.captured[part] for part in parts))
            self.referenced[node] = frozenset().union(*(self.referenced[part] for part in parts))
            if type(node) is Capture:
                self.captured[node] |= {node.group}
            elif type(node) is Reference:
                self.referenced[node] |= {node.group}
                self.offsets.setdefault(node.group, node.offset)

    def outcomes(self, node: Node, bindings: _Bindings, needed: _Groups) -> _Outcomes:
        """The texts of `node`, split by the values that the `needed` groups have after them."""
        self._count(1)
        kept = frozenset(pair for pair in bindings if pair[0] in needed)
        if not (self.captured[node] or self.referenced[node]):
            return {kept: node}
        if type(node) is Reference:
            return {kept: self._referenced_text(node, dict(bindings))}
        if type(node) is Capture:
            inside = self.outcomes(node.body, bindings, needed - {node.group})
            return self._by_value(node.group, inside) if node.group in needed else inside
        if type(node) is Sequence:
            return self._in_sequence(node.parts, bindings, needed)
        if type(node) is Alternation:
            return _joined([pair for part in node.options for pair in self.outcomes(part, bindings, needed).items()])
        assert isinstance(node, Repeat | Assertion)
        if type(node) is Repeat and node.max in (0, 1):
            once = list(self.outcomes(node.body, bindings, needed).items()) if node.max else []
            return _joined(once if node.min else [*once, (kept, EMPTY)])
        for group in sorted(self.captured[node] & needed):
            raise self._refusal(group, f"is inside a {'repeat' if type(node) is Repeat else 'lookaround'}")
        if type(node) is Repeat:
            bindings |= {(group, None) for group in self.captured[node]}
        body = self.outcomes(node.body, bindings, frozenset()).get(frozenset(), IMPOSSIBLE)
        return {kept: replace(node, body=body)}

    def _in_sequence(self, parts: tuple[Node, ...], bindings: _Bindings, needed: _Groups) -> _Outcomes:
        needed_after = [needed]
        for part in reversed(parts[1:]):
            needed_after.append(needed_after[-1] | self.referenced[part])
        shared: list[Node] = []
        ways: _Outcomes = {bindings: EMPTY}
        for part, still_needed in zip(parts, reversed(needed_after), strict=True):
            if len(ways) == 1:
                shared += ways.values()
                ways = dict.fromkeys(ways, EMPTY)
            ways = _joined(
                [
                    (after, sequence(prefix, text))
                    for before, prefix in ways.items()
                    for after, text in self.outcomes(part, before, still_needed).items()
                ]
            )
        return {after: sequence(*shared, text) for after, text in ways.items()}

    def _by_value(self, group: int, inside: _Outcomes) -> _Outcomes:
        outcomes: _Outcomes = {}
        for bindings, body in inside.items():
            if has_assertions(body):
                raise self._refusal(group, "holds an anchor or a lookaround")
            try:
                automaton = determinize(body, max_states=_MAX_LISTED_STATES)
            except LimitError:
                spend(0)
                values = None
            else:
                values = texts_of(Counted(automaton), MAX_VALUES)
            if values is None:
                raise self._refusal(group, f"has more than {MAX_VALUES:,} values")
            self._count(len(values))
            outcomes.update((bindings | {(group, value)}, Literal(value) if value else EMPTY) for value in values)
        return outcomes

    def _referenced_text(self, reference: Reference, values: dict[int, str | None]) -> Node:
        mode = reference.mode
        if reference.group not in values:
            # A reference to a group that has not matched is the empty text in ECMAScript, and fails in Python.
            return EMPTY if mode.bound is Bound.UPPER else IMPOSSIBLE
        value = values[reference.group]
        if value is None:
            raise self._refusal(reference.group, "may have matched in an earlier round of a repeat")
        self._count(len(value) // (1 if mode.flags & IGNORE_CASE else 64))
        if mode.flags & IGNORE_CASE:
            return sequence(*(_in_any_case(character, mode) for character in value))
        return Literal(value) if value else EMPTY

    def _count(self, copies: int) -> None:
        spend(2 * copies)
        self.copies += copies
        if self.copies > _MAX_COPIES:
            raise LimitError(f"Writing out its backreferences takes more than {_MAX_COPIES:,} parts.")

    def _refusal(self, group: int, reason: str) -> Fault:
        return Fault(
            f"a backreference cannot be enforced where its group {reason}; rewrite the pattern without it",
            self.offsets[group],
        )


def _joined(alternatives: list[tuple[_Bindings, Node]]) -> _Outcomes:
    options: dict[_Bindings, list[Node]] = defaultdict(list)
    for bindings, node in alternatives:
        if node is not IMPOSSIBLE:
            options[bindings].append(node)
    return {bindings: alternation(*nodes) for bindings, nodes in options.items()}


def _in_any_case(character: str, mode: Mode) -> Node:
    """In a backreference Python compares lower cases, so that `s` does not match the long s as it does elsewhere."""
    cases = unicode.with_other_cases(((ord(character),) * 2,), mode)
    codes = [code for low, high in cases for code in range(low, high + 1)]
    if mode.bound is not Bound.UPPER:
        codes = [code for code in codes if chr(code).lower()[0] == character.lower()[0]]
    return set_node(merged((code, code) for code in codes))
