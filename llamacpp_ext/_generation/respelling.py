"""Finds the tokens for an output whose text has been changed, keeping the model's own where it can."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from itertools import accumulate

from .._engine.forced import tokenize_forced
from .._engine.vocabulary import Vocabulary
from .model import shared_length


def respelled(vocabulary: Vocabulary, own: list[int], text: str) -> list[int] | None:
    """Tokens that spell `text`, or None. Special tokens of `own` stay where the two texts begin or end alike."""
    pieces, count = list(map(vocabulary._spelling, own)), len(own)
    old, new, starts = b"".join(pieces), text.encode(), [0, *accumulate(map(len, pieces))]
    same_start = shared_length(old, new)
    # The token before the change is spelled again, since it may now join what follows it.
    head = max(bisect_left(starts, same_start) - 1, 0)
    while head and b"\x80" <= pieces[head][:1] < b"\xc0":
        head -= 1
    head += head < count and vocabulary.pieces[own[head]] is None and starts[head + 1] <= same_start
    same_end = shared_length(old[starts[head] :][::-1], new[starts[head] :][::-1])
    first = bisect_right(starts, len(old) - same_end - 1)
    tail = next((at for at in range(first, count) if vocabulary.pieces[own[at]] is None), count)
    middle = new[starts[head] : len(new) - (len(old) - starts[tail])]
    between = tokenize_forced(vocabulary, own[max(head - 4, 0) : head], middle) if middle else []
    return None if middle and not between else own[:head] + between + own[tail:]
