"""Runs mlx-lm's own loops, for the options that only they have: draft models, processors, caches and so on."""

from __future__ import annotations

import math
import threading
from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any

import mlx.core as mx
import numpy as np
from mlx_lm.generate import BatchGenerator, generate_step, generation_stream, speculative_generate_step

from llamacpp_ext._errors import BackendError
from llamacpp_ext._generation.call import Call
from llamacpp_ext._generation.options import Sampling
from llamacpp_ext._generation.sampling import Sampler

from .._follower import Follower

_BATCH_SIZES = {"completion_batch_size", "prefill_batch_size"}
_BATCH_OPTIONS = {*_BATCH_SIZES, "logits_processors", "max_kv_size", "prefill_step_size", "sampler"}


class OwnLoop:
    def __init__(self, call: Call, prompts: list[Any], options: dict[str, Any]) -> None:
        if len(prompts) > 1 and "prompt_cache" in options:
            raise BackendError("A prompt_cache serves one prompt, not a list of them.")
        self._sampling: Sampling | None = call.settings.sampling
        if "sampler" in options:
            for name in ("temperature", "top_k", "top_p", "min_p", "seed"):
                if getattr(self._sampling, name) != getattr(Sampling, name):
                    raise BackendError(f"sampler= picks the tokens, so {name} would have no effect. Pass one of them.")
            self._sampling = None
        self._model = call.model.host
        self._ends = call.model.vocabulary.end_tokens
        self._options: dict[str, Any] = dict.fromkeys(_BATCH_SIZES, call.settings.parallel) | options
        self._processors = self._options.pop("logits_processors", ())
        self.followers = [Follower(call.start(prompt), "an earlier logits processor") for prompt in prompts]

    def outputs(self) -> list[list[int]]:
        followers = self.followers
        if len(followers) < 2 or not self._options.keys() <= _BATCH_OPTIONS:
            return [[token for run in self.runs(follower) for token in run] for follower in followers]
        with closing(BatchGenerator(self._model, stop_tokens=[[end] for end in self._ends], **self._options)) as batch:
            rows = batch.insert(
                [list(follower.start.prompt.tokens) for follower in followers],
                [follower.start.max_tokens for follower in followers],
                logits_processors=[self._processors_for(follower) for follower in followers],
            )
            outputs: dict[int, list[int]] = {row: [] for row in rows}
            while responses := batch.next_generated():
                for response in responses:
                    outputs[response.uid].append(response.token)
        return list(outputs.values())

    def runs(self, follower: Follower) -> Generator[list[int], None, None]:
        """The output of one prompt, with its end token."""
        options = {name: value for name, value in self._options.items() if name not in _BATCH_SIZES}
        options |= {"max_tokens": follower.start.max_tokens, "logits_processors": self._processors_for(follower)}
        step: Any = speculative_generate_step if "draft_model" in options else generate_step
        steps = step(mx.array(follower.start.prompt.tokens), self._model, **options)
        # mlx-lm yields with its own stream as the thread's default, and the next reader may be another thread.
        first_reader = threading.get_ident()
        try:
            for _ in range(follower.start.max_tokens):
                with mx.stream(generation_stream):
                    token = int(next(steps)[0])
                yield [token]
                if token in self._ends:
                    return
        finally:
            # MLX objects to leaving that stream on another thread, though the default was put back long before.
            harmless = () if threading.get_ident() == first_reader else (RuntimeError,)
            with mx.stream(generation_stream), suppress(*harmless):
                steps.close()

    def _processors_for(self, follower: Follower) -> list[Any]:
        """Unless the caller has a sampler, the last one picks the token and leaves the host's greedy one no other."""
        sampler = self._sampling and Sampler(self._sampling, self._sampling.seed)
        prompt_length = 0

        def process(tokens: mx.array, logits: mx.array) -> mx.array:
            nonlocal prompt_length
            # With a draft model the host shows only the end of the prompt.
            prompt_length = prompt_length or tokens.size
            # numpy has no bfloat16, so the logits are converted on the device.
            output, scores = np.array(tokens)[prompt_length:].tolist(), np.array(logits.astype(mx.float32))
            follower.score(0, output, scores[0])
            if sampler:
                token = sampler.pick(scores[0], len(output))
                scores[:] = -math.inf
                scores[0, token] = 0
            return mx.array(scores)

        return [*self._processors, process]
