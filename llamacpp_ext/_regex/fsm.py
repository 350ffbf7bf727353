"""`fsm`: a constraint from an interegular state machine."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from .._automata import MAX_STATES, NO_TEXT, minimize
from .._constraint import Constraint, pickled_as, restores
from .._errors import ConstraintError, LimitError
from .._grammar.automaton import Automaton
from .._grammar.nodes import Lexeme
from .._grammar.ranges import Ranges, inverted, merged, of_characters

if TYPE_CHECKING:
    from interegular import FSM


def fsm(machine: FSM) -> Constraint[str]:
    """The texts that an `interegular.FSM` accepts. Its `anything_else` is any character outside its alphabet."""
    from interegular import FSM  # Importing the package stays quick for those who never use it.

    if not isinstance(machine, FSM):
        raise ConstraintError(
            f"fsm: expected an interegular.FSM, got {machine!r:.80}. For a parsed pattern call its to_fsm()."
        )
    try:
        automaton = minimize(_automaton_of(machine))
    except LimitError as error:
        raise LimitError(f"fsm: {error}") from None
    if automaton == NO_TEXT:
        raise ConstraintError("fsm: the machine accepts no text, so nothing could be generated.")
    return _Machine(automaton.data)


@restores("fsm")
class _Machine(Constraint[str]):
    def __init__(self, automaton: bytes) -> None:
        self._automaton = automaton
        super().__init__(Lexeme(Automaton(automaton)))

    def _value(self, text: str) -> str:
        return text

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_as("fsm", self._automaton)


def _automaton_of(machine: FSM) -> Automaton:
    ranges_by_key = _ranges_by_key(machine)
    order = [machine.initial]
    numbers = {machine.initial: 0}
    states = []
    for state in order:
        edges: list[tuple[int, int, int]] = []
        for key, target in machine.map.get(state, {}).items():
            if key not in ranges_by_key:
                raise ConstraintError(
                    f"fsm: state {state!r} has a transition on {key!r}, which is not a transition key of the alphabet. "
                    "Use machine.alphabet[character] as the key."
                )
            if numbers.setdefault(target, len(order)) == len(order):
                order.append(target)
            edges += ((low, high, numbers[target]) for low, high in ranges_by_key[key])
        if len(order) > MAX_STATES:
            raise LimitError(f"The machine has more than {MAX_STATES:,} states.")
        states.append((state in machine.finals, sorted(edges)))
    return Automaton.from_states(states)


def _ranges_by_key(machine: FSM) -> dict[Any, Ranges]:
    from interegular.fsm import anything_else

    characters: dict[Any, list[str]] = defaultdict(list)
    other_key = []
    for symbol in machine.alphabet:
        key = machine.alphabet[symbol]
        # A machine that was pickled or copied has its own instance of the marker.
        if isinstance(symbol, type(anything_else)):
            other_key.append(key)
        elif isinstance(symbol, str) and len(symbol) == 1:
            characters[key].append(symbol)
        else:
            raise ConstraintError(f"fsm: the alphabet holds {symbol!r:.80}, but a symbol must be one character.")
    ranges = {key: of_characters(listed) for key, listed in characters.items()}
    others = inverted(merged(pair for listed in ranges.values() for pair in listed))
    for key in other_key[:1]:
        ranges[key] = merged(ranges.get(key, ()) + others)
    return ranges
