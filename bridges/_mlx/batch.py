"""Runs an mlx-lm model on its own caches, all of which take several tokens in a pass.

An array that is not yet evaluated belongs to the thread that made it, and a stream may be read from any thread. So a
pass leaves nothing unevaluated in the cache.
"""

from __future__ import annotations

import copy
from typing import Any

import mlx.core as mx
import numpy as np
from mlx_lm.models.cache import KVCache, RotatingKVCache, make_prompt_cache

from llamacpp_ext._generation.model import Logits

_PREFILL_STEP = 2048
# Up to this many tokens share the last pass, whose logits are computed for all of them.
_LONGEST_RUN = 32


class Batch:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._cache = make_prompt_cache(model)
        self._is_merged = False

    @property
    def can_cut(self) -> bool:
        # Other caches call themselves trimmable after they have dropped the tokens that would be needed again.
        return all(type(layer) in (KVCache, RotatingKVCache) and layer.is_trimmable() for layer in self._cache)

    def run(self, rows: list[list[int]], count: int) -> Logits:
        if len(rows[0]) > max(count, _LONGEST_RUN):
            self._prefill(mx.array([row[:-count] for row in rows]))
            rows = [row[-count:] for row in rows]
        logits = self._model(mx.array(rows), cache=self._cache)[:, -count:].astype(mx.float32)
        mx.eval(logits, self._state())
        return np.array(logits)

    def cut(self, count: int) -> None:
        for layer in self._cache:
            layer.trim(count)

    def keep(self, rows: list[int]) -> None:
        for layer in self._cache:
            layer.filter(rows)
        mx.eval(self._state())

    def copy(self) -> Batch:
        other = copy.copy(self)
        other._cache = copy.deepcopy(self._cache)
        return other

    def join(self, other: Batch) -> bool:
        for batch in (self, other):
            if not batch._is_merged:
                batch._cache, batch._is_merged = [layer.merge([layer]) for layer in batch._cache], True
        for layer, more in zip(self._cache, other._cache, strict=True):
            layer.extend(more)
        return True

    def _prefill(self, tokens: mx.array) -> None:
        """MLX is lazy, so these tokens' logits are never computed."""
        for at in range(0, tokens.shape[1], _PREFILL_STEP):
            self._model(tokens[:, at : at + _PREFILL_STEP], cache=self._cache)
            mx.eval(self._state())
            mx.clear_cache()

    def _state(self) -> list[Any]:
        return [layer.state for layer in self._cache]
