"""What the bridge needs to know about a transformers model."""

from __future__ import annotations

from typing import Any

from llamacpp_ext._engine.vocabulary import Vocabulary

from .._job import context_length
from .._vocabularies import token_ids, tokenizer_of, vocabulary_of


def vocabulary(model: Any, tokenizer_or_processor: Any) -> Vocabulary:
    """The model's tokens as exact bytes, one for each logit. It is read once for a tokenizer, and then kept."""
    return vocabulary_with_ends(model, tokenizer_or_processor, None)


def vocabulary_with_ends(model: Any, tokenizer_or_processor: Any, more_ends: int | list[int] | None) -> Vocabulary:
    tokenizer = tokenizer_of(tokenizer_or_processor)
    ends = token_ids(generation_setting(model, "eos_token_id")) + token_ids(more_ends)
    return vocabulary_of(tokenizer, _text_setting(model, "vocab_size"), ends)


def generation_setting(model: Any, name: str, options: dict[str, Any] | None = None) -> Any:
    """What `model.generate(**options)` would use: the option, or its generation_config's value, or the model's."""
    options = options or {}
    if name in options:
        return options[name]
    configs = (options.get("generation_config"), getattr(model, "generation_config", None))
    return next((value for config in configs if (value := getattr(config, name, None)) is not None), None)


def context_of(model: Any) -> int | None:
    return context_length(lambda name: _text_setting(model, name))


def _text_setting(model: Any, name: str) -> Any:
    config: Any = getattr(model, "config", None)
    # Splitting an encoder-decoder's flat configuration would copy it on every call.
    if hasattr(config, "get_text_config") and not (
        getattr(config, "is_encoder_decoder", False) and hasattr(config, name)
    ):
        config = config.get_text_config(decoder=True)
    return getattr(config, name, None)
