"""Runs `rank`'s search on a model whose KV cache can be cut back."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from llamacpp_ext._generation.ranking import Ranking


class CachedModel(Protocol):
    def run(self, tokens: list[int], count: int) -> npt.NDArray[np.float32]:
        """Append `tokens` to the cache, and give the logits of the last `count` of them."""

    def take_back(self, count: int) -> bool:
        """Remove the last `count` tokens from the cache. One that cannot do so is emptied, and the answer is False."""


def search(ranking: Ranking, model: CachedModel, prompt: list[int], context: int | None) -> list[tuple[str, float]]:
    if context is not None:
        ranking.check_room(len(prompt), context)
    cached: list[int] = []

    def next_logits(tokens: list[int], count: int) -> npt.NDArray[np.floating[Any]]:
        wanted = prompt + tokens
        most = min(len(cached), len(wanted) - count)
        kept = next((at for at in range(len(prompt), most) if cached[at] != wanted[at]), most)
        if kept < len(cached) and not model.take_back(len(cached) - kept):
            kept = 0
        cached[:] = wanted
        return model.run(wanted[kept:], count)

    return ranking.search(next_logits)
