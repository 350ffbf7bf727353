"""One output as it is being generated: its tokens, matcher, budget and result. It knows no host."""

from __future__ import annotations

import codecs
import copy
from bisect import bisect_left
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, Literal

import numpy as np

from .._constraint import Constraint
from .._engine.matcher import Matcher
from .._engine.tables import TokenTables
from .._engine.vocabulary import Vocabulary
from .._errors import BudgetError, TokenError
from .._places import text_places
from .._quotes import spans_of
from .._work import checkpoint
from .budget.fairness import FairBudget
from .budget.hurried import owning_up, steered_values
from .budget.shortening import can_be_edited
from .confidence import Confidence
from .model import EncodedPrompt, Logits, shared_length
from .options import Settings
from .repair.detours import Detours
from .respelling import respelled
from .result import Result
from .sampling import Sampler
from .stops import Stops


class Generation:
    """Made by `Call.start`. With no constraint and no tables it is free text."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        constraint: Constraint[Any] | None,
        tables: TokenTables | None,
        prompt: EncodedPrompt,
        max_tokens: int,
        settings: Settings,
        seed: int | None,
        can_go_back: bool = True,
        context_room: int | None = None,
    ) -> None:
        self.prompt = prompt
        self.max_tokens = max_tokens
        self.tokens: list[int] = []
        """The output so far, with its end token. During a detour the last few are not part of the text."""
        self._vocabulary = vocabulary
        self._constraint = constraint
        self._tables = tables
        self._matcher = None if tables is None else tables.matcher(max_tokens=max_tokens)
        self._settings = settings
        self._sampler = Sampler(settings.sampling, seed)
        self._stops = Stops(settings.stop, constraint)
        self._stopped_at: int | None = None
        self._searched = 0
        self._pieces: list[bytes] = []
        self._read_partial = str if constraint is None else constraint._partial_reader()
        self._detours: Detours | None = None
        self._fairness: FairBudget | None = None
        if can_go_back and constraint is not None and tables is not None and can_be_edited(constraint):
            self._detours = Detours(constraint, vocabulary, settings.sampling, seed)
            self._fairness = FairBudget(constraint, tables, max_tokens, context_room)
        self._confidence = Confidence(vocabulary) if settings.confidence else None
        self.room = max_tokens if self._fairness is None else self._fairness.room
        """The most tokens that `step` makes it hold before it goes back."""

    @property
    def is_finished(self) -> bool:
        limit = self.max_tokens if self._matcher is None else self._matcher._max_tokens
        return self._has_ended or len(self.tokens) >= (limit or self.max_tokens)

    @property
    def is_on_detour(self) -> bool:
        return len(self.tokens) > len(self._pieces)

    @property
    def text(self) -> str:
        """A character that is only partly there is left out until it is whole."""
        return codecs.utf_8_decode(b"".join(self._pieces), "replace", False)[0][: self._stopped_at]

    def step(self, logits: Logits) -> None:
        """Picks the next token and takes it. Overwrites `logits`."""
        self._sampler.adjust(logits, self.tokens)
        if self._fairness is not None:
            self._fairness.before_step(self, logits)
        if self._detours is None or not self._detours.step(self, logits):
            self.pick(logits)
        self._review()

    def pick(self, logits: Logits) -> None:
        """Takes one of the tokens that the mask allows, given logits that have their bias and penalties."""
        if self._matcher is not None:
            self._matcher._mask_logits(logits)
        token = self._sampler.pick(logits, len(self.tokens))
        if self._confidence is not None:
            self._confidence.observe(self.tokens, logits, token)
        self.advance(token)

    def scores(self, logits: Logits) -> Logits:
        """Applies the bias, the penalties and the mask, in place."""
        self._sampler.adjust(logits, self.tokens)
        if self._matcher is not None:
            self._matcher._mask_logits(logits)
        if self._confidence is not None:
            self._confidence.observe(self.tokens, logits)
        return logits

    def advance(self, token: int) -> None:
        """Raises TokenError, and changes nothing, if the constraint forbids the token."""
        checkpoint()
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
        if self._matcher is not None and self._settings.fast_forward and not self.is_on_detour:
            self._take_forced(self._matcher)
        self._review()

    def _review(self) -> None:
        if self._fairness is not None:
            self._fairness.review(self)

    def _take_forced(self, matcher: Matcher) -> None:
        bias = self._settings.sampling.logit_bias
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

    def tokens_for(self, text: str) -> list[int] | None:
        """Tokens that spell `text` in place of the output's own. None if there are none, or `logit_bias` bans one."""
        own, bias = self.tokens[: len(self._pieces) - self._has_end_token], self._settings.sampling.logit_bias
        tokens = respelled(self._vocabulary, own, text)
        return None if tokens and any(bias.get(token, 0) < 0 for token in set(tokens) - set(own)) else tokens

    def rewrite(self, tokens: list[int], matcher: Matcher | None = None) -> None:
        """Goes back, and takes as many of `tokens` as are allowed. `matcher`, at its start, replaces the output's."""
        if self._confidence is not None:
            self._confidence.carry(self._confidences(self.text))
        self.rollback(len(self.tokens) - (shared_length(self.tokens, tokens) if matcher is None else 0))
        self._matcher = self._matcher if matcher is None else matcher
        with suppress(TokenError, BudgetError):
            for token in tokens[len(self.tokens) :]:
                self.advance(token)

    def fork(self) -> Generation:
        """An independent copy."""
        fork = copy.copy(self)
        fork.tokens, fork._pieces, fork._matcher = self.tokens.copy(), self._pieces.copy(), copy.copy(self._matcher)
        return fork

    def partial(self) -> Result[Any]:
        """What has been shown can no longer be repaired or shortened. A stream takes one before its first step."""
        text, self._fairness = self._stops.settled(self.text), None
        if self._detours is not None:
            self._detours.repairer.fixed_text = text
        return Result(self._read_partial(text), text, self._tokens_of(text), None)

    def result(self) -> Result[Any]:
        """Raises BudgetError if a host stopped before the text was whole, and ParseError if a validator refuses it."""
        text, matcher = self.text, self._matcher
        tokens, on_budget = self._tokens_of(text), self._settings.on_budget
        confidence = self._confidences(text) if self._settings.confidence else {}
        made = partial(Result, confidence=confidence, _prompt_tokens=self.prompt.size)
        if self._constraint is None or matcher is None:
            free = made(text, text, tokens, "stop" if self._has_ended else "length")
            return owning_up(free, [] if self._has_ended else [""], on_budget)
        if self._stopped_at is None and not matcher.is_complete:
            raise BudgetError(f"The tokens ran out before the text was complete. The text so far: {text!r}", text)
        reason: Literal["stop", "budget"] = "stop" if self._has_ended and not matcher._was_steered else "budget"
        hurried = [
            *(self._fairness.hurried(text) if self._fairness else ()),
            *steered_values(self._constraint, matcher),
        ]
        # A refusal for hurry comes before a validator's, which the hurry may have caused.
        result = owning_up(made(None, text, tokens, reason), hurried, on_budget)
        return replace(result, value=self._constraint._value(text), spans=spans_of(self._constraint, text))

    def _confidences(self, text: str) -> dict[str, float]:
        if self._confidence is None:
            return {}
        places = text_places(text) if self._constraint is None else self._constraint._places(text)
        return self._confidence.of_values(self.tokens, self._pieces, places)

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
        return self.tokens[: len(self._pieces) - self._has_end_token]

    def _only_ends(self, matcher: Matcher) -> bool:
        mask = np.empty(self._vocabulary._mask_words, np.int32)
        matcher.fill_mask(mask)
        return int.from_bytes(mask.tobytes(), "little").bit_count() == len(self._vocabulary.end_tokens)
