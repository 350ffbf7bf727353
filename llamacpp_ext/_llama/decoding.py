"""The loop behind `generate` and `stream`.

It drives the model itself, because llama-cpp-python's loop can take only one token a pass. After each sampled token,
whatever the constraint then forces is appended, and the next pass evaluates all of it as one batch. No Python runs
inside a llama.cpp callback, so exceptions and Ctrl-C travel as usual.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._engine.matcher import Matcher
from .._engine.tables import TokenTables
from .._engine.vocabulary import Vocabulary
from .._errors import BackendError, BudgetError
from .._generation.arguments import Sampling
from .context import Context
from .dropin.chain import insert_sampler, sampling_chain
from .host import llama_cpp
from .prompts import EncodedPrompt


def room_left(context_size: int, prompt_length: int, max_tokens: int | None, tables: TokenTables | None) -> int:
    """`max_tokens`, cut to what fits after the prompt. Raises BudgetError if the context is what is too small."""
    room = context_size - prompt_length
    if max_tokens is not None and max_tokens <= room:
        return max_tokens
    needed = 1 if tables is None else tables.min_tokens
    if room < needed:
        raise BudgetError(
            f"The prompt takes {prompt_length} of the context's {context_size} tokens, and the output needs {needed} "
            "more. Shorten the prompt, or load the model with a larger n_ctx."
        )
    return room


class Decoder:
    """One output after one prompt."""

    def __init__(self, context: Context, prompt: EncodedPrompt, sampling: Sampling) -> None:
        self._context = context
        self._sampling = sampling
        self._tokens = np.empty(context.size, np.intc)
        self._length = 0
        self._append(prompt.tokens)
        self._image_prompt = self._tokens[: self._length] if prompt.has_images else None

    def free_tokens(self, vocabulary: Vocabulary, max_tokens: int) -> Iterator[int]:
        with self._chain() as chain:
            for _ in range(max_tokens):
                self._evaluate()
                token = self._sample(chain)
                yield token
                if token in vocabulary.end_tokens:
                    return
                self._append([token])

    def steps(self, matcher: Matcher, *, dynamic: bool, fast_forward: bool) -> Iterator[None]:
        """Advances `matcher` to its end, pausing before each pass of the model."""
        with self._chain() as chain:
            if not dynamic:
                insert_sampler(chain, 0, matcher)
            while True:
                if fast_forward:
                    self._take_forced(matcher)
                if matcher._has_ended:
                    return
                yield
                self._evaluate()
                token = self._sample_masked(chain, matcher) if dynamic else self._sample(chain)
                matcher._raise_sampler_failure()
                if matcher._has_ended:
                    return
                self._append([token])

    def _take_forced(self, matcher: Matcher) -> None:
        while forced := matcher.forced_tokens():
            for token in forced:
                matcher.advance(token)
            self._append(forced)
        # Where only the budget forces the end, the model is still asked: the finish reason depends on its wish.
        if matcher.is_complete and _only_ends(matcher) and not matcher._budget_binds():
            matcher.advance(matcher._vocabulary.end_tokens[0])

    def _sample(self, chain: Any) -> int:
        return int(llama_cpp.llama_sampler_sample(chain, self._context.llm.ctx, -1))

    def _sample_masked(self, chain: Any, matcher: Matcher) -> int:
        """The core's sampler cannot call Python for options. The logits are put back, for a call with this prefix."""
        logits = self._context.last_logits()
        unmasked = logits.copy()
        try:
            matcher._mask_logits(logits)
            token = self._sample(chain)
        finally:
            logits[:] = unmasked
        matcher.advance(token)
        return token

    def _append(self, tokens: list[int]) -> None:
        self._tokens[self._length : self._length + len(tokens)] = tokens
        self._length += len(tokens)

    def _evaluate(self) -> None:
        if self._image_prompt is not None and not self._context.holds(self._image_prompt):
            raise BackendError("Another call used the model while this stream was open, and its images are lost.")
        self._context.evaluate(self._tokens[: self._length])

    @contextmanager
    def _chain(self) -> Iterator[Any]:
        llm = self._context.llm
        try:
            with sampling_chain(llm, self._sampling) as chain:
                yield chain
        finally:
            # An image's positions keep the ids of an earlier prompt, which a later one must not take for a prefix.
            if self._image_prompt is not None and llm.ctx is not None:
                llm.reset()


def _only_ends(matcher: Matcher) -> bool:
    vocabulary = matcher._vocabulary
    mask = np.empty(vocabulary._mask_words, np.int32)
    matcher.fill_mask(mask)
    return int.from_bytes(mask.tobytes(), "little").bit_count() == len(vocabulary.end_tokens)
