"""A regular language as an automaton and bounds on the length, which the core keeps in a counter.

Every state of a lexeme costs a walk over the vocabulary, so a bound is unrolled into states only where the counter
cannot enforce it. It enforces any maximum, but a minimum only for an automaton of one state, such as `[a-z]*`.
"""

from __future__ import annotations

from typing import NamedTuple

from .._errors import LimitError
from .._grammar.automaton import Automaton
from .._grammar.nodes import MAX_COUNT, Lexeme, Node, Spelling
from .algebra import ANY_TEXT, MAX_STATES, accepts, intersect, measure, with_lengths


class Counted(NamedTuple):
    """The texts of a canonical automaton that have from `low` to `high` characters."""

    automaton: Automaton
    low: int = 0
    high: int | None = None

    def accepts(self, text: str) -> bool:
        return is_within(len(text), self.low, self.high) and accepts(self.automaton, text)

    def intersect(self, other: Counted) -> Counted:
        if ANY_TEXT in (self.automaton, other.automaton):
            automaton = other.automaton if self.automaton == ANY_TEXT else self.automaton
        else:
            automaton = intersect(self.automaton, other.automaton)
        return Counted(automaton, max(self.low, other.low), least(self.high, other.high))

    def unrolled(self, max_states: int = MAX_STATES) -> Automaton:
        return with_lengths(*self, max_states)

    def lexeme(self, spelling: Spelling, source: Node | None = None, max_states: int = MAX_STATES) -> Lexeme | None:
        """None if the language is empty. `source` is an expression for the same language, for the export."""
        automaton, low, high = self._as_one_state()
        extent = measure(automaton)
        if extent is None or not is_within(max(low, extent.shortest), 0, least(high, extent.longest)):
            return None
        if low > MAX_COUNT:
            raise LimitError(f"A minimum length of {low:,} is above the limit of {MAX_COUNT:,}.")
        if low > extent.shortest and automaton.state_count > 1:
            return Counted(Counted(automaton, low).unrolled(max_states), 0, high).lexeme(spelling, source)
        if extent.longest is not None and high is not None and extent.longest <= high:
            high = None
        return Lexeme(automaton, spelling, low if low > extent.shortest else 0, high, source=source)

    def _as_one_state(self) -> Counted:
        """Writes `[class]+` with a minimum as `[class]*`, whose one state lets the core count the minimum."""
        if self.automaton.state_count == 2 and self.low > 1:
            first, rest = self.automaton.states
            if first.edges == rest.edges and rest.accepting and all(target == 1 for _, _, target in rest.edges):
                loops = [(low, high, 0) for low, high, _ in rest.edges]
                return Counted(Automaton.from_states([(True, loops)]), self.low, self.high)
        return self


def is_within(length: int, low: int, high: int | None) -> bool:
    return low <= length and (high is None or length <= high)


def least(first: int | None, second: int | None) -> int | None:
    """The tighter of two upper bounds, where None is no bound."""
    return second if first is None else first if second is None else min(first, second)
