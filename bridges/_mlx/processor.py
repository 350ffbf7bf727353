"""The logits processor for MLX. It uses only operations that the CPU and Metal back ends both have."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any

import mlx.core as mx
import numpy as np

from llamacpp_ext._generation.arguments import checked_max_tokens, hook_constraint
from llamacpp_ext._generation.sampling import no_token_left

from .._masks import UNHEEDED_END_PENALTY, Masks
from .model import stop_tokens, vocabulary


def logits_processor(
    model: Any, tokenizer: Any, spec: Any, *, max_tokens: int | None = None
) -> list[Callable[[mx.array, mx.array], mx.array]]:
    """Constrains mlx-lm or mlx-vlm, as their `logits_processors=`. It can be reused over calls.

    With `max_tokens`, every output is complete within that many tokens. Pass at least as many to the host.
    """
    max_tokens = checked_max_tokens(max_tokens, constrained=True)
    tables = hook_constraint(spec).compile(vocabulary(model, tokenizer))
    return [Processor(Masks(tables, max_tokens, infer_new_calls=True), stops_at=stop_tokens(model, tokenizer))]


class Processor:
    """`stops_at` are the end tokens that the host heeds, if it does not heed them all."""

    def __init__(self, masks: Masks, *, stops_at: Sequence[int] = ()) -> None:
        self._masks = masks
        self._ends = list(masks.vocabulary.end_tokens)
        self._stop = next((token for token in stops_at if token in self._ends), None)
        self._unheeded = [token for token in self._ends if token not in stops_at]
        # An array that is not yet evaluated belongs to the thread that made it.
        self._pending = threading.local()

    def __call__(self, tokens: mx.array, logits: mx.array) -> mx.array:
        self._check_last_step()
        width = logits.shape[-1]
        rows = logits.reshape(-1, width)
        histories = np.array(tokens).reshape(rows.shape[0], -1)
        masks, over = self._masks.fill(histories, width)

        bits = mx.array([1 << bit for bit in range(8)], mx.uint8)
        allowed = ((mx.array(masks.view(np.uint8))[:, :, None] & bits) != 0).reshape(len(masks), -1)[:, :width]
        masked = mx.where(allowed, rows, mx.array(-math.inf, logits.dtype))
        if self._stop is not None and self._unheeded:
            self._redirect_ends(masked, self._stop)
        if not over:
            self._pending.has_token = (masked.max(axis=-1) > -math.inf).all()
        return masked.reshape(logits.shape)

    def _check_last_step(self) -> None:
        """Asking at once would stall the device. The host calls again before it hands a token out."""
        has_token = vars(self._pending).pop("has_token", None)
        if has_token is not None and not has_token.item():
            raise no_token_left("an earlier logits processor")

    def _redirect_ends(self, logits: mx.array, stop: int) -> None:
        """Whichever end token the model wants, it gets one that the host stops at, unless a processor forbids that."""
        places = mx.array(self._unheeded)
        heeded = logits[:, stop : stop + 1]
        unheeded = mx.where(heeded == -math.inf, heeded, logits[:, places])
        logits[:, stop : stop + 1] = mx.maximum(heeded, unheeded.max(axis=-1, keepdims=True))
        logits[:, places] = unheeded - UNHEEDED_END_PENALTY
