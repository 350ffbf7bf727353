"""Brings a model's thoughts to an end: in time for the answer, and when the model has finished them."""

from __future__ import annotations

import math
from dataclasses import replace

from .._chat.turn import Turn
from .._engine.matcher import Matcher
from .._errors import TokenError
from .model import Logits
from .prompt_endings import tokenized


def thought_room(limit: int | None, max_tokens: int, needed: int) -> int:
    """The most tokens of thought, given that the shortest turn takes `needed`.

    The shortest answer is rarely the right one, so a quarter of what is spare is kept for it.
    """
    spare = max(max_tokens - needed, 0)
    return limit if limit is not None and limit < spare else spare * 3 // 4


def with_room_for_answer(turn: Turn, max_tokens: int, needed: int) -> Turn:
    if not turn.shape.closing:
        return turn
    return Turn(replace(turn.shape, thought_limit=thought_room(turn.shape.thought_limit, max_tokens, needed)))


class ThoughtCloser:
    """A model that wants to end its turn inside its thoughts has finished them. Under a mask alone it rambles on."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._begun: dict[tuple[int, ...], list[int]] = {}
        """For each output that stands inside a closing, the rest of that closing."""

    def tokens(self, matcher: Matcher, logits: Logits) -> list[int]:
        """What closes the thoughts, if that is due."""
        turn, vocabulary = self._turn, matcher._vocabulary
        if int(logits.argmax()) not in vocabulary.end_tokens or turn.end_of_thoughts in matcher.text:
            return []
        for closing in (turn.shape.closing.rstrip(" "), turn.end_of_thoughts):
            tokens, trial = tokenized(closing, vocabulary), matcher.fork()
            try:
                for token in tokens:
                    trial.advance(token)
            except TokenError:
                continue
            return tokens
        return []

    def steer(self, matcher: Matcher, logits: Logits) -> None:
        """For a host's own loop, which takes a token at a time: leaves only the closing's next one in `logits`."""
        rest = (self._begun and self._begun.get(tuple(matcher._tokens))) or self.tokens(matcher, logits)
        if rest:
            self._begun[(*matcher._tokens, rest[0])] = rest[1:]
            logits[:] = -math.inf
            logits[rest[0]] = 0
