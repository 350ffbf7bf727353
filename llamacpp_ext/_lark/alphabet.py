"""The classes of characters that no terminal tells apart.

All automata of the lexer read classes, numbered from 0, so `\\w` is a few edges and not hundreds. Two more symbols
stand for the beginning of the text and for the *mark*, which shows where a token ends. A set of classes is a bit mask.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

from .._automata import NO_TEXT, minimize, union
from .._grammar.automaton import Automaton, Edge
from .._grammar.nodes import MAX_CODE_POINT
from .._grammar.ranges import EVERYTHING, Ranges, text_ranges
from .limits import Work


class Alphabet:
    def __init__(self, sets: Iterable[Ranges], work: Work) -> None:
        distinct = list(dict.fromkeys((text_ranges(EVERYTHING), *sets)))
        toggles: defaultdict[int, int] = defaultdict(int)
        for number, ranges in enumerate(distinct):
            for low, high in ranges:
                toggles[low] ^= 1 << number
                toggles[high + 1] ^= 1 << number
        self._starts = sorted(toggles)
        self._classes: list[int] = []
        self._ranges: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        numbers: dict[int, int] = {}
        members = 0
        for low, stop in zip(self._starts, self._starts[1:], strict=False):
            members ^= toggles[low]
            self._classes.append(numbers.setdefault(members, len(numbers)) if members & 1 else -1)
            self._ranges[self._classes[-1]].append((low, min(stop - 1, MAX_CODE_POINT)))
        work.spend(len(distinct) * len(numbers) // 10)
        self.masks = {
            ranges: sum(1 << number for members, number in numbers.items() if members >> index & 1)
            for index, ranges in enumerate(distinct)
        }
        self.beginning, self.mark = len(numbers), len(numbers) + 1
        self.all = (1 << len(numbers)) - 1
        self.any_text = self.run_of(self.all)

    def marked(self, text: str) -> str:
        """The text's classes and then the mark, as the code points that the automata read."""
        classes = (self._classes[bisect_right(self._starts, ord(character)) - 1] for character in text)
        return "".join(chr(number if number >= 0 else self.beginning) for number in (*classes, self.mark))

    def starting_with(self, mask: int) -> Automaton:
        return Automaton.from_states([(False, list(edges_of(mask, 1))), (True, list(edges_of(self.all, 1)))])

    def run_of(self, mask: int) -> Automaton:
        return Automaton.from_states([(True, list(edges_of(mask, 0)))])

    def ending_in(self, mask: int) -> Automaton:
        edges = sorted((*edges_of(self.all & ~mask, 0), *edges_of(self.all & mask, 1)))
        return Automaton.from_states([(False, edges), (True, edges)])

    def past_marks(self, automaton: Automaton) -> Automaton:
        """The same texts, with marks anywhere."""
        states = enumerate(automaton.states)
        return Automaton.from_states((ends, [*edges, (self.mark, self.mark, at)]) for at, (ends, edges) in states)

    def after_mark(self, automaton: Automaton, mask: int) -> Automaton:
        """Any token of the classes in `mask`, the mark, and then a text of `automaton`."""
        first = False, [*edges_of(mask, 0), (self.mark, self.mark, 1)]
        rest = ((ends, [(low, high, to + 1) for low, high, to in edges]) for ends, edges in automaton.states)
        return Automaton.from_states((first, *rest))

    def in_characters(self, automaton: Automaton) -> Automaton:
        def expanded(edges: Iterable[Edge]) -> list[Edge]:
            classes = ((number, to) for low, high, to in edges for number in range(low, high + 1))
            return sorted((*span, to) for number, to in classes for span in self._ranges[number])

        return minimize(Automaton.from_states((ends, expanded(edges)) for ends, edges in automaton.states))


def edges_of(mask: int, target: int) -> Iterator[Edge]:
    while mask:
        lowest = mask & -mask
        rest = mask & (mask + lowest)
        yield lowest.bit_length() - 1, (mask ^ rest).bit_length() - 1, target
        mask = rest


def starting_at(automaton: Automaton, state: int) -> Automaton:
    """What is left to read in `state`."""
    rest = [(ends, [(low, high, to + 1) for low, high, to in edges]) for ends, edges in automaton.states]
    return minimize(Automaton.from_states((rest[state], *rest)))


def union_of(automata: Iterable[Automaton]) -> Automaton:
    """Joins them in pairs, so that many small ones take little more than linear time."""
    level = list(dict.fromkeys(automata)) or [NO_TEXT]
    while len(level) > 1:
        level = [union(*level[at : at + 2]) if at + 1 < len(level) else level[at] for at in range(0, len(level), 2)]
    return level[0]
