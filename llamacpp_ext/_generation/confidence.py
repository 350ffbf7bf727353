"""The probability of each value: the product of its tokens' shares among the tokens that were allowed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from .._engine.vocabulary import Vocabulary
from .._places import Place, TokenOffsets
from .model import Logits

# A token this far below the best has less than a hundred-thousandth of its probability.
_NEGLIGIBLE = 12.0
_MOST_KEPT = 32
_LAYOUT = b",}] \t\r\n"


class Confidence:
    """Shares are filed under the tokens before them, so a rollback needs no bookkeeping, and forks share one store."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._offered: dict[int, dict[int, float]] = {}
        """By the hash of the tokens before: the shares of the likeliest next tokens."""
        self.carried: dict[str, float] = {}
        """By pointer, for the values whose tokens have been replaced. It also holds for those inside one."""

    def observe(self, before: list[int], logits: Logits, chosen: int | None = None) -> None:
        """`chosen` is the token that was picked from `logits`, if that is known yet."""
        peak = float(logits.max())
        if not math.isfinite(peak):
            return
        tokens = np.flatnonzero(logits > peak - _NEGLIGIBLE)
        weights = np.exp(logits[tokens] - peak)
        total = float(weights.sum())
        kept = np.argpartition(weights, -_MOST_KEPT)[-_MOST_KEPT:] if len(tokens) > _MOST_KEPT else slice(None)
        shares = dict(zip(tokens[kept].tolist(), (weights[kept] / total).tolist(), strict=True))
        if chosen is not None:
            shares[chosen] = math.exp(float(logits[chosen]) - peak) / total
        self._offered[hash(tuple(before))] = shares

    def carry(self, values: dict[str, float]) -> None:
        """Keeps the probabilities of the values so far, because their tokens are about to change."""
        self.carried = values
        self._offered = {}

    def product(self, tokens: list[int], positions: Iterable[int]) -> float:
        return math.prod((self._share(tokens, position) for position in positions), start=1.0)

    def of_values(self, tokens: list[int], pieces: Sequence[bytes], places: Iterable[Place]) -> dict[str, float]:
        own = probabilities(pieces, places, lambda position: self._share(tokens, position))
        return {pointer: probability * self._carried_for(pointer) for pointer, probability in own.items()}

    def _carried_for(self, pointer: str) -> float:
        while pointer and pointer not in self.carried:
            pointer = pointer.rpartition("/")[0]
        return self.carried.get(pointer, 1.0)

    def _share(self, tokens: list[int], position: int) -> float:
        """A token that the model was not asked for was the only way on."""
        shares, spelling = self._offered.get(hash(tuple(tokens[:position]))), self._vocabulary._spelling
        if shares is None:
            return 1.0
        return share_among(spelling(tokens[position]), [(spelling(token), share) for token, share in shares.items()])


def share_among(piece: bytes, offered: list[tuple[bytes, float]]) -> float:
    """Tokens that differ only in the layout after a value, such as `",` and `"}`, count as one."""
    content, shares = piece.rstrip(_LAYOUT), [share for _, share in offered]
    alike = sum(share for other, share in offered if other.rstrip(_LAYOUT) == content)
    return min((alike or min(shares)) / (sum(shares) or 1.0), 1.0)


def probabilities(
    pieces: Sequence[bytes], places: Iterable[Place], share_at: Callable[[int], float]
) -> dict[str, float]:
    """For each scalar of the text that `pieces` spell."""
    offsets = TokenOffsets(pieces)
    return {
        place.pointer: math.prod(map(share_at, _deciding(place, offsets, pieces)), start=1.0)
        for place in places
        if place.is_scalar
    }


def _deciding(place: Place, offsets: TokenOffsets, pieces: Sequence[bytes]) -> range:
    """A value's own tokens. A lone space before a number, and the token that ends a number or a text, decide it too."""
    own = offsets.tokens_of(place.start, place.end)
    if place.kind not in ("number", "text"):
        return own
    first = own.start - (own.start > 0 and pieces[own.start - 1] == b" ")
    return range(first, min(own.stop + (offsets.starts[own.stop] == place.end), len(pieces)))
