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

    def run(self, rows: list[list[int]], count: int) -> Logits:
        if len(rows) > 1 and not self._is_merged:
            self._merge(len(rows))
        if len(set(map(len, rows))) > 1 or len(rows[0]) > max(count, _LONGEST_RUN):
            self._prefill([row[:-count] for row in rows])
            rows = [row[-count:] for row in rows]
        logits = self._model(mx.array(rows), cache=self._cache)[:, -count:].astype(mx.float32)
        mx.eval(logits, self._state())
        return np.array(logits)

    def cut(self, count: int) -> bool:
        # Other caches call themselves trimmable after they have dropped the tokens that would be needed again.
        if not all(type(layer) in (KVCache, RotatingKVCache) and layer.is_trimmable() for layer in self._cache):
            return False
        for layer in self._cache:
            layer.trim(count)
        return True

    def keep(self, rows: list[int]) -> None:
        for layer in self._cache:
            layer.filter(rows)

    def copy(self) -> Batch:
        other = copy.copy(self)
        other._cache = copy.deepcopy(self._cache)
        return other

    def join(self, other: Batch) -> None:
        for batch in (self, other):
            if not batch._is_merged:
                batch._merge(1)
        for layer, more in zip(self._cache, other._cache, strict=True):
            layer.extend(more)
        mx.eval(self._state())

    def _merge(self, size: int) -> None:
        """Turns the cache of one sequence into that of `size` rows."""
        self._cache = [layer.merge([layer] * size) for layer in self._cache]
        self._is_merged = True

    def _prefill(self, rows: list[list[int]]) -> None:
        """MLX is lazy, so these tokens' logits are never computed."""
        lengths = list(map(len, rows))
        is_ragged, width = min(lengths) < max(lengths), max(lengths)
        if is_ragged:
            # A rotating cache refuses a padded pass of one token.
            width += width % _PREFILL_STEP == 1
            for layer in self._cache:
                layer.prepare(lengths=lengths, right_padding=[width - length for length in lengths])
        tokens = mx.array([row + [0] * (width - len(row)) for row in rows])
        for at in range(0, width, _PREFILL_STEP):
            self._model(tokens[:, at : at + _PREFILL_STEP], cache=self._cache)
            mx.eval(self._state())
            mx.clear_cache()
        if is_ragged:
            for layer in self._cache:
                layer.finalize()

    def _state(self) -> list[Any]:
        return [layer.state for layer in self._cache]
