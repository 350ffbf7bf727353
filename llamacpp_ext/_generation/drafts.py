"""Guesses the next tokens with no second model, so that one pass can check several.

A guess comes from a habit, which is what the model last wrote under the same mask after the same token, or from an
earlier place where the end of the output stands: in the prompt, or in the output itself. Every token that the model
picks scores all guesses, whether or not they were used, so each kind of guess has a measured chance. A draft goes on
while that chance pays for its tokens.

The logits are the model's own and every token is picked as usual, so a draft changes the cost and never the choice.
"""

from __future__ import annotations

import weakref
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from .._engine.tables import TokenTables
from .._engine.vocabulary import Vocabulary
from .._errors import Error
from .generation import Generation
from .model import shared_length

# On a CPU, a pass costs about as much as this many further tokens in it.
_PASS_COST = 3.5
_LONGEST_DRAFT = 12
_LONGEST_MATCH = 4
_REPEAT_LENGTHS = (2, 4, 8)
_FARTHEST_REPEAT = 512
_MOST_HABITS = 50_000
# A chance is an average that weighs this many of the latest guesses, so that it follows a change of task.
_MEMORY = 64


class _Guess(NamedTuple):
    token: int
    kind: str | int
    """A habit's latest hits and misses, such as "+-+", or how many of the output's last tokens were found in the
    prompt. That number is negative if they were found in the output."""


class _Experience:
    """What one model has written, and how often each kind of guess was right. A race between threads costs a guess."""

    def __init__(self) -> None:
        self.habits: dict[tuple[int, int], _Guess] = {}
        self._chances: dict[str | int, tuple[float, int]] = {}

    def chance(self, guess: _Guess) -> float:
        return self._chances.get(guess.kind, (0.0, 0))[0]

    def score(self, guess: _Guess, token: int) -> None:
        chance, count = self._chances.get(guess.kind, (0.0, 1))
        count = min(count + 1, _MEMORY)
        self._chances[guess.kind] = (chance + ((guess.token == token) - chance) / count, count)

    def note(self, situation: tuple[int, int], token: int) -> None:
        """A habit that held the last time survives one miss."""
        habit = self.habits.get(situation)
        if habit is None:
            if len(self.habits) >= _MOST_HABITS:
                self.habits.clear()
            self.habits[situation] = _Guess(token, "")
            return
        record = str(habit.kind)
        kept = habit.token if record.endswith("+") else token
        self.habits[situation] = _Guess(kept, record[-3:] + ("+" if habit.token == token else "-"))


_experiences: weakref.WeakKeyDictionary[Vocabulary, _Experience] = weakref.WeakKeyDictionary()


class Drafter:
    """Follows one generation with a matcher of its own."""

    def __init__(self, generation: Generation, tables: TokenTables) -> None:
        self._vocabulary = vocabulary = generation._vocabulary
        self._experience = _experiences.setdefault(vocabulary, _Experience())
        self._matcher = tables.matcher()  # With no budget, since an answer may overrun it to be shortened.
        self._room = generation.room
        self._prompt = generation.prompt.tokens
        self._tokens: list[int] = []
        self._mask = np.empty(vocabulary._mask_words, np.int32)

    @classmethod
    def of(cls, generation: Generation) -> Drafter | None:
        """None for free text, and for a dynamic constraint, whose callback must see only what was really written."""
        tables, matcher = generation._tables, generation._matcher
        return None if tables is None or matcher is None or matcher._tables.callbacks else cls(generation, tables)

    def learn(self, tokens: list[int]) -> None:
        """The model has just picked the last of `tokens`."""
        if tokens and self._follow(tokens[:-1]):
            with suppress(Error):
                situation = self._situation()
                for guess in self._guesses(situation):
                    self._experience.score(guess, tokens[-1])
                self._experience.note(situation, tokens[-1])

    def draft(self, tokens: list[int], load: int) -> tuple[list[int], list[int]]:
        """What may follow `tokens` in a pass that `load` sequences share, and where the output's forced tokens are."""
        if not self._follow(tokens):
            return [], []
        forced = []
        # A drafted token costs 1. If it is right, that cost was due anyway, and it saves its share of a pass.
        worthwhile, chance = 1 / (1 + _PASS_COST / load), 1.0
        longest = min(len(tokens) + _LONGEST_DRAFT, self._room - 1)
        with suppress(Error):
            while len(self._tokens) < longest:
                guess = max(self._guesses(self._situation()), key=self._experience.chance, default=None)
                if guess is None or guess.token in self._vocabulary.end_tokens:
                    break
                chance *= self._experience.chance(guess)
                if chance < worthwhile:
                    break
                self._advance(guess.token)
                for token in self._matcher.forced_tokens():
                    self._advance(token)
                    forced.append(len(self._tokens) - 1)
        return self._tokens[len(tokens) : longest], [at for at in forced if at < longest]

    def _follow(self, tokens: list[int]) -> bool:
        """Moves the matcher to `tokens`. If that fails, the generation's own matcher reports what matters."""
        shared = shared_length(self._tokens, tokens)
        try:
            if shared < len(self._tokens):
                self._matcher.rollback(len(self._tokens) - shared)
                del self._tokens[shared:]
            for token in tokens[shared:]:
                self._advance(token)
        except Error:
            return False
        return True

    def _advance(self, token: int) -> None:
        self._matcher.advance(token)
        self._tokens.append(token)

    def _situation(self) -> tuple[int, int]:
        """The mask stands for the place in the grammar, and is the same in every constraint of the same shape."""
        self._matcher.fill_mask(self._mask)
        return hash(self._mask.tobytes()), self._tokens[-1] if self._tokens else -1

    def _guesses(self, situation: tuple[int, int]) -> Iterator[_Guess]:
        """Those that the mask of `situation` allows."""
        for guess in (self._experience.habits.get(situation), self._copied(), self._repeated()):
            if guess is not None and self._mask.item(guess.token >> 5) >> (guess.token & 31) & 1:
                yield guess

    def _copied(self) -> _Guess | None:
        """Compares bytes, since a value after a quotation mark has other tokens than the same words after a space."""
        text, ends = self._source
        suffix, matched, end = b"", 0, -1
        for token in self._tokens[: -_LONGEST_MATCH - 1 : -1]:
            suffix = self._vocabulary._spelling(token) + suffix
            if (found := text.rfind(suffix)) < 0:
                break
            matched, end = matched + 1, found + len(suffix)
        if not 0 < end < len(text):
            return None
        rest = text[end : ends[bisect_right(ends, end)]]
        token = self._vocabulary._find(rest)
        return None if token < 0 else _Guess(token, matched)

    def _repeated(self) -> _Guess | None:
        """What followed the output's last tokens when the model wrote them before."""
        tokens, guess = self._tokens, None
        text, width = array("i", tokens[-_FARTHEST_REPEAT:]).tobytes(), array("i").itemsize
        for matched in _REPEAT_LENGTHS if tokens else ():
            found = text.rfind(text[-matched * width :], 0, len(text) - width)
            if found < 0 or found % width:
                break
            guess = _Guess(tokens[(found - len(text)) // width + matched], -matched)
        return guess

    @cached_property
    def _source(self) -> tuple[bytes, list[int]]:
        """The prompt's bytes, and where each of its tokens ends. An image's positions may hold ids of no token."""
        pieces = self._vocabulary.pieces
        spellings = [pieces[token] or b"" for token in self._prompt if 0 <= token < len(pieces)]
        return b"".join(spellings), list(accumulate(map(len, spellings)))
