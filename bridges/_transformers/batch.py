"""Runs a transformers model's `forward` on its own cache, with a shortcut only where that cache is known to allow it.

Attention layers keep one entry for each token, so they take several tokens in a pass and can be cut back. Any other
state, such as a recurrent one, is fed as `model.generate` feeds it: the whole prompt, and then one token a pass. A
model that keeps no state reads the whole text in each pass.
"""

from __future__ import annotations

import copy
import inspect
import math
from collections.abc import Mapping
from typing import Any

import torch
from torch.nn.functional import pad
from transformers import DynamicCache, PreTrainedModel

from llamacpp_ext._generation.model import Logits

from .inputs import padded

CACHE_NAMES = ("cache", "past_key_values", "cache_params", "state")
# By name, since their subclasses hold other state too, and not every version of transformers has all three.
_ATTENTION_LAYERS = {"DummyLayer", "DynamicLayer", "DynamicSlidingWindowLayer"}


def base_model(model: Any) -> Any:
    """The transformers model itself, which an adapter or `torch.compile` may have wrapped."""
    modules = model.modules() if isinstance(model, torch.nn.Module) else ()
    return next((module for module in modules if isinstance(module, PreTrainedModel)), model)


def forward_parameters(model: Any) -> Mapping[str, Any]:
    return inspect.signature(base_model(model).forward).parameters


def short_length(model: Any) -> float:
    """LongRoPE turns every position by other angles once the text is longer than this."""
    return getattr(getattr(model, "config", None), "original_max_position_embeddings", None) or math.inf


class LayerState:
    """The tensors that a model's layers hold as plain attributes. Some keep their recurrent state there, and any other
    use of the model overwrites it."""

    def __init__(self, model: Any) -> None:
        modules = model.modules() if isinstance(model, torch.nn.Module) else ()
        self.tensors = [(each, *item) for each in modules for item in vars(each).items() if torch.is_tensor(item[1])]

    def restore(self) -> None:
        for module, name, tensor in self.tensors:
            setattr(module, name, tensor)


