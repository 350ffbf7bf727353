"""`rank` on transformers."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from enum import Enum
from typing import Any

import numpy as np
import numpy.typing as npt
import torch

from llamacpp_ext._generation.arguments import Prompt, checked_prompt
from llamacpp_ext._generation.ranking import Ranking

from .._ranking import search
from .._vocabularies import token_ids
from .inputs import text_tokens
from .model import context_of, generation_setting, vocabulary


def rank(
    model: Any,
    tokenizer_or_processor: Any,
    prompt: Prompt,
    options: Iterable[str] | type[Enum],
    *,
    limit: int | None = None,
) -> list[tuple[str, float]]:
    """The `limit` likeliest options, each with the probability that the model goes on with its tokens."""
    ranking = Ranking(vocabulary(model, tokenizer_or_processor), options, limit)
    tokens = text_tokens(tokenizer_or_processor, checked_prompt(prompt))
    with torch.no_grad():
        if not model.config.is_encoder_decoder:
            return search(ranking, _CachedModel(model, "input_ids", {}), tokens, context_of(model))
        encoded = model.get_encoder()(input_ids=torch.tensor([tokens], device=model.device))
        start = generation_setting(model, "decoder_start_token_id")
        tokens = token_ids(generation_setting(model, "bos_token_id") if start is None else start)
        tokens += token_ids(generation_setting(model, "forced_bos_token_id"))
        decoder = _CachedModel(model, "decoder_input_ids", {"encoder_outputs": encoded})
        return search(ranking, decoder, tokens, context_of(model))


class _CachedModel:
    def __init__(self, model: Any, input_name: str, constants: dict[str, Any]) -> None:
        self._model = model
        self._input_name = input_name
        self._constants = constants
        self._parameters = inspect.signature(model.forward).parameters
        self._cache: dict[str, Any] = {}
        self._tokens: list[int] = []

    def run(self, tokens: list[int], count: int) -> npt.NDArray[np.float32]:
        self._tokens += tokens
        unseen = tokens if self._cache else self._tokens
        arguments = {self._input_name: torch.tensor([unseen], device=self._model.device), **self._constants}
        if "logits_to_keep" in self._parameters:
            arguments["logits_to_keep"] = count
        # A recurrent state cannot be cut back, so such a model reads the whole text each time.
        output = self._model(**arguments, **self._cache, use_cache=not getattr(self._model, "_is_stateful", False))
        for name, value in output.items():
            if name in ("cache", "past_key_values"):
                self._cache = {"past_key_values" if "past_key_values" in self._parameters else name: value}
        logits: npt.NDArray[np.float32] = output.logits[0, -count:].to("cpu", torch.float32).numpy()
        return logits

    def take_back(self, count: int) -> bool:
        del self._tokens[-count:]
        try:
            for cache in self._cache.values():
                cache.crop(-count)
        except (AttributeError, RuntimeError, ValueError):
            # A sliding window has dropped the past, or the cache is of a kind that cannot be cut.
            self._cache, self._tokens = {}, []
            return False
        return True
