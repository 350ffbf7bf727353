"""Spends a budget on the values that matter, where nobody has seen the output before it is finished.

A mask can only look ahead to the shortest ending, so it lets an early text take all that the later values need. Here
the model writes its own answer instead, past `max_tokens` if it must, and that answer is then shortened to fit. The
later values are thus the ones that it writes with no budget.

The overrun has a limit: about twice the budget, or the room in the context. If the answer reaches it, the model goes
back. What it has written is shortened, a value that has no end is closed, and it goes on from there.
"""

from __future__ import annotations

import json
import math
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._constraint import Constraint
from ..._engine.matcher import Matcher
from ..._engine.tables import TokenTables
from ..._errors import BudgetError, TokenError
from ..._places import Place
from ..model import Logits
from .hurried import changed_values, steered_values
from .shortening import Shortener, is_long_beside, is_prose

if TYPE_CHECKING:
    from ..generation import Generation

_MOST_RETURNS = 4
# So that an answer of twice the budget ends without being steered.
_SLACK = 16
_STEPS_BETWEEN_LOOKS = 8
_FEWEST_ITEMS_OF_AN_ENDLESS_ARRAY = 3
_CLOSERS = {"string": '"', "array": "]", "object": "}"}
_WHOLE_CHARACTERS = re.compile(r'"(?:[^\\]|\\[^u]|\\u[dD][89abAB]..\\u....|\\u(?![dD][89abAB])....)*', re.DOTALL)


