"""Lists the texts of a small language.

Prefixes grow by one character a round, and only those that can still be completed are kept. Each prefix leads to a
different text, so the search stops as soon as there are more prefixes than the limit.
"""

from __future__ import annotations

from .._grammar.automaton import Automaton
from .._work import spend
from .algebra import measure
from .counted import Counted

_LONGEST_TEXT = 10_000


def texts_of(language: Counted, limit: int) -> list[str] | None:
    """The sorted texts, or None if there are more than `limit` or they are too long. `language.low` is as in Lexeme."""
    automaton, low, high = language
    extent = measure(automaton)
    if extent is None:
        return []
    if high is None and (high := extent.longest) is None:
        return None
    spend(len(automaton.data) // 32)
    states, distances = automaton.states, _distances(automaton)
    texts: list[str] = []
    prefixes = [("", 0)]
    for length in range(high + 1):
        texts += (prefix for prefix, state in prefixes if states[state].accepting and length >= low)
        longer: list[tuple[str, int]] = []
        for prefix, state in prefixes:
            spend(1 + len(states[state].edges) // 4 + length // 4096)
            for first, last, target in states[state].edges:
                if length + 1 + distances[target] > high:
                    continue
                spans = range(first, min(last + 1, 0xD800)), range(max(first, 0xE000), last + 1)
                if len(texts) + len(longer) + sum(map(len, spans)) > limit:
                    return None
                longer += ((prefix + chr(code), target) for span in spans for code in span)
        spend(len(longer) // 16)
        if not (prefixes := longer):
            break
        if length > _LONGEST_TEXT:
            return None
    return sorted(texts) if len(texts) <= limit else None


def _distances(automaton: Automaton) -> dict[int, int]:
    """For each state, the fewest characters that lead to an accepting one."""
    sources: list[set[int]] = [set() for _ in automaton.states]
    for source, state in enumerate(automaton.states):
        for _, _, target in state.edges:
            sources[target].add(source)
    order = [number for number, state in enumerate(automaton.states) if state.accepting]
    distances = dict.fromkeys(order, 0)
    for target in order:
        for source in sources[target]:
            if source not in distances:
                distances[source] = distances[target] + 1
                order.append(source)
    return distances