class Batch:
    """Rows that are padded on the left. `sources` are each row's tokens for the encoder, if the model has one."""

    def __init__(self, model: Any, sources: list[list[int]] | None, context_size: int | None = None) -> None:
        self._model = model
        self._context_size = context_size or math.inf
        self._parameters = forward_parameters(model)
        self._cache_name = next((name for name in CACHE_NAMES if name in self._parameters), "")
        self._cache: Any = None
        self._layer_state: LayerState | None = None
        self._ids = self._mask = torch.empty(0, dtype=torch.long, device=model.device)
        self._short_length = short_length(model)
        self._is_long = False
        self._encoded: Any = None
        if sources is not None:
            inputs = padded(sources, model.device, left=False)
            with torch.no_grad():
                self._encoded, self._source_mask = model.get_encoder()(**inputs), inputs["attention_mask"]

    @torch.no_grad()
    def run(self, rows: list[list[int]], count: int) -> Logits:
        added, start = padded(rows, self._model.device), self._ids.shape[-1]
        self._ids = torch.cat([self._ids, added["input_ids"]], dim=1)
        self._mask = torch.cat([self._mask, added["attention_mask"]], dim=1)
        longest = int(self._mask.sum(dim=1).max())
        was_long, self._is_long = self._is_long, longest > self._short_length
        end = self._ids.shape[1]
        if self._cache is None or was_long != self._is_long or end > self._context_size:
            # Rows that have ended may have left padding that all the others share.
            self._ids, self._mask = self._ids[:, -longest:], self._mask[:, -longest:]
            logits = self._from_the_start(count, returned_no_cache=start > 0 and self._cache is None)
        elif self._attention_layers():
            logits = self._pass(start, end, count)
        else:
            logits = torch.cat([self._pass(at, at + 1, 1) for at in range(start, end)], dim=1)[:, -count:]
        return logits.to("cpu", torch.float32).numpy()

    @property
    def can_cut(self) -> bool:
        length, layers = self._ids.shape[1], self._attention_layers()
        has_slid = any(length >= getattr(layer, "sliding_window", length + 1) for layer in layers)
        return self._cache is None or (bool(layers) and not has_slid)

    def cut(self, count: int) -> None:
        if self._cache is not None:
            self._cache.crop(-count)
        self._ids, self._mask = self._ids[:, :-count], self._mask[:, :-count]

    def keep(self, rows: list[int]) -> None:
        index = torch.tensor(rows, device=self._ids.device)
        self._ids, self._mask = self._ids[index], self._mask[index]
        if self._encoded is not None:
            self._encoded = type(self._encoded)(last_hidden_state=self._encoded[0][rows])
            self._source_mask = self._source_mask[index]
        self._cache.reorder_cache(index)
        if self.allows_joining():
            self._set_width(int(self._mask.sum(dim=1).max()))

    def join(self, other: Batch) -> bool:
        if self._is_long != other._is_long:
            return False
        width = max(self._ids.shape[1], other._ids.shape[1])
        self._set_width(width)
        other._set_width(width)
        self._ids, self._mask = torch.cat([self._ids, other._ids]), torch.cat([self._mask, other._mask])
        for layer, more in zip(self._attention_layers(), other._attention_layers(), strict=True):
            layer.keys, layer.values = torch.cat([layer.keys, more.keys]), torch.cat([layer.values, more.values])
        return True

    def copy(self) -> Batch:
        other = copy.copy(self)
        other._cache = copy.deepcopy(self._cache)
        return other

    def allows_padding(self) -> bool:
        """Whether rows of different lengths can share a pass. It is known after the first one."""
        return "attention_mask" in self._parameters and hasattr(self._cache, "reorder_cache")

    def allows_joining(self) -> bool:
        """Whether padding can be added and removed later, which must not move a token's position."""
        layers = self._attention_layers()
        is_filled = bool(layers) and all(torch.is_tensor(getattr(layer, "keys", None)) for layer in layers)
        return is_filled and self.allows_padding() and self._encoded is None and "position_ids" in self._parameters

    def _set_width(self, width: int) -> None:
        """Adds or removes padding."""
        added = width - self._ids.shape[1]
        if not added:
            return
        self._ids, self._mask = pad(self._ids, (added, 0)), pad(self._mask, (added, 0))
        for layer in self._attention_layers():
            stored = width
            if hasattr(layer, "sliding_window"):
                stored, layer.cumulative_length = min(width, layer.sliding_window - 1), width
            sides = (0, 0, stored - layer.keys.shape[-2], 0)
            layer.keys, layer.values = pad(layer.keys, sides), pad(layer.values, sides)

    def _attention_layers(self) -> list[Any]:
        """The cache's layers, or none unless all are plain attention."""
        cache = getattr(self._cache, "self_attention_cache", self._cache)
        layers = cache.layers if type(cache).__name__ == "DynamicCache" and not self._layer_state else []
        return layers if all(type(layer).__name__ in _ATTENTION_LAYERS for layer in layers) else []

    def _from_the_start(self, count: int, *, returned_no_cache: bool) -> torch.Tensor:
        self._cache = None
        if returned_no_cache and self._cache_name and (state := LayerState(self._model)).tensors:
            # Such a model fills a cache that it is given.
            self._cache, self._layer_state = DynamicCache(config=self._model.config), state
        return self._pass(0, self._ids.shape[1], count)

    def _pass(self, start: int, end: int, count: int) -> torch.Tensor:
        ids, mask = self._ids[:, start:end], self._mask[:, :end]
        optional = {"logits_to_keep": count, "cache_position": torch.arange(start, end, device=ids.device)}
        if self._encoded is not None:
            arguments = {"decoder_input_ids": ids, "encoder_outputs": self._encoded}
            optional["attention_mask"] = self._source_mask
        else:
            arguments = {"input_ids": ids}
            optional["position_ids"] = (mask.cumsum(dim=1) - 1).clamp(min=0)[:, start:]
            # A model with no attention masks only the tokens that it is given.
            is_recurrent = self._cache_name == "cache_params" or all(getattr(self._cache, "is_linear", [False]))
            optional["attention_mask"] = mask[:, start:] if is_recurrent else mask
        optional |= {"use_cache": True, self._cache_name: self._cache}
        if self._layer_state:
            self._layer_state.restore()
        output = self._model(**arguments, **{name: optional[name] for name in optional if name in self._parameters})
        if self._layer_state:
            self._layer_state = LayerState(self._model)
        elif self._cache_name:
            self._cache = next((output[name] for name in CACHE_NAMES if name in output), None)
        logits: torch.Tensor = output.logits[:, -count:]
        return logits
