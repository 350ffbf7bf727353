"""A `llama_cpp.Llama` as the loop's Model."""

from __future__ import annotations

import random
from collections.abc import Mapping
from typing import Any

from .._errors import BackendError
from .._generation.images import Images
from .._generation.model import CachedSequence, EncodedPrompt, Logits, Query
from .cache import Cache
from .host import check_can_run, check_open, llama_cpp
from .prompts import encode_prompt, has_its_images
from .vocabulary import vocabulary_of


class LlamaModel:
    context_advice = ", or load the model with a larger n_ctx"

    def __init__(self, llm: Any) -> None:
        check_can_run(llm)
        self.host = llm
        self.vocabulary = vocabulary_of(llm)
        self.context_size: int = llm.n_ctx()
        self._cache = Cache(llm)
        self._open: CachedSequence | None = None

    def encode(
        self, prompt: str | list[dict[str, Any]], images: Images | None, template_options: Mapping[str, Any]
    ) -> EncodedPrompt:
        check_open(self.host)
        return encode_prompt(self.host, prompt, images, template_options)

    def next_seed(self) -> int | None:
        """A model with a seed gives a repeatable series of outputs. llama.cpp's default seed means a random one."""
        seed: int = getattr(self.host, "_seed", llama_cpp.LLAMA_DEFAULT_SEED)
        if seed % 2**32 == llama_cpp.LLAMA_DEFAULT_SEED:
            return None
        seed = random.Random(seed).getrandbits(31)
        self.host.set_seed(seed)
        return seed

    def open(self, sequence: CachedSequence) -> bool:
        self._open = self._open or sequence
        return self._open is sequence

    def close(self, sequence: CachedSequence) -> None:
        self._open = None
        # An image's positions hold no real ids, which a later prompt must not take for a prefix.
        if has_its_images(self.host, sequence.prompt):
            self.host.n_tokens = 0

    def logits(self, queries: list[Query]) -> list[Logits]:
        ((sequence, tokens, count),) = queries
        prompt = sequence.prompt
        if prompt.media is not None and not has_its_images(self.host, prompt):
            raise BackendError("Another call used the model while this stream was open, and its images are lost.")
        checkpoint_at = len(prompt.tokens) if sequence.goes_back else None
        pinned = 0 if prompt.media is None else len(prompt.tokens) - 1
        return [self._cache.logits(prompt.tokens + tokens, count, checkpoint_at=checkpoint_at, pinned=pinned)]
