"""One output as it is being generated: its tokens, matcher, budget and result. It knows no host."""

from __future__ import annotations

import codecs
import copy
from bisect import bisect_left
from itertools import accumulate
from typing import Any, Literal

import numpy as np

from .._constraint import Constraint
from .._engine.matcher import Matcher
from .._engine.vocabulary import Vocabulary
from .._errors import BudgetError
from .._quotes import spans_of
from .model import EncodedPrompt, Logits
from .options import Settings
from .result import Result
from .sampling import Sampler
from .stops import Stops


class Generation:
    """Made by `Call.start`. With no constraint and no matcher it is free text."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        constraint: Constraint[Any] | None,
        matcher: Matcher | None,
        prompt: EncodedPrompt,
        max_tokens: int,
        settings: Settings,
        seed: int | None,
    ) -> None:
        self.prompt = prompt
        self.max_tokens = max_tokens
        self.tokens: list[int] = []
        """The output so far, with its end token."""
        self._vocabulary = vocabulary
        self._constraint = constraint
        self._matcher = matcher
        self._settings = settings
        self._sampler = Sampler(settings.sampling, seed)
        self._stops = Stops(settings.stop, constraint)
        self._stopped_at: int | None = None
        self._searched = 0
        self._pieces: list[bytes] = []
        self._read_partial = str if constraint is None else constraint._partial_reader()

    @property
    def is_finished(self) -> bool:
        return self._has_ended or len(self.tokens) >= self.max_tokens

    @property
    def text(self) -> str:
        """A character that is only partly there is left out until it is whole."""
        return codecs.utf_8_decode(b"".join(self._pieces), "replace", False)[0][: self._stopped_at]

    def step(self, logits: Logits) -> None:
        """Picks the next token and takes it. Overwrites `logits`."""
        self.advance(self._sampler.pick(self.scores(logits), len(self.tokens)))

    def scores(self, logits: Logits) -> Logits:
        """Applies the bias, the penalties and the mask, in place."""
        self._sampler.adjust(logits, self.tokens)
        if self._matcher is not None:
            self._matcher._mask_logits(logits)
        return logits

    def advance(self, token: int) -> None:
        """Raises TokenError, and changes nothing, if the constraint forbids the token."""
        vocabulary = self._vocabulary
        if self._matcher is not None:
            self._matcher.advance(token)
        self.tokens.append(token)
        # A special token is its spelling where a constraint names it, and adds nothing to free text.
        is_shown = self._matcher is not None or (token < len(vocabulary) and vocabulary.pieces[token] is not None)
        self._pieces.append(vocabulary._spelling(token) if is_shown else b"")
        if self._stops and self._stopped_at is None:
            text = self.text
            self._stopped_at, self._searched = self._stops.find(text, self._searched), len(text)

    def take_forced(self) -> None:
        """Takes the tokens that need no model to choose them, so that they cost one pass together."""
        matcher, bias = self._matcher, self._settings.sampling.logit_bias
        if matcher is None or not self._settings.fast_forward:
            return
        while not self.is_finished and (forced := matcher.forced_tokens()):
            for token in forced:
                if self.is_finished or bias.get(token, 0) < 0:
                    return
                self.advance(token)
        # Where only the budget forces the end, the model is still asked: the finish reason depends on its wish.
        if not self.is_finished and matcher.is_complete and self._only_ends(matcher) and not matcher._budget_binds():
            self.advance(self._vocabulary.end_tokens[0])

    def rollback(self, count: int) -> None:
        """Takes back the last `count` tokens."""
        if count:
            if self._matcher is not None:
                self._matcher.rollback(count)
            del self.tokens[-count:], self._pieces[-count:]
            if self._stops:
                self._stopped_at, self._searched = None, 0
                self._stopped_at = self._stops.find(self.text)

    def fork(self) -> Generation:
        """An independent copy."""
        fork = copy.copy(self)
        fork.tokens, fork._pieces, fork._matcher = self.tokens.copy(), self._pieces.copy(), copy.copy(self._matcher)
        return fork

    def partial(self) -> Result[Any]:
        text = self._stops.settled(self.text)
        return Result(self._read_partial(text), text, self._tokens_of(text), None)

    def result(self) -> Result[Any]:
        """Raises BudgetError if a host stopped before the text was whole, and ParseError if a validator refuses it."""
        text, matcher = self.text, self._matcher
        tokens = self._tokens_of(text)
        if self._constraint is None or matcher is None:
            return Result(text, text, tokens, "stop" if self._has_ended else "length")
        if self._stopped_at is None and not matcher.is_complete:
            raise BudgetError(f"The tokens ran out before the text was complete. The text so far: {text!r}", text)
        reason: Literal["stop", "budget"] = "stop" if self._has_ended and not matcher._was_steered else "budget"
        return Result(self._constraint._value(text), text, tokens, reason, spans=spans_of(self._constraint, text))

    @property
    def _has_ended(self) -> bool:
        return self._stopped_at is not None or self._has_end_token

    @property
    def _has_end_token(self) -> bool:
        return bool(self.tokens) and self.tokens[-1] in self._vocabulary.end_tokens

    def _tokens_of(self, text: str) -> list[int]:
        """The last of them may reach into a stop string."""
        if self._stops and (self._stopped_at is not None or text != self.text):
            return self.tokens[: bisect_left([0, *accumulate(map(len, self._pieces))], len(text.encode()))]
        return self.tokens[: len(self.tokens) - self._has_end_token]

    def _only_ends(self, matcher: Matcher) -> bool:
        mask = np.empty(self._vocabulary._mask_words, np.int32)
        matcher.fill_mask(mask)
        return int.from_bytes(mask.tobytes(), "little").bit_count() == len(self._vocabulary.end_tokens)
