"""A `llama_cpp.Llama` as the loop's Model.

A sequence that runs alone uses the model's own context, and so shares its cache with the model's own methods. Several
run in the pool, which is allocated when it is first needed.
"""

from __future__ import annotations

import random
import sys
import warnings
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from .._chat.template import Template
from .._errors import BackendError
from .._generation.images import Images
from .._generation.model import CachedSequence, EncodedPrompt, Logits, Query
from .cache import Cache
from .host import check_can_run, check_open, llama_cpp
from .pool import Pool
from .prompts import chat_template, encode_prompt, has_its_images
from .vocabulary import vocabulary_of

# None for a model whose pool could not be allocated.
_pools: weakref.WeakKeyDictionary[Any, Pool | None] = weakref.WeakKeyDictionary()


class LlamaModel:
    context_advice = ", or load the model with a larger n_ctx"

    def __init__(self, llm: Any) -> None:
        check_can_run(llm)
        self.host = llm
        self.vocabulary = vocabulary_of(llm)
        self.context_size: int = llm.n_ctx()
        self._cache = Cache(llm)
        self.rewindable = sys.maxsize if self._cache.kind.can_cut else 0
        self._open: set[CachedSequence] = set()
        self._resident: CachedSequence | None = None
        """The open sequence that is in the model's own context."""
        _pools.setdefault(llm, Pool(llm))

    def encode(
        self, prompt: str | list[dict[str, Any]], images: Images | None, template_options: Mapping[str, Any]
    ) -> EncodedPrompt:
        check_open(self.host)
        return encode_prompt(self.host, prompt, images, template_options)

    def chat_template(self, *, with_tools: bool) -> Template | None:
        return chat_template(self.host, with_tools=with_tools)

    def next_seed(self) -> int | None:
        """A model with a seed gives a repeatable series of outputs. llama.cpp's default seed means a random one."""
        seed: int = getattr(self.host, "_seed", llama_cpp.LLAMA_DEFAULT_SEED)
        if seed % 2**32 == llama_cpp.LLAMA_DEFAULT_SEED:
            return None
        seed = random.Random(seed).getrandbits(31)
        self.host.set_seed(seed)
        return seed

    def open(self, sequence: CachedSequence) -> bool:
        if self._open and _pools[self.host] is None:
            return False
        self._open.add(sequence)
        return True

    def close(self, sequence: CachedSequence) -> None:
        self._open.discard(sequence)
        if pool := _pools[self.host]:
            pool.close(sequence)
        # An image's positions hold no real ids, which a later prompt must not take for a prefix.
        if has_its_images(self.host, sequence.prompt):
            self.host.n_tokens = 0

    def logits(self, queries: list[Query]) -> Sequence[Logits | None]:
        check_open(self.host)
        pool = _pools[self.host]
        if pool is not None and (len(queries) > 1 or self._belongs_in(pool, queries[0].sequence)):
            self._resident = None
            try:
                return pool.logits(self.host, queries, self._cache.tokens)
            except MemoryError as error:
                _pools[self.host] = None
                warnings.warn(f"{error}, so this model decodes one sequence at a time.", RuntimeWarning, stacklevel=1)
        return [self._own_logits(*queries[0]), *[None] * (len(queries) - 1)]

    def _belongs_in(self, pool: Pool, sequence: CachedSequence) -> bool:
        """A sequence that the model's own methods have displaced moves too, so that it is not read again and again."""
        if sequence.prompt.media is not None or (sequence.parallel == 1 and len(self._open) == 1):
            return False
        if sequence is self._resident:
            return self._cache.is_disturbed
        return pool.holds(sequence) or len(self._open) > 1

    def _own_logits(self, sequence: CachedSequence, tokens: list[int], count: int, unread: frozenset[int]) -> Logits:
        self._resident = sequence
        prompt = sequence.prompt
        if prompt.media is not None and not has_its_images(self.host, prompt):
            raise BackendError("Another call used the model while this stream was open, and its images are lost.")
        checkpoint_at = len(prompt.tokens) if sequence.goes_back else None
        pinned = 0 if prompt.media is None else len(prompt.tokens) - 1
        return self._cache.logits(prompt.tokens + tokens, count, unread, checkpoint_at=checkpoint_at, pinned=pinned)
