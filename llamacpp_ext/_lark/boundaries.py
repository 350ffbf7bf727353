"""The lexer as a finite automaton over whole tokens, with the ignored text before each.

Its states are *boundaries*: what the rest of the text must be for the tokens so far to be read as they were meant.
After a name, no letter may come. After the `1` of a number with exponents, `else` may but `e5` may not. A token leads
from one boundary to another, and so does a gap of ignored text, which mostly lifts the condition.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from .._automata import NO_TEXT, determinize, difference, intersect, minimize
from .._automata.counted import Counted
from .._automata.listing import texts_of
from .._grammar.automaton import Automaton
from .._grammar.builder import Builder
from .._grammar.nodes import EMPTY, IMPOSSIBLE, Graph, Lexeme, Node, Spelling
from .._grammar.walk import reachable
from .alphabet import starting_at, union_of
from .lexer import Lexer
from .limits import Work
from .rules import END_OF_TEXT

MAX_BLANKS = 64
"""The longest run of ignored whitespace."""
MAX_COMMENTS = 16
"""The most other ignored tokens in one gap."""
MAX_COMMENT_LENGTH = 400

_MOST_LITERALS = 4


class Boundary(NamedTuple):
    forbidden: Automaton
    """The texts that must not be the rest."""
    previous: int
    """The kind of the last character, for lookbehinds."""
    spaces_keywords: bool = False
    """Whether a keyword needs a gap before it, whatever `forbidden` says."""


_Steps = dict[Boundary, Automaton]
"""The texts that lead to each boundary."""
_Gaps = tuple[tuple[Boundary, Node], ...]
_Skipped = tuple[tuple[Automaton, ...], ...]
"""How the ignored terminals are read, for each kind of previous character."""


class Boundaries:
    def __init__(self, lexer: Lexer, builder: Builder, work: Work) -> None:
        self.lexer, self.alphabet, self.builder, self.work = lexer, lexer.alphabet, builder, work
        self.first = Boundary(NO_TEXT, lexer.first_kind)
        self.before, self.steps = cache(self._before), cache(self._steps)
        self._tokens, self._node = cache(self._split), cache(self._make_node)
        self._skipped, self._gaps = cache(self._skipped_before), cache(self._find_gaps)
        self._blanks, self._comments = cache(self._find_blanks), cache(self._find_comments)

    def has_blanks(self) -> bool:
        return bool(self._blanks(self.first, self._skipped(END_OF_TEXT)))

    def last_gap(self, boundary: Boundary) -> Node:
        gaps = self._gaps(boundary, self._skipped(END_OF_TEXT), END_OF_TEXT, MAX_COMMENTS, False)
        return self.builder.alternation(*(gap for _, gap in gaps))

    def _before(self, boundary: Boundary, followers: frozenset[str]) -> Boundary:
        """Keeps only what matters to the terminals that can come next. That makes most boundaries equal."""
        spaced = followers & self.lexer.all_keywords if boundary.spaces_keywords else frozenset()
        relevant = self._relevant(boundary.forbidden, (followers - spaced).union(self.lexer.ignored))
        return Boundary(relevant, boundary.previous, bool(spaced))

    def _relevant(self, forbidden: Automaton, terminals: frozenset[str]) -> Automaton:
        if forbidden == NO_TEXT:
            return forbidden
        possible = self.lexer.beginning_with(terminals)
        self.work.spend(5 + possible.state_count // 4)
        return intersect(forbidden, possible)

    def _steps(self, boundary: Boundary, name: str, followers: frozenset[str]) -> list[tuple[Node, Node, Boundary]]:
        """Each way to read the terminal: the gap before it, its texts, and the boundary after them."""
        needs_gap = boundary.spaces_keywords and name in self.lexer.all_keywords
        start, label = Boundary(*boundary[:2]), "" if name.startswith("__") else name.lower()
        steps = []
        for middle, gap in self._gaps(start, self._skipped(name), name, MAX_COMMENTS, needs_gap):
            texts_by_end = defaultdict(list)
            for end, texts in self._tokens(middle.forbidden, self.lexer.reads(name, middle.previous)).items():
                texts_by_end[self.before(end, followers)].append(texts)
            steps += [(gap, self._node(frozenset(alike), None, label), end) for end, alike in texts_by_end.items()]
        return steps

    def _joined(self, steps: Iterable[tuple[Boundary, Node]]) -> dict[Boundary, Node]:
        options = defaultdict(list)
        for end, node in steps:
            options[end].append(node)
        return {end: self.builder.alternation(*nodes) for end, nodes in options.items()}

    def _split(self, forbidden: Automaton, reads: Automaton) -> _Steps:
        """The tokens that may stand at a boundary, by the boundary after them."""
        alphabet = self.alphabet
        states = (allowed := difference(reads, alphabet.past_marks(forbidden))).states
        rests = [edges[-1][2] if edges and edges[-1][1] == alphabet.mark else None for _, edges in states]
        rows = [[edge for edge in edges if edge[0] != alphabet.mark] for _, edges in states]
        steps = {}
        for rest in dict.fromkeys(rest for rest in rests if rest is not None):
            self.work.spend(20 + 2 * len(states))
            texts = minimize(Automaton.from_states(zip((each == rest for each in rests), rows, strict=True)))
            then_forbidden = difference(alphabet.any_text, starting_at(allowed, rest))
            for kind in self.lexer.kinds:
                if (of_kind := intersect(texts, alphabet.ending_in(kind))) != NO_TEXT:
                    steps[Boundary(then_forbidden, kind)] = of_kind
        return steps

    def _skipped_before(self, name: str) -> _Skipped:
        lexer = self.lexer
        return tuple(tuple(lexer.skips(ignored, kind, name) for ignored in lexer.ignored) for kind in lexer.kinds)

    def _find_gaps(self, start: Boundary, skipped: _Skipped, before: str, comments: int, is_needed: bool) -> _Gaps:
        """Optional whitespace, and then perhaps a comment and another gap. The core counts the lengths."""
        blanks = self._blanks(start, skipped)
        self.work.spend(5 + 5 * len(blanks))
        leads: dict[_Gaps, list[Automaton | None]] = defaultdict(list)
        for boundary, lead_texts in ((start, None), *blanks.items()):
            tails: list[tuple[Boundary, Node]] = []
            end = Boundary(self._relevant(boundary.forbidden, frozenset((before,))), boundary.previous)
            if end.forbidden != self.lexer.beginning_with(frozenset((before,))) and (lead_texts or not is_needed):
                tails.append((end, EMPTY))
            texts_by_gaps = defaultdict(list)
            for end, texts in self._comments(boundary, skipped).items() if comments else ():
                texts_by_gaps[self._gaps(end, skipped, before, comments - 1, False)].append(texts)
            for later, same in texts_by_gaps.items():
                comment = self._node(frozenset(same), MAX_COMMENT_LENGTH, "comment")
                tails += ((end, self.builder.sequence(comment, gap)) for end, gap in later)
            leads[tuple(self._joined(tails).items())].append(lead_texts)
        gaps = []
        for ends, alike in leads.items():
            lead = self._node(frozenset(filter(None, alike)), MAX_BLANKS, "ws")
            lead = self.builder.optional(lead) if None in alike else lead
            gaps += [(end, self.builder.sequence(lead, tail)) for end, tail in ends]
        return tuple((end, self.builder.rule("ignored", gap)) for end, gap in self._joined(gaps).items())

    def _ignored_tokens(
        self, start: Boundary, skipped: _Skipped, *, blank: bool
    ) -> Iterator[tuple[Boundary, Automaton]]:
        blanks = self.alphabet.run_of(self.lexer.blanks)
        for reads in skipped[self.lexer.kinds.index(start.previous)]:
            for end, texts in self._tokens(start.forbidden, reads).items():
                if (kept := (intersect if blank else difference)(texts, blanks)) != NO_TEXT:
                    yield end, kept

    def _find_comments(self, start: Boundary, skipped: _Skipped) -> _Steps:
        texts_by_end = defaultdict(list)
        for end, texts in self._ignored_tokens(start, skipped, blank=False):
            texts_by_end[end].append(texts)
        return {end: union_of(texts) for end, texts in texts_by_end.items()}

    def _find_blanks(self, start: Boundary, skipped: _Skipped) -> _Steps:
        """Runs of one or more ignored tokens that are all whitespace."""
        numbers: dict[Boundary | None, int] = defaultdict(lambda: len(numbers), {None: 0})
        edges = []

        def successors(boundary: Boundary | None) -> Iterator[Boundary | None]:
            for end, texts in self._ignored_tokens(boundary or start, skipped, blank=True):
                edges.append((numbers[boundary], Lexeme(texts), numbers[end]))
                yield end

        ends = [end for end in reachable([None], successors) if end]
        self.work.spend(len(ends) * sum(20 + label.automaton.state_count for _, label, _ in edges))
        return {end: determinize(Graph(tuple(edges), (numbers[end],))) for end in ends}

    def _make_node(self, texts: frozenset[Automaton], longest: int | None, name: str) -> Node:
        automaton = self.alphabet.in_characters(union_of(texts))
        self.work.spend(20 + len(automaton.data) // 24)
        language = Counted(automaton, 0, longest)
        if longest is None and (few := texts_of(language, _MOST_LITERALS)) is not None:
            return self.builder.alternation(*map(self.builder.literal, few))
        lexeme = language.lexeme(Spelling.TEXT)
        if lexeme is None:
            return IMPOSSIBLE
        lexeme.name = name
        return lexeme
