"""Joins a chat format to the loop: where the prompt ends, and the parts of a result."""

from __future__ import annotations

import weakref
from bisect import bisect_left, bisect_right
from dataclasses import replace
from itertools import accumulate
from typing import Any

from .._chat.plan import Plan
from .._chat.turn import CallReader, Turn
from .._compose.thinking import Thinking
from .._constraint import Constraint
from .._engine.token_roles import VISIBLE_TAGS
from .._engine.vocabulary import Vocabulary
from .generation import Generation
from .images import Images
from .model import EncodedPrompt, Logits, Model
from .options import Settings
from .prompt_endings import ending_of, with_ending
from .result import Result
from .thoughts import ThoughtCloser

_sealed: weakref.WeakKeyDictionary[Vocabulary, Vocabulary | None] = weakref.WeakKeyDictionary()


def plan_for(model: Model, answer: Constraint[Any] | None, settings: Settings) -> Plan:
    template = model.chat_template(with_tools=settings.chat.tools is not None)
    return Plan(template, answer, settings.chat, settings.chat_template_kwargs, model.vocabulary._special_tokens)


def encoded(model: Model, plan: Plan, prompt: str | list[dict[str, Any]], images: Images | None) -> EncodedPrompt:
    plan.options.check_prompt(prompt)
    if isinstance(prompt, str):
        return placed(model.encode(prompt, images, {}), plan, model.vocabulary, is_chat=False)
    messages, variables = plan.for_template(prompt)
    return placed(model.encode(messages, images, variables), plan, model.vocabulary, is_chat=True)


def placed(prompt: EncodedPrompt, plan: Plan, vocabulary: Vocabulary, *, is_chat: bool) -> EncodedPrompt:
    """`prompt`, ending where the model is to begin, and with the constraint for what it writes there."""
    if not is_chat and plan.leaves_raw_prompts:
        return prompt
    ending = ending_of(prompt.tokens, vocabulary)
    # Images have been evaluated together with their text, which can then no longer change.
    if prompt.media is None:
        cut, added, constraint = plan.place(ending, is_chat=is_chat, can_edit=True)
        tokens = with_ending(prompt.tokens, len(ending[len(ending) - cut :].encode()), added, vocabulary)
        if tokens:
            return replace(prompt, tokens=tokens, turn=constraint)
    return replace(prompt, turn=plan.place(ending, is_chat=is_chat, can_edit=False).constraint)


def vocabulary_for(plan: Plan, vocabulary: Vocabulary) -> Vocabulary:
    """With the template's markers as control tokens. Some vocabularies give them as text, which any string may hold."""
    if not plan.visible_markers:
        return vocabulary
    if vocabulary not in _sealed:
        markers = {tag.encode(): tag for tag in (*VISIBLE_TAGS, "<|end|>")}
        found = {markers[piece]: token for token, piece in enumerate(vocabulary.pieces) if piece in markers}
        _sealed[vocabulary] = None
        if found:
            special = vocabulary._special_tokens | found
            sealed = _sealed[vocabulary] = Vocabulary(
                vocabulary.pieces, end_tokens=vocabulary.end_tokens, special_tokens=special
            )
            sealed._encode = vocabulary._encode
    return _sealed[vocabulary] or vocabulary


class TurnResults:
    """Takes the results of one output apart, if its constraint is a whole turn."""

    def __init__(self, constraint: Constraint[Any] | None) -> None:
        self._constraint = constraint
        calls = constraint.shape.calls if isinstance(constraint, Turn) else None
        self._read_calls = CallReader({} if calls is None else calls.tools)

    def __call__(self, result: Result[Any], token_starts: list[int] | None) -> Result[Any]:
        """`token_starts` are the offsets of the result's tokens in its text, in bytes, if they are known."""
        turn, text, is_whole = self._constraint, result.text, result.finish_reason is not None
        if isinstance(turn, Thinking):
            reasoning, content = turn.split(text)
            return replace(result, reasoning=reasoning, _content=content)
        if not isinstance(turn, Turn):
            return result
        parts = turn.parts(text, is_whole)
        if token_starts is None:
            tokens = [] if (text[: parts.start] + text[parts.end :]).strip() else result.tokens
        else:
            start, end = len(text[: parts.start].encode()), len(text[: parts.end].encode())
            first, last = max(bisect_right(token_starts, start) - 1, 0), bisect_left(token_starts, end)
            tokens = result.tokens[first:last] if start < end else []
        is_cut = result.finish_reason == "budget" and turn.shape.answer is None and not parts.calls
        return replace(
            result,
            text=text[parts.start : parts.end],
            tokens=tokens,
            finish_reason="length" if is_cut else result.finish_reason,
            reasoning=parts.reasoning,
            tool_calls=self._read_calls(parts.calls, is_whole=is_whole),
            _content=parts.content,
            _other_tokens=len(result.tokens) - len(tokens),
        )


class TurnGeneration(Generation):
    """An output with thoughts, calls or delimiters around its answer."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        turn = self._constraint
        self._results = TurnResults(turn)
        self._closer = ThoughtCloser(turn) if isinstance(turn, Turn) and turn.shape.closing else None

    def step(self, logits: Logits) -> None:
        closing = self._closer.tokens(self._matcher, logits) if self._closer and self._matcher else []
        for token in closing:
            self.advance(token)
        if not closing:
            super().step(logits)

    def scores(self, logits: Logits) -> Logits:
        if self._closer and self._matcher:
            self._closer.steer(self._matcher, logits)
        return super().scores(logits)

    def partial(self) -> Result[Any]:
        return self._results(super().partial(), self._token_starts())

    def result(self) -> Result[Any]:
        return self._results(super().result(), self._token_starts())

    def _token_starts(self) -> list[int]:
        return [0, *accumulate(map(len, self._pieces))]