class FairBudget:
    """For one generation. `context_room` is how many tokens fit after its prompt."""

    def __init__(self, constraint: Constraint[Any], tables: TokenTables, max_tokens: int, context_room: int | None):
        self.room = 2 * max_tokens + _SLACK
        """The most tokens that the generation holds at any time."""
        self.room = self.room if context_room is None else min(self.room, context_room)
        self._has_begun = False
        self._constraint = constraint
        self._tables = tables
        self._max_tokens = max_tokens
        self._next_look = max_tokens
        self._returns_left = _MOST_RETURNS
        self._is_settled = False
        self._hurried: list[str] = []
        self._unshortened = self._shortened = ""
        """The beginning of the answer as the model wrote it, and as it now stands in the generation."""
        self._closer: tuple[int, bytes] | None = None
        """The token at this position has to begin with this byte."""
        self._own_answer: str | None = None

    def hurried(self, text: str) -> list[str]:
        """The values of the finished `text` that are not as the model wrote them."""
        if self._own_answer is None:
            return self._hurried
        return [*changed_values(self._constraint, self._own_answer, text), *self._hurried]

    def before_step(self, generation: Generation, logits: Logits) -> None:
        if not self._has_begun:
            self._has_begun = True
            generation.rewrite(generation.tokens.copy(), self._tables.matcher(max_tokens=self.room))
        if self._closer is not None:
            (position, closer), self._closer = self._closer, None
            if position == len(generation.tokens):
                self._leave_only_closers(generation, logits, closer)

    def _leave_only_closers(self, generation: Generation, logits: Logits, closer: bytes) -> None:
        """The model closes the value itself, since it knows best what follows in the same token."""
        vocabulary = generation._vocabulary
        mask = np.empty(vocabulary._mask_words, np.int32)
        _matcher_of(generation).fill_mask(mask)
        allowed = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist()
        closing = [token for token in allowed if vocabulary._spelling(token).startswith(closer)]
        kept = logits[closing]
        if np.isfinite(kept).any():
            logits[:] = -math.inf
            logits[closing] = kept

    def review(self, generation: Generation) -> None:
        """Called whenever the output has grown."""
        if self._is_settled or not self._has_begun or generation.is_on_detour:
            return
        count = len(generation.tokens)
        if self._returns_left and _matcher_of(generation)._was_steered and self._go_back(generation):
            return
        if generation.is_finished:
            if count > self._max_tokens or self._shortened:
                self._hurried += steered_values(self._constraint, _matcher_of(generation))
                self._settle(generation, self._as_written(generation.text))
            self._is_settled = True
        elif count >= self._next_look:
            self._stop_if_nothing_follows(generation)

    def _as_written(self, text: str) -> str:
        """`text`, with all that going back has taken from it."""
        if text.startswith(self._shortened):
            return self._unshortened + text[len(self._shortened) :]
        # A repair has changed that beginning, so the cuts in it are for good.
        self._hurried += changed_values(self._constraint, self._unshortened, self._shortened)
        return text

    def _stop_if_nothing_follows(self, generation: Generation) -> None:
        """The overrun is of no use outside JSON, or in a long text that is the last value of all."""
        self._next_look = self.room
        text = self._as_written(generation.text)
        places = [place for place in self._constraint._places(text) if place.is_json]
        if not places:
            return self._finish_in_a_hurry(generation, generation.tokens.copy())
        if places[-1].kind != "string" or places[-1].is_complete:
            return None
        scanner, closed = self._constraint._scanner, _up_to_whole_characters(text, places[-1]) + '"'
        for place in reversed(places[:-1]):
            if not place.is_complete:
                if scanner.is_viable(closed + ","):
                    return None
                closed += _CLOSERS[place.kind]
        if scanner.mismatch(closed) is not None:
            return None
        spare = self._max_tokens - self._size(generation, Shortener(self._constraint, closed).compact)
        if not _ends_in_long_text(text, places):
            spare = max(spare, _STEPS_BETWEEN_LOOKS)
        if spare > 0:
            self._next_look = len(generation.tokens) + int(spare)
            return None
        self._hurried.append(places[-1].pointer)
        return self._settle(generation, closed)

    def _go_back(self, generation: Generation) -> bool:
        """Makes room for half the budget, at the token where the limit first removed the model's best one."""
        count = min(_matcher_of(generation)._wishes)
        text = self._as_written(b"".join(generation._pieces[:count]).decode(errors="ignore"))
        text, endless = self._without_endless_value(text)
        closer = "" if endless is None else _CLOSERS[endless.kind]
        target = count - max(self._max_tokens // 2, 1)
        shortener = Shortener(self._constraint, text + closer)
        shortened = shortener.shortened(lambda each: self._size(generation, each) <= target, gently=True)
        shortened = shortened.removesuffix(closer)
        tokens = generation.tokens_for(shortened)
        fresh = self._tables.matcher(max_tokens=self.room)
        if tokens is None or len(tokens) >= count or not _takes(fresh, tokens):
            self._returns_left = 0
            return False
        generation.rewrite(tokens, fresh)
        self._returns_left -= 1
        self._unshortened, self._shortened = text, shortened
        if endless is not None:
            self._hurried.append(endless.pointer)
            self._closer = len(tokens), closer.encode()
        return True

    def _without_endless_value(self, text: str) -> tuple[str, Place | None]:
        """The array or string that `text` ends in, if it is what took the room, and `text` up to where it can close."""
        places, is_viable = self._constraint._places(text), self._constraint._scanner.is_viable
        for array in reversed(places):
            if array.kind == "array" and not array.is_complete and array.start < len(text) / 2:
                items = [
                    each for each in places if each.is_complete and each.pointer.rpartition("/")[0] == array.pointer
                ]
                if len(items) >= _FEWEST_ITEMS_OF_AN_ENDLESS_ARRAY and is_viable(text[: items[-1].end] + "]"):
                    return text[: items[-1].end], array
        if _ends_in_long_text(text, places) and is_viable((kept := _up_to_whole_characters(text, places[-1])) + '"'):
            return kept, places[-1]
        return text, None

    def _settle(self, generation: Generation, answer: str) -> None:
        self._own_answer = answer
        end = generation._vocabulary.end_tokens[0]
        text = Shortener(self._constraint, answer).shortened(
            lambda each: self._size(generation, each) < self._max_tokens
        )
        tokens = generation.tokens_for(text)
        if tokens and len(tokens) < self._max_tokens and _takes(free := self._tables.matcher(), [*tokens, end]):
            self._is_settled = True
            generation.rewrite([*tokens, end], free)
        else:
            self._finish_in_a_hurry(generation, tokens or generation.tokens.copy())

    def _finish_in_a_hurry(self, generation: Generation, tokens: list[int]) -> None:
        """Keeps as many of `tokens` as the budget allows, and leaves the rest to the model and the budget's masks."""
        self._is_settled = True
        generation.rewrite(tokens, self._tables.matcher(max_tokens=self._max_tokens))

    def _size(self, generation: Generation, text: str) -> float:
        tokens = generation.tokens_for(text)
        return math.inf if tokens is None else len(tokens)


def _matcher_of(generation: Generation) -> Matcher:
    assert generation._matcher is not None
    return generation._matcher


def _takes(matcher: Matcher, tokens: list[int]) -> bool:
    """Leaves the matcher at its start."""
    try:
        for token in tokens:
            matcher.advance(token)
    except (TokenError, BudgetError):
        return False
    finally:
        matcher.rollback(matcher._token_count)
    return True


def _ends_in_long_text(text: str, places: list[Place]) -> bool:
    """Whether `text` ends in an open string that would be among the first to be shortened."""
    if not places or (last := places[-1]).kind != "string" or last.is_complete:
        return False
    value = json.loads(_up_to_whole_characters(text, last)[last.start :] + '"')
    longest = max(each.end - each.start for each in places if each.kind == "string")
    return is_prose(value) and is_long_beside(last.end - last.start, longest)


def _up_to_whole_characters(text: str, string: Place) -> str:
    """`text`, which ends in the open `string`, without half an escape."""
    whole = _WHOLE_CHARACTERS.match(text, string.start)
    return text[: whole.end() if whole else None]
