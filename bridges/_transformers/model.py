"""A transformers model, as the loop needs it."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import GenerationMixin

from llamacpp_ext._chat.template import Template
from llamacpp_ext._engine.vocabulary import Vocabulary
from llamacpp_ext._errors import BackendError
from llamacpp_ext._generation.images import Images
from llamacpp_ext._generation.model import CachedSequence, EncodedPrompt, Logits, Query

from .._model import BatchedModel, context_length
from .._prompts import template_of
from .._vocabularies import token_ids, tokenizer_of, vocabulary_of
from .batch import CACHE_NAMES, Batch, base_model, forward_parameters, short_length
from .inputs import image_inputs, text_tokens


class _Abilities(NamedTuple):
    pads: bool
    joins: bool


_abilities: weakref.WeakKeyDictionary[Any, _Abilities] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class _Prompt(EncodedPrompt):
    """`tokens` precede the output. They differ from `source` if the model has an encoder, or forces a first token."""

    source: list[int] | None = None
    repetition_penalty: float = 1
    """It goes with the prompt, since calls with different options share passes."""


def source_of(prompt: EncodedPrompt) -> list[int]:
    """The tokens of the prompt's own text."""
    return (isinstance(prompt, _Prompt) and prompt.source) or prompt.tokens


class TransformersModel(BatchedModel[Batch]):
    """`options` are those for `model.generate`. Its `repetition_penalty` counts the prompt's tokens too."""

    def __init__(self, model: Any, tokenizer_or_processor: Any, options: dict[str, Any]) -> None:
        super().__init__()
        self.host = model
        self._holder = tokenizer_or_processor
        self._options = options
        self.vocabulary = _vocabulary(model, tokenizer_or_processor, self.setting("eos_token_id"))
        self.context_size = context_length(lambda name: _text_setting(model, name))
        self.turning_point = short_length(model)

    def setting(self, name: str) -> Any:
        return _generation_setting(self.host, name, self._options)

    def has_plain_forward(self) -> bool:
        """Whether `model.generate` does no more than call `forward` with a cache."""
        adapter = getattr(self.host, "active_peft_config", None)
        return (
            getattr(type(base_model(self.host)), "generate", None) is GenerationMixin.generate
            and isinstance(self.host, torch.nn.Module)
            and not getattr(adapter, "is_prompt_learning", False)
            and any(name in forward_parameters(self.host) for name in CACHE_NAMES)
        )

    def encode(
        self, prompt: str | list[dict[str, Any]], images: Images | None, template_options: Mapping[str, Any]
    ) -> EncodedPrompt:
        media = image_inputs(self.host, self._holder, prompt, images, template_options)
        source = media["input_ids"][0].tolist() if media else text_tokens(self._holder, prompt, template_options)
        tokens = source
        if self.host.config.is_encoder_decoder:
            tokens = token_ids(self.setting("decoder_start_token_id")) or token_ids(self.setting("bos_token_id"))
        if len(tokens) == 1:
            tokens = tokens + token_ids(self.setting("forced_bos_token_id"))
        penalty = self.setting("repetition_penalty") or 1
        return _Prompt(tokens, media, source=None if tokens is source else source, repetition_penalty=penalty)

    def chat_template(self, *, with_tools: bool) -> Template | None:
        return template_of(self._holder, tokenizer_of(self._holder), with_tools=with_tools)

    def next_seed(self) -> int:
        """From torch's global generator, so that `torch.manual_seed` repeats a run."""
        return int(torch.randint(2**62, (), device="cpu"))

    @property
    def joins(self) -> bool:
        return self.has_plain_forward() and self._abilities().joins

    @property
    def pads(self) -> bool:
        """A model with no plain `forward` cannot be probed, and some such count padding among their positions."""
        return self.has_plain_forward() and self._abilities().pads

    def _abilities(self) -> _Abilities:
        if self.host not in _abilities:
            rows = [[0]]
            probe = Batch(self.host, rows if self.host.config.is_encoder_decoder else None)
            probe.run(rows, 1)
            _abilities[self.host] = _Abilities(probe.allows_padding(), probe.allows_joining())
        return _abilities[self.host]

    def new_batch(self, sequences: list[CachedSequence]) -> Batch:
        if any(sequence.prompt.media for sequence in sequences):
            raise BackendError("On transformers only generate and stream read images. Use generate with lx.choice.")
        sources = [source_of(sequence.prompt) for sequence in sequences]
        return Batch(self.host, sources if self.host.config.is_encoder_decoder else None, self.context_size)

    def logits(self, queries: list[Query]) -> Sequence[Logits | None]:
        answers = super().logits(queries)
        for query, rows in zip(queries, answers, strict=True):
            prompt = query.sequence.prompt
            if rows is not None and isinstance(prompt, _Prompt) and (penalty := prompt.repetition_penalty) != 1:
                text = prompt.tokens + query.tokens
                for length, row in enumerate(rows, len(text) - len(rows) + 1):
                    seen = np.array(text[:length])
                    seen = seen[seen < len(row)]
                    row[seen] = np.where(row[seen] > 0, row[seen] / penalty, row[seen] * penalty)
        return answers


def vocabulary(model: Any, tokenizer_or_processor: Any) -> Vocabulary:
    """The model's tokens as exact bytes, one for each logit. It is read once for a tokenizer, and then kept."""
    return _vocabulary(model, tokenizer_or_processor, None)


def _vocabulary(model: Any, tokenizer_or_processor: Any, more_ends: int | list[int] | None) -> Vocabulary:
    tokenizer = tokenizer_of(tokenizer_or_processor)
    ends = token_ids(_generation_setting(model, "eos_token_id", {})) + token_ids(more_ends)
    return vocabulary_of(tokenizer, _text_setting(model, "vocab_size"), ends)


def _generation_setting(model: Any, name: str, options: dict[str, Any]) -> Any:
    """What `model.generate(**options)` would use: the option, or its generation_config's value, or the model's."""
    if name in options:
        return options[name]
    configs = (options.get("generation_config"), getattr(model, "generation_config", None))
    return next((value for config in configs if (value := getattr(config, name, None)) is not None), None)


def _text_setting(model: Any, name: str) -> Any:
    config: Any = getattr(model, "config", None)
    # Splitting an encoder-decoder's flat configuration would copy it on every call.
    if hasattr(config, "get_text_config") and not (
        getattr(config, "is_encoder_decoder", False) and hasattr(config, name)
    ):
        config = config.get_text_config(decoder=True)
    return getattr(config, name, None)
