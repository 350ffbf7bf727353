"""The ways in which a job's tokens are produced on MLX."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any

import mlx.core as mx
import numpy as np
from mlx_lm.generate import BatchGenerator, generate_step, generation_stream, speculative_generate_step, wired_limit
from mlx_lm.models.cache import make_prompt_cache
from mlx_lm.sample_utils import apply_top_k, apply_top_p

from llamacpp_ext._generation.options import Sampling

from .._job import Job
from .._masks import Masks
from .processor import Processor

Sampler = Callable[[mx.array], mx.array]

BATCH_OPTIONS = {"completion_batch_size", "logits_processors", "max_kv_size", "prefill_batch_size", "prefill_step_size"}
_PREFILL_STEP = 2048


def make_sampler(sampling: Sampling) -> Sampler:
    """It has a key of its own, so a seed neither disturbs MLX's global state nor is disturbed by it."""
    if sampling.temperature == 0 or sampling.top_p == 0:
        return lambda logprobs: mx.argmax(logprobs, axis=-1)
    key = mx.random.key(secrets.randbits(64) if sampling.seed is None else int(sampling.seed) % 2**64)

    def sample(logprobs: mx.array) -> mx.array:
        nonlocal key
        logprobs = logprobs.astype(mx.float32) / float(sampling.temperature)
        if sampling.top_k and sampling.top_k < logprobs.shape[-1]:
            logprobs = apply_top_k(logprobs, int(sampling.top_k))
        if sampling.top_p is not None and sampling.top_p < 1:
            logprobs = apply_top_p(logprobs - mx.logsumexp(logprobs, axis=-1, keepdims=True), float(sampling.top_p))
        keys = mx.random.split(key)
        key = keys[0]
        return mx.random.categorical(logprobs, key=keys[1])

    return sample


def runs_of_tokens(
    model: Any, prompt: list[int], job: Job, sampler: Sampler, fast_forward: bool, options: dict[str, Any]
) -> Generator[list[int], None, None]:
    """The output of one prompt, with its end token."""
    with wired_limit(model, [generation_stream]):
        if fast_forward and job.masks is not None and not options:
            yield from _skipping_forced(model, prompt, job.masks, sampler)
        else:
            yield from _on_hosts_loop(model, prompt, job, sampler, options)


def batch_of_outputs(
    model: Any, prompts: Sequence[list[int]], jobs: Sequence[Job], sampler: Sampler, options: dict[str, Any]
) -> list[list[int]]:
    """Each row has a processor of its own, so that no prompt can be taken for the continuation of another."""
    processors = [_processors(job, options) for job in jobs]
    options = {name: value for name, value in options.items() if name != "logits_processors"}
    stop_tokens = [[token] for token in jobs[0].vocabulary.end_tokens]
    with closing(BatchGenerator(model, stop_tokens=stop_tokens, sampler=sampler, **options)) as batch:
        rows = batch.insert(list(prompts), [job.max_tokens for job in jobs], logits_processors=processors)
        outputs: dict[int, list[int]] = {row: [] for row in rows}
        while responses := batch.next_generated():
            for response in responses:
                outputs[response.uid].append(response.token)
    return list(outputs.values())


def last_logits(model: Any, tokens: list[int], cache: list[Any], count: int) -> mx.array:
    """Appends `tokens` to the cache. MLX is lazy, so a long prompt goes in parts whose logits are never computed."""
    start = max(len(tokens) - count, 0) if len(tokens) > 32 else 0
    for at in range(0, start, _PREFILL_STEP):
        model(mx.array(tokens[at : min(at + _PREFILL_STEP, start)])[None], cache=cache)
        mx.eval([layer.state for layer in cache])
        mx.clear_cache()
    logits: mx.array = model(mx.array(tokens[start:])[None], cache=cache)[0, -count:]
    return logits


def _skipping_forced(model: Any, prompt: list[int], masks: Masks, sampler: Sampler) -> Generator[list[int], None, None]:
    """mlx-lm's loop has fed a token before it yields it, so forced tokens could not share that pass."""
    processor, cache, ends = Processor(masks), make_prompt_cache(model), masks.vocabulary.end_tokens
    history, fed = np.array(prompt, np.int32), 0
    run = masks.forced_after(history)
    while True:
        if run:
            history = np.concatenate([history, np.array(run, np.int32)])
            yield run
            if run[-1] in ends:
                return
        logits = last_logits(model, history[fed:].tolist(), cache, 1)
        fed = len(history)
        token = int(sampler(processor(mx.array(history), logits))[0])
        processor.check_last_step()
        run = [token, *masks.forced_after(np.append(history, np.int32(token)))]


def _on_hosts_loop(
    model: Any, prompt: list[int], job: Job, sampler: Sampler, options: dict[str, Any]
) -> Generator[list[int], None, None]:
    options = {
        **options,
        "max_tokens": job.max_tokens,
        "sampler": sampler,
        "logits_processors": _processors(job, options),
    }
    steps: Generator[Any, None, None]
    if (draft_model := options.pop("draft_model", None)) is not None:
        steps = speculative_generate_step(mx.array(prompt), model, draft_model, **options)
    else:
        options.pop("num_draft_tokens", None)
        steps = generate_step(mx.array(prompt), model, **options)
    with closing(steps):
        for token, *_ in steps:
            yield [int(token)]
            if token in job.vocabulary.end_tokens:
                return


def _processors(job: Job, options: dict[str, Any]) -> list[Any]:
    return [*(options.get("logits_processors") or ()), *([] if job.masks is None else [Processor(job.masks)])]
