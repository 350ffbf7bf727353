"""Determinises what `re.match` does with a terminal's pattern.

A state is the list of the NFA's threads in order of preference, as in a Pike VM. The first thread that matches wins, so
those after a sure match are dropped. A lookahead is a condition that its thread carries, with threads of its own, until
the text decides it. Reading the mark singles out the threads that match just there.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._automata import minimize
from .._grammar.automaton import Automaton, Edge
from .alphabet import Alphabet, edges_of
from .limits import Work
from .patterns import MATCH, Kind, Nfa

_AT_MARK, _ELSEWHERE = -1, -2
"""The places of threads that have matched."""


class _Thread(NamedTuple):
    at: int
    conditions: frozenset[tuple[bool, tuple[_Thread, ...]]] = frozenset()
    """Each undecided lookahead: whether it is negated, and its threads."""


_Threads = tuple[_Thread, ...]


class Matches(NamedTuple):
    exactly: Automaton
    """A token, the mark and the rest of the text, where `re.match` on both gives just that token."""
    somehow: Automaton
    """The texts, with no mark, on which `re.match` succeeds."""


def matches_of(nfa: Nfa, previous: int, alphabet: Alphabet, work: Work) -> Matches:
    """`previous` is the class of the character before the token, as a mask."""
    machine = _Machine(nfa, alphabet, work)
    order = [(machine.closure([_Thread(nfa.start)], previous), False)]
    numbers = {order[0]: 0}

    def number(threads: _Threads, is_marked: bool) -> int:
        if (threads, is_marked) not in numbers:
            numbers[threads, is_marked] = len(order)
            order.append((threads, is_marked))
        return numbers[threads, is_marked]

    rows: list[tuple[int | None, list[Edge]]] = []
    for threads, is_marked in order:
        edges: list[Edge] = []
        for mask in machine.partition(threads):
            after = machine.step(threads, mask)
            if any(thread.at == _AT_MARK for thread in after) if is_marked else after:
                edges += edges_of(mask, number(after, is_marked))
        if not is_marked and any(thread.at == MATCH for thread in threads):
            marked = tuple(thread._replace(at=_AT_MARK) if thread.at == MATCH else thread for thread in threads)
            edges.append((alphabet.mark, alphabet.mark, number(marked, True)))
        rows.append((_winner_at_end(threads), sorted(edges)))
    exactly = ((winner == _AT_MARK, edges) for winner, edges in rows)
    somehow = ((winner is not None, [edge for edge in edges if edge[0] != alphabet.mark]) for winner, edges in rows)
    return Matches(minimize(Automaton.from_states(exactly)), minimize(Automaton.from_states(somehow)))


def _winner_at_end(threads: _Threads) -> int | None:
    for at, conditions in threads:
        if at <= MATCH and all((_winner_at_end(inner) is None) == negated for negated, inner in conditions):
            return at
    return None


def _verdict(threads: _Threads) -> bool | None:
    """Whether a lookahead's threads match, or None while that depends on the rest of the text."""
    return None if threads and (threads[-1].at > MATCH or threads[-1].conditions) else bool(threads)


class _Machine:
    def __init__(self, nfa: Nfa, alphabet: Alphabet, work: Work) -> None:
        self.program = nfa.program
        self.masks = [alphabet.masks.get(instruction.ranges, 0) for instruction in nfa.program]
        self.behind = {self.masks[at] for at, (kind, *_) in enumerate(nfa.program) if kind is Kind.BEHIND}
        self.all = alphabet.all
        self.work = work

    def partition(self, threads: _Threads) -> list[int]:
        """The sets of classes that these threads treat alike."""
        parts = [self.all]
        for mask in self.behind.union(self._masks_read(threads)):
            parts = [piece for part in parts for piece in (part & mask, part & ~mask) if piece]
        self.work.spend(len(parts) * (2 + len(threads) // 8))
        return parts

    def _masks_read(self, threads: _Threads) -> Iterator[int]:
        for at, conditions in threads:
            if at > MATCH:
                yield self.masks[at]
            for _, inner in conditions:
                yield from self._masks_read(inner)

    def step(self, threads: _Threads, read: int) -> _Threads:
        moved = []
        for at, conditions in threads:
            if at > MATCH and not self.masks[at] & read:
                continue
            stepped = [(negated, self.step(inner, read)) for negated, inner in conditions]
            if all(_verdict(inner) != negated for negated, inner in stepped):
                target = self.program[at].targets[0] if at > MATCH else _ELSEWHERE if at == MATCH else at
                moved.append(_Thread(target, frozenset(each for each in stepped if _verdict(each[1]) is None)))
        return self.closure(moved, read)

    def closure(self, threads: Iterable[_Thread], previous: int) -> _Threads:
        """Follows each thread, depth first, to the instructions that read or match."""
        found: dict[_Thread, None] = {}
        stack: list[tuple[_Thread, frozenset[int]]] = [(thread, frozenset()) for thread in threads]
        stack.reverse()
        seen = set()
        while stack:
            thread, entered = entry = stack.pop()
            if entry in seen:
                continue
            seen.add(entry)
            self.work.spend(1)
            at, conditions = thread
            kind, targets, _, negated = self.program[max(at, MATCH)]
            if kind is Kind.MATCH or kind is Kind.READ:
                found[thread] = None
                if kind is Kind.MATCH and not conditions:
                    break
            elif kind is Kind.ENTER:
                entered |= {at}
            elif kind is Kind.LEAVE:  # `re` leaves a loop after an empty iteration.
                loop = targets[2]
                targets, entered = (targets[loop in entered],), entered - {loop}
            elif kind is Kind.BEHIND:
                targets = targets if bool(self.masks[at] & previous) != negated else ()
            elif kind is Kind.AHEAD:
                inner = self.closure([_Thread(targets[1])], previous)
                targets = targets[:1] if _verdict(inner) != negated else ()
                conditions = conditions | {(negated, inner)} if _verdict(inner) is None else conditions
            if kind is not Kind.READ:
                stack += ((_Thread(target, conditions), entered) for target in reversed(targets))
        return tuple(found)
