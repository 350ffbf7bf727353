"""Reads and changes the end of a prompt that is already tokens."""

from __future__ import annotations

from .._compose.tags import split_at_tokens
from .._engine.forced import tokenize_forced
from .._engine.vocabulary import Vocabulary

_ENDING_TOKENS = 96


def ending_of(tokens: list[int], vocabulary: Vocabulary) -> str:
    return _spelled(tokens[-_ENDING_TOKENS:], vocabulary).decode(errors="replace")


def with_ending(tokens: list[int], cut: int, added: str, vocabulary: Vocabulary) -> list[int]:
    """`tokens` without their last `cut` bytes, and with `added`. Empty if the vocabulary cannot spell that."""
    kept, removed = list(tokens), b""
    # Whitespace on both sides of the seam is one token to the model.
    while kept and (len(removed) < cut or (added[:1].isspace() and _spelled(kept[-1:], vocabulary).isspace())):
        removed = _spelled([kept.pop()], vocabulary) + removed
    text = removed[: len(removed) - cut].decode(errors="replace") + added
    more = tokenized(text, vocabulary)
    return kept + more if more or not text else []


def tokenized(text: str, vocabulary: Vocabulary) -> list[int]:
    """Empty if the vocabulary cannot spell `text`."""
    tokens: list[int] = []
    for piece, is_token in split_at_tokens(text, vocabulary._special_tokens):
        more = [vocabulary._special_tokens[piece]] if is_token else tokenize_forced(vocabulary, [], piece.encode())
        if not more:
            return []
        tokens += more
    return tokens


def _spelled(tokens: list[int], vocabulary: Vocabulary) -> bytes:
    """An image's positions hold no real tokens."""
    return b"".join(vocabulary._spelling(token) for token in tokens if 0 <= token < len(vocabulary))
