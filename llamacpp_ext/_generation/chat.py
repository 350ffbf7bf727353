"""Joins a chat format to the loop: the prompt's last tokens, the room for thoughts, and the parts of a result."""

from __future__ import annotations

import weakref
from bisect import bisect_left, bisect_right
from dataclasses import replace
from itertools import accumulate
from typing import Any

from .._chat.plan import Plan
from .._chat.turn import CallReader, Turn
from .._compose.tags import split_at_tokens
from .._compose.thinking import Thinking
from .._constraint import Constraint
from .._engine.forced import tokenize_forced
from .._engine.token_roles import VISIBLE_TAGS
from .._engine.vocabulary import Vocabulary
from .._errors import TokenError
from .generation import Generation
from .images import Images
from .model import EncodedPrompt, Logits, Model
from .options import Settings
from .result import Result

_ENDING_TOKENS = 96
_sealed: weakref.WeakKeyDictionary[Vocabulary, Vocabulary | None] = weakref.WeakKeyDictionary()


def plan_for(model: Model, answer: Constraint[Any] | None, settings: Settings) -> Plan:
    template = model.chat_template(with_tools=settings.chat.tools is not None)
    return Plan(template, answer, settings.chat, settings.chat_template_kwargs, model.vocabulary._special_tokens)


def encoded(model: Model, plan: Plan, prompt: str | list[dict[str, Any]], images: Images | None) -> EncodedPrompt:
    if isinstance(prompt, str):
        return placed(model.encode(prompt, images, {}), plan, model.vocabulary, is_chat=False)
    messages, variables = plan.for_template(prompt)
    return placed(model.encode(messages, images, variables), plan, model.vocabulary, is_chat=True)


def placed(prompt: EncodedPrompt, plan: Plan, vocabulary: Vocabulary, *, is_chat: bool) -> EncodedPrompt:
    """`prompt`, ending where the model is to begin, and with the constraint for what it writes there."""
    if not is_chat and plan.leaves_raw_prompts:
        return prompt
    ending = _spelled(prompt.tokens[-_ENDING_TOKENS:], vocabulary).decode(errors="replace")
    # Images have been evaluated together with their text, which can then no longer change.
    if prompt.media is None:
        cut, added, constraint = plan.place(ending, is_chat=is_chat, can_edit=True)
        tokens = _with_ending(prompt.tokens, len(ending[len(ending) - cut :].encode()), added, vocabulary)
        if tokens:
            return replace(prompt, tokens=tokens, turn=constraint)
    return replace(prompt, turn=plan.place(ending, is_chat=is_chat, can_edit=False).constraint)


def vocabulary_for(plan: Plan, vocabulary: Vocabulary) -> Vocabulary:
    """With the template's markers as control tokens. Some vocabularies give them as text, which any string may hold."""
    source = "" if plan.template is None else plan.template.source
    if not any(tag in source for tag in VISIBLE_TAGS) or plan.spec_has_format:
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


class TurnResults:
    """Takes the results of one output apart, if its constraint is a whole turn."""

    def __init__(self, constraint: Constraint[Any] | None) -> None:
        self._constraint = constraint
        calls = constraint.shape.calls if isinstance(constraint, Turn) else None
        self._read_calls = CallReader({} if calls is None else calls.tools)

    def __call__(self, result: Result[Any], token_starts: list[int]) -> Result[Any]:
        """`token_starts` are the offsets of the result's tokens in its text, in bytes."""
        turn, text, is_whole = self._constraint, result.text, result.finish_reason is not None
        if isinstance(turn, Thinking):
            reasoning, content = turn.split(text)
            return replace(result, reasoning=reasoning, _content=content)
        if not isinstance(turn, Turn):
            return result
        parts = turn.parts(text, is_whole)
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
        self._results = TurnResults(self._constraint)

    def step(self, logits: Logits) -> None:
        if not self._ends_thoughts(logits):
            super().step(logits)

    def partial(self) -> Result[Any]:
        return self._results(super().partial(), self._token_starts())

    def result(self) -> Result[Any]:
        return self._results(super().result(), self._token_starts())

    def _token_starts(self) -> list[int]:
        return [0, *accumulate(map(len, self._pieces))]

    def _ends_thoughts(self, logits: Logits) -> bool:
        """A model that wants to end its turn inside its thoughts has finished them. Otherwise it would ramble on."""
        turn, matcher = self._constraint, self._matcher
        if not isinstance(turn, Turn) or not turn.shape.closing or matcher is None:
            return False
        if int(logits.argmax()) not in self._vocabulary.end_tokens or turn.end_of_thoughts in self.text:
            return False
        for closing in (turn.shape.closing.rstrip(" "), turn.end_of_thoughts):
            tokens, trial = _tokenized(closing, self._vocabulary), matcher.fork()
            try:
                for token in tokens:
                    trial.advance(token)
            except TokenError:
                continue
            for token in tokens:
                self.advance(token)
            return bool(tokens)
        return False


def _spelled(tokens: list[int], vocabulary: Vocabulary) -> bytes:
    """An image's positions hold no real tokens."""
    return b"".join(vocabulary._spelling(token) for token in tokens if 0 <= token < len(vocabulary))


def _with_ending(tokens: list[int], cut: int, added: str, vocabulary: Vocabulary) -> list[int]:
    """`tokens` without their last `cut` bytes, and with `added`. Empty if the vocabulary cannot spell that."""
    kept, removed = list(tokens), b""
    # Whitespace on both sides of the seam is one token to the model.
    while kept and (len(removed) < cut or (added[:1].isspace() and _spelled(kept[-1:], vocabulary).isspace())):
        removed = _spelled([kept.pop()], vocabulary) + removed
    text = removed[: len(removed) - cut].decode(errors="replace") + added
    more = _tokenized(text, vocabulary)
    return kept + more if more or not text else []


def _tokenized(text: str, vocabulary: Vocabulary) -> list[int]:
    """Empty if the vocabulary cannot spell `text`."""
    tokens: list[int] = []
    for piece, is_token in split_at_tokens(text, vocabulary._special_tokens):
        more = [vocabulary._special_tokens[piece]] if is_token else tokenize_forced(vocabulary, [], piece.encode())
        if not more:
            return []
        tokens += more
    return tokens
