"""Tokenizes forced text as the model's own tokenizer would."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial

from .vocabulary import Vocabulary

# How byte-pair tokenizers commonly split text before they merge. Bytes above ASCII count as letters.
_WORDS = re.compile(
    rb"'(?i:[sdmt]|ll|ve|re)|[^\r\nA-Za-z0-9\x80-\xff]?[A-Za-z\x80-\xff]+|[0-9]{1,3}"
    rb"| ?[^\sA-Za-z0-9\x80-\xff]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def tokenize_forced(vocabulary: Vocabulary, recent: list[int], forced: bytes) -> list[int]:
    """Tokens that spell `forced`, or a beginning of it, after the `recent` tokens.

    A tokenizer's choices depend on the text before, so the recent text is encoded too, and its tokens are dropped.
    SentencePiece adds a space at the start of a text, so a line break goes in front to keep it away. If one token
    would hold both recent and forced bytes, it is too late to use it, and the forced text is encoded alone.
    """
    context = b"".join(map(vocabulary._spelling, recent))
    encoders: list[Callable[[bytes], Sequence[int]]] = [partial(_encode_by_rank, vocabulary)]
    if vocabulary._encode is not None:
        encoders.insert(0, vocabulary._encode)
    for encode in encoders:
        for before in (b"\n" + context, b"\n", b""):
            tokens = _ending(encode(before + forced), forced, vocabulary)
            if tokens:
                return tokens
    return []


def _ending(tokens: Sequence[int], text: bytes, vocabulary: Vocabulary) -> list[int]:
    """The suffix of `tokens` that spells exactly `text`, or no tokens if there is none."""
    start, size = len(tokens), 0
    while start and size < len(text) and 0 <= tokens[start - 1] < len(vocabulary):
        start -= 1
        size += len(vocabulary._spelling(tokens[start]))
    ending = list(tokens[start:])
    return ending if b"".join(map(vocabulary._spelling, ending)) == text else []


def _encode_by_rank(vocabulary: Vocabulary, text: bytes) -> list[int]:
    """Byte-pair encoding with no merge list. Most vocabularies are in merge order, so the lowest id merges first."""
    find = vocabulary._find
    tokens: list[int] = []
    for word in _WORDS.findall(text):
        parts = [word] if find(word) >= 0 else [word[at : at + 1] for at in range(len(word))]
        ranks = [find(parts[at] + parts[at + 1]) for at in range(len(parts) - 1)]
        while (best := min((rank for rank in ranks if rank >= 0), default=None)) is not None:
            at = ranks.index(best)
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
            del ranks[at]
            for seam in range(max(at - 1, 0), min(at + 1, len(ranks))):
                ranks[seam] = find(parts[seam] + parts[seam + 1])
        tokens += map(find, parts)
    return tokens
