"""An mlx-lm model as the loop needs it, and the vocabulary of an mlx-lm or mlx-vlm model."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import mlx.core as mx
from mlx_lm.models.cache import make_prompt_cache

from llamacpp_ext._chat.template import Template
from llamacpp_ext._engine.vocabulary import Vocabulary
from llamacpp_ext._generation.images import Images
from llamacpp_ext._generation.model import CachedSequence, EncodedPrompt

from .._model import BatchedModel, context_length
from .._prompts import prompt_tokens, template_of
from .._vocabularies import token_ids, tokenizer_of, vocabulary_of
from .batch import Batch


class MlxModel(BatchedModel[Batch]):
    pads = False

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        self.host = model
        self._tokenizer = tokenizer
        # On MLX's CPU back end, a pass takes time in proportion to its tokens.
        self.drafts_pay = mx.default_device() != mx.cpu
        self.vocabulary = vocabulary(model, tokenizer)
        self.context_size = context_length(lambda name: _setting(model, name))

    def encode(
        self, prompt: str | list[dict[str, Any]], images: Images | None, template_options: Mapping[str, Any]
    ) -> EncodedPrompt:
        return EncodedPrompt(prompt_tokens(self._tokenizer, prompt, template_options))

    def chat_template(self, *, with_tools: bool) -> Template | None:
        return template_of(self._tokenizer, tokenizer_of(self._tokenizer), with_tools=with_tools)

    def next_seed(self) -> None:
        return None

    @cached_property
    def joins(self) -> bool:
        return all(hasattr(layer, "merge") for layer in make_prompt_cache(self.host))

    def new_batch(self, sequences: list[CachedSequence]) -> Batch:
        return Batch(self.host)


def vocabulary(model: Any, tokenizer: Any) -> Vocabulary:
    """The model's tokens as exact bytes, one for each logit. It is read once for a tokenizer, and then kept."""
    return vocabulary_of(tokenizer_of(tokenizer), _setting(model, "vocab_size"), stop_tokens(model, tokenizer))


def stop_tokens(model: Any, tokenizer: Any) -> list[int]:
    """The end tokens that the host's own functions stop at."""
    inner = tokenizer_of(tokenizer)
    # mlx-vlm hangs these criteria on the tokenizer, and resets them from the model's configuration for each call.
    criteria = vars(inner).get("stopping_criteria")
    if criteria is not None:
        return token_ids(getattr(getattr(model, "config", None), "eos_token_id", None) or criteria.eos_token_ids)
    return sorted(token_ids(getattr(tokenizer, "eos_token_ids", None) or inner.eos_token_id))


def _setting(model: Any, name: str) -> Any:
    """A model keeps its configuration as `args` or `config`, and one with several parts nests that of the text."""
    config = getattr(model, "args", None) or getattr(model, "config", None)
    for source in (getattr(config, "text_config", None), config):
        value = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
        if value is not None:
            return value
    return None
