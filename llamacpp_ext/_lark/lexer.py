"""When lark's lexers read a text as a given terminal.

The answer is an automaton over the token, the mark and the rest of the text. Three things narrow it:

- Earley's dynamic lexer tries each expected terminal alone, and takes the one match that `re` prefers.
- LALR's contextual lexer tries the expected terminals in a fixed order, so no earlier one, a *rival*, may match.
- The basic lexer keeps keywords out of names everywhere, and does not find one inside a longer word.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from .._automata import NO_TEXT, accepts, difference, intersect
from .._errors import ConstraintError
from .._grammar.automaton import Automaton
from .._grammar.ranges import Ranges, of_characters
from .._grammar.walk import reachable
from .alphabet import Alphabet, union_of
from .contexts import Contexts
from .limits import Work
from .loading import Grammar
from .matching import Matches, matches_of
from .patterns import Kind, Nfa, Unsupported
from .rules import END_OF_TEXT, Rules

_ASCII = ((0, 0x7F),)
_BLANKS = of_characters(filter(str.isspace, map(chr, range(0x3001))))
_LETTERS_AND_DIGITS = ((0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A), (0xC0, 0x1FFF), (0x3040, 0xD7FF))
_WORD = re.compile(r"[^\W\d]\w+")
_PUNCTUATION_OF_WORDS = re.compile(r"\(\?i?:|\(\?i\)|\\b|[()|]")


class Lexer:
    def __init__(self, grammar: Grammar, rules: Rules, contexts: Contexts, work: Work) -> None:
        self.terminals, self.ignored = grammar.terminals, grammar.ignored
        self.rules, self.contexts, self.work = rules, contexts, work
        self.nfas = {name: _nfa(grammar, name, work) for name in self.terminals}
        instructions = [instruction for nfa in self.nfas.values() for instruction in nfa.program]
        self.alphabet = Alphabet([_ASCII, _BLANKS, _LETTERS_AND_DIGITS, *(each.ranges for each in instructions)], work)
        self.blanks = self.alphabet.masks[_BLANKS]
        self.beginning = 1 << self.alphabet.beginning
        self.kinds = [self.alphabet.all | self.beginning]
        """The sets of previous characters that no lookbehind tells apart. `previous` is always one of them."""
        for mask in {self.alphabet.masks[ranges] for nfa in self.nfas.values() for ranges in _looked_back_at(nfa)}:
            self.kinds = [part for kind in self.kinds for part in (kind & mask, kind & ~mask) if part]
        self.first_kind = next(kind for kind in self.kinds if kind & self.beginning)
        self.matches, self.beginning_with = cache(self._matches), cache(self._beginning_with)
        self._without_rivals = cache(self._narrowed)
        self.patterns = [name for name, terminal in self.terminals.items() if terminal.pattern.type == "re"]
        self.keywords = self._keywords_by_name()
        self.all_keywords = frozenset(keyword for keywords in self.keywords.values() for keyword in keywords)
        self.related = self._related_strings()
        self.tried_with: defaultdict[str, set[frozenset[str]]] = defaultdict(set)
        for context in contexts:
            for name in context:
                self.tried_with[name].add(context)

    def reads(self, name: str, previous: int) -> Automaton:
        """For a terminal in a rule."""
        candidates = self.related.get(name, self.terminals)
        rivals = (other for other in candidates if any(other in context for context in self.tried_with[name]))
        return self._without_rivals(name, previous, frozenset((*rivals, *(self.ignored if self.contexts else ()))))

    def skips(self, name: str, previous: int, before: str) -> Automaton:
        """For an ignored terminal in front of the terminal `before`."""
        tried = {other for context in self.tried_with[before] for other in context.union(self.ignored)} - {END_OF_TEXT}
        # Free text takes the space before it as its own, which does no harm.
        rivals = (other for other in tried if self._overlap(name, other) and not self._is_free_text(other))
        return self._without_rivals(name, previous, frozenset(rivals))

    def can_end_in_letter(self, name: str) -> bool:
        """Or in a digit."""
        alphabet = self.alphabet
        states = self.matches(name, self.first_kind).exactly.states
        ends = {at for at, (_, edges) in enumerate(states) if edges and edges[-1][1] == alphabet.mark}
        last = ((2 << high) - (1 << low) for _, edges in states for low, high, target in edges if target in ends)
        return any(mask & alphabet.masks[_LETTERS_AND_DIGITS] for mask in last)

    def _matches(self, name: str, previous: int) -> Matches:
        return matches_of(self.nfas[name], previous, self.alphabet, self.work)

    def _beginning_with(self, names: frozenset[str]) -> Automaton:
        """The texts that begin with one of these terminals."""
        self.work.spend(5 * len(names))
        starts = [self.matches(name, kind).somehow for name in sorted(names - {END_OF_TEXT}) for kind in self.kinds]
        return union_of([*starts, self.alphabet.run_of(0)] if END_OF_TEXT in names else starts)

    def _narrowed(self, name: str, previous: int, rivals: frozenset[str]) -> Automaton:
        """A loss that would leave the terminal no use is passed over: such a grammar is written for Earley."""
        tokens = self.matches(name, previous).exactly
        losses = [*self._to_keywords(name, previous), *self._to_rivals(name, previous, rivals)]
        if losses:
            followers = self.rules.next_terminals.get(name)
            rest = self.beginning_with(followers.union(self.ignored)) if followers else self.alphabet.any_text
            # Beside [0-9]+, a pattern such as \d{4}-\d\d is of no use, though it keeps the digits of other scripts.
            usable = self.alphabet.after_mark(rest, self.alphabet.masks[_ASCII])
            if intersect(tokens, usable) == NO_TEXT:
                usable = self.alphabet.after_mark(rest, self.alphabet.all)
            for lost in losses:
                self.work.spend(10 + tokens.state_count // 2)
                if intersect(kept := difference(tokens, lost), usable) != NO_TEXT:
                    tokens = kept
        return tokens

    def _to_keywords(self, name: str, previous: int) -> Iterator[Automaton]:
        if name in self.keywords:
            yield union_of(self.matches(keyword, previous).exactly for keyword in self.keywords[name])
        for other, keywords in self.keywords.items() if self.ignored else ():
            if name in keywords:
                goes_on = self.alphabet.starting_with(self.alphabet.masks[_LETTERS_AND_DIGITS])
                yield intersect(
                    self._longer_or_shorter(other, previous), self.alphabet.after_mark(goes_on, self.alphabet.all)
                )

    def _to_rivals(self, name: str, previous: int, rivals: frozenset[str]) -> Iterator[Automaton]:
        for rival in sorted(rivals - {name}, key=self._order):
            self.work.spend(1)
            if not self._overlap(name, rival):
                continue
            if self._is_retyped(name, rival):
                yield self.matches(rival, previous).exactly
            elif self._is_retyped(rival, name):
                yield self._longer_or_shorter(rival, previous)
            elif self._order(rival) < self._order(name):
                yield self.alphabet.past_marks(self.matches(rival, previous).somehow)

    def _longer_or_shorter(self, name: str, previous: int) -> Automaton:
        """Where the terminal matches, but not up to the mark."""
        exactly, somehow = self.matches(name, previous)
        return difference(self.alphabet.past_marks(somehow), exactly)

    def _order(self, name: str) -> tuple[int, int, int, str]:
        terminal = self.terminals[name]
        return -terminal.priority, -terminal.pattern.max_width, -len(terminal.pattern.value), name

    def _overlap(self, name: str, other: str) -> bool:
        """Whether both may match at one place. Only their first characters are compared."""
        first, second = (self.beginning_with(frozenset((each,))).states[0].edges for each in (name, other))
        return any(low <= last and start <= high for low, high, _ in first for start, last, _ in second)

    def _is_retyped(self, pattern: str, string: str) -> bool:
        """lark lets a pattern match first, and then gives the token the type of a string that is all of it."""
        general, special = self.terminals[pattern], self.terminals[string]
        if (general.pattern.type, special.pattern.type) != ("re", "str") or pattern in self.ignored:
            return False
        return general.priority == special.priority and self._is_token(pattern, special.pattern.value)

    def _is_token(self, name: str, text: str) -> bool:
        self.work.spend(3)
        return accepts(self.matches(name, self.first_kind).exactly, self.alphabet.marked(text))

    def _is_free_text(self, name: str) -> bool:
        return self._is_token(name, " a a") or self._is_token(name, " A A")

    def _keywords_by_name(self) -> dict[str, list[str]]:
        """A keyword is a word or a choice of words. A name is a pattern for it and longer words, with no space."""
        words = {name: words for name in self.terminals if (words := self._words(name))}
        keywords = defaultdict(list)
        for name in self.patterns:
            for keyword in () if name in words or name in self.ignored else words:
                taken = (word for word in words[keyword] if self._is_token(name, word + word[-1]))
                if any(not self._is_token(name, f"{word} {word}") for word in taken):
                    keywords[name].append(keyword)
        return dict(keywords)

    def _words(self, name: str) -> list[str]:
        pattern = self.terminals[name].pattern
        words = _PUNCTUATION_OF_WORDS.sub("|", pattern.value).split("|") if pattern.type == "re" else [pattern.value]
        words = list(filter(None, words))
        is_keyword = all(map(_WORD.fullmatch, words))
        return [spelling for word in words for spelling in {word, word.lower(), word.upper()}] if is_keyword else []

    def _related_strings(self) -> dict[str, Iterable[str]]:
        """A string's possible rivals: the patterns, and the strings that begin with it or that it begins with."""
        folded = {
            name: each.pattern.value.lower() for name, each in self.terminals.items() if each.pattern.type == "str"
        }
        related = {name: set(self.patterns) for name in folded}
        prefixes: list[str] = []
        for name in sorted(folded, key=folded.__getitem__):
            prefixes = [other for other in prefixes if folded[name].startswith(folded[other])]
            self.work.spend(len(prefixes) + len(self.patterns))
            for other in prefixes:
                related[name].add(other)
                related[other].add(name)
            prefixes.append(name)
        return dict(related)


def _nfa(grammar: Grammar, name: str, work: Work) -> Nfa:
    pattern = grammar.terminals[name].pattern
    try:
        return Nfa(pattern.to_regexp(), work)
    except Unsupported as reason:
        shown = (pattern.raw or pattern.value)[:80] if name.startswith("__") else name
        raise ConstraintError(f"{grammar.source}: the terminal {shown}: {reason}.") from None


def _looked_back_at(nfa: Nfa) -> Iterator[Ranges]:
    """The classes of the lookbehinds that can see the character before the token."""
    program = nfa.program
    for at in reachable((nfa.start,), lambda at: () if program[at].kind is Kind.READ else program[at].targets):
        if program[at].kind is Kind.BEHIND:
            yield program[at].ranges
