"""The logits processor for transformers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from transformers import LogitsProcessorList

from llamacpp_ext._engine.matcher import apply_mask
from llamacpp_ext._generation.arguments import checked_max_tokens, hook_constraint
from llamacpp_ext._generation.sampling import no_token_left

from .._masks import UNHEEDED_END_PENALTY, Masks, other_tokenizer
from .._vocabularies import token_ids
from .hooks import ReusableProcessor, install_hooks
from .model import vocabulary

CULPRITS = "another setting, such as min_new_tokens, no_repeat_ngram_size or bad_words_ids"


def logits_processor(
    model: Any, tokenizer_or_processor: Any, spec: Any, *, max_tokens: int | None = None
) -> LogitsProcessorList:
    """Constrains `model.generate` or a pipeline, as its `logits_processor=`. It can be reused over calls.

    With `max_tokens`, every output is complete within that many tokens. Pass at least as many as `max_new_tokens`.
    """
    max_tokens = checked_max_tokens(max_tokens, constrained=True)
    tables = hook_constraint(spec).compile(vocabulary(model, tokenizer_or_processor))
    processor = _UsersProcessor(Masks(tables, max_tokens))
    install_hooks(model)
    return LogitsProcessorList([processor])


class Processor:
    """Masks the scores of one call. `stops_at` are the end tokens that the call heeds, if it does not heed them all."""

    def __init__(self, masks: Masks, *, stops_at: Sequence[int] = (), forces_bos: bool = False) -> None:
        self._masks = masks
        self._ends = list(masks.vocabulary.end_tokens)
        self._stop = next((token for token in stops_at if token in self._ends), None)
        self._unheeded = [token for token in self._ends if token not in stops_at]
        self._forces_bos = forces_bos
        self._width: int | None = None

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if self._forces_bos and input_ids.shape[-1] == 1:
            return scores
        width = scores.shape[-1]
        if self._width not in (None, width):
            raise other_tokenizer(width, self._width or 0)
        self._width = width

        masks, over = self._masks.fill(input_ids.cpu().numpy(), width)
        masked = _masked(scores, masks)
        if self._stop is not None and self._unheeded:
            self._redirect_ends(masked, self._stop)
        for row in over:
            # Its token is thrown away, but sampling needs one to draw, even where another setting forbids the end.
            masked[row, self._ends] = masked[row, self._ends].nan_to_num(nan=0.0, neginf=0.0)
        if not (masked.amax(dim=-1) > -math.inf).all():
            raise no_token_left(CULPRITS)
        return masked

    def _redirect_ends(self, scores: torch.Tensor, stop: int) -> None:
        """Whichever end token the model wants, it gets one that the host stops at, unless a setting forbids that."""
        forbidden = scores[:, stop, None] == -math.inf
        unheeded = scores[:, self._unheeded].masked_fill(forbidden, -math.inf)
        scores[:, stop] = torch.maximum(scores[:, stop], unheeded.amax(dim=-1))
        scores[:, self._unheeded] = unheeded - UNHEEDED_END_PENALTY


class _UsersProcessor(Processor, ReusableProcessor):
    def for_one_call(self, generation_config: Any) -> Processor:
        return Processor(
            Masks(self._masks.tables, self._masks.max_tokens),
            stops_at=token_ids(generation_config.eos_token_id),
            forces_bos=generation_config.forced_bos_token_id is not None,
        )


def _masked(scores: torch.Tensor, masks: npt.NDArray[np.int32]) -> torch.Tensor:
    """A new tensor: transformers goes on using the one that it passed, for `output_logits` and for prompt lookup."""
    if scores.device.type == "cpu" and scores.dtype == torch.float32 and not scores.requires_grad:
        masked = scores.clone(memory_format=torch.contiguous_format)
        for row, mask in zip(masked.numpy(), masks, strict=True):
            apply_mask(row, mask)
        return masked
    packed = torch.from_numpy(masks.view(np.uint8)).to(scores.device)
    bits = torch.tensor([1 << bit for bit in range(8)], dtype=torch.uint8, device=scores.device)
    forbidden = (packed[:, :, None] & bits) == 0
    return scores.masked_fill(forbidden.flatten(1)[:, : scores.shape[-1]], -math.inf)
