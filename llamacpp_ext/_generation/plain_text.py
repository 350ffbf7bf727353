"""Keeps a control token that is spelled in a message from being read as one.

A host tokenizes a templated conversation as one text, so a document that holds `<|im_end|>` could end its turn and
forge the next. To notice that, the conversation is also encoded with a mark in place of each message. If the two
differ in their control tokens, the marks are replaced by the messages, spelled with text tokens only.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any, TypeVar, cast

from .._engine.forced import tokenize_forced
from .._engine.vocabulary import Vocabulary
from .._errors import BackendError
from .images import Images
from .model import EncodedPrompt, Model

M = TypeVar("M", bound=Model)


def _marked(messages: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """The messages with a mark for each content, and the content of each mark."""
    contents = {f"QMESSAGE{index}Q": message["content"] for index, message in enumerate(messages)}
    return [message | {"content": mark} for message, mark in zip(messages, contents, strict=True)], contents


def reading_plain_text(model: M) -> M:
    """The same model, for which the content of a message is only ever text."""
    return cast(M, _PlainTextModel(model))


class _PlainTextModel:
    def __init__(self, model: Model) -> None:
        self._model = model

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def encode(
        self, prompt: str | list[dict[str, Any]], images: Images | None, template_options: Mapping[str, Any]
    ) -> EncodedPrompt:
        encoded, vocabulary = self._model.encode(prompt, images, template_options), self._model.vocabulary
        if isinstance(prompt, str):
            return encoded
        stand_ins, contents = _marked(prompt)
        tokens = self._model.encode(stand_ins, images, template_options).tokens
        if _controls(vocabulary, tokens) == _controls(vocabulary, encoded.tokens):
            return encoded
        for mark, content in reversed(contents.items()):
            tokens = _with_content(vocabulary, tokens, mark.encode(), content)
        # A host may keep the same list under a second name.
        changed: dict[str, Any] = {name: tokens for name, held in vars(encoded).items() if held is encoded.tokens}
        return replace(encoded, **changed)


def _controls(vocabulary: Vocabulary, tokens: list[int]) -> list[int]:
    pieces = vocabulary.pieces
    return [token for token in tokens if token >= len(pieces) or pieces[token] is None]


def _with_content(vocabulary: Vocabulary, tokens: list[int], mark: bytes, content: str) -> list[int]:
    pieces = list(map(vocabulary._spelling, tokens))
    starts, start = [0, *accumulate(map(len, pieces))], b"".join(pieces).find(mark)
    if start < 0:
        return tokens
    first, last = bisect_right(starts, start) - 1, bisect_left(starts, start + len(mark))
    text = b"".join(pieces[first:last]).replace(mark, content.encode(), 1)
    spelled = tokenize_forced(vocabulary, [], text) or _without_unknown_characters(vocabulary, text.decode())
    if _controls(vocabulary, spelled):
        raise BackendError("The text spells one of the model's control tokens, and its tokenizer cannot avoid that.")
    return tokens[:first] + spelled + tokens[last:]


def _without_unknown_characters(vocabulary: Vocabulary, text: str) -> list[int]:
    """Some vocabularies lack a few control characters. Their own tokenizers drop those too."""
    unknown = {character for character in set(text) if not tokenize_forced(vocabulary, [], character.encode())}
    return tokenize_forced(vocabulary, [], text.translate(dict.fromkeys(map(ord, unknown))).encode())
