"""What the bridge needs to know about an mlx-lm or mlx-vlm model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from llamacpp_ext._engine.vocabulary import Vocabulary

from .._job import context_length
from .._vocabularies import token_ids, tokenizer_of, vocabulary_of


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


def context_of(model: Any) -> int | None:
    return context_length(lambda name: _setting(model, name))


def _setting(model: Any, name: str) -> Any:
    """A model keeps its configuration as `args` or `config`, and one with several parts nests that of the text."""
    config = getattr(model, "args", None) or getattr(model, "config", None)
    for source in (getattr(config, "text_config", None), config):
        value = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
        if value is not None:
            return value
    return None
