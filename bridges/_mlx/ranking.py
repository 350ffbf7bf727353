"""`rank` on mlx-lm."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from typing import Any

import mlx.core as mx
import numpy as np
import numpy.typing as npt
from mlx_lm.models.cache import can_trim_prompt_cache, make_prompt_cache, trim_prompt_cache

from llamacpp_ext._generation.arguments import Prompt, checked_prompt
from llamacpp_ext._generation.ranking import Ranking

from .._prompts import prompt_tokens
from .._ranking import search
from .decoding import last_logits
from .model import context_of, vocabulary


def rank(
    model: Any, tokenizer: Any, prompt: Prompt, options: Iterable[str] | type[Enum], *, limit: int | None = None
) -> list[tuple[str, float]]:
    """The `limit` likeliest options, each with the probability that the model goes on with its tokens."""
    ranking = Ranking(vocabulary(model, tokenizer), options, limit)
    return search(ranking, _CachedModel(model), prompt_tokens(tokenizer, checked_prompt(prompt)), context_of(model))


class _CachedModel:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._cache = make_prompt_cache(model)

    def run(self, tokens: list[int], count: int) -> npt.NDArray[np.float32]:
        return np.array(last_logits(self._model, tokens, self._cache, count).astype(mx.float32))

    def take_back(self, count: int) -> bool:
        if not can_trim_prompt_cache(self._cache):
            self._cache = make_prompt_cache(self._model)
            return False
        trim_prompt_cache(self._cache, count)
        return True
