"""`generate` and `stream` on mlx-lm."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, overload

from llamacpp_ext._constraint import Constraint
from llamacpp_ext._errors import BackendError
from llamacpp_ext._generation.arguments import Prompt, checked_prompt
from llamacpp_ext._generation.images import refuse_positional
from llamacpp_ext._generation.options import Sampling
from llamacpp_ext._generation.result import Result

from .._job import Job
from .._prompts import is_batch, prompt_tokens
from .decoding import BATCH_OPTIONS, batch_of_outputs, make_sampler, runs_of_tokens
from .model import context_of, vocabulary

T = TypeVar("T")


@overload
def generate(
    model: Any, tokenizer: Any, prompt: Prompt, spec: Constraint[T] | type[T], **options: Any
) -> Result[T]: ...
@overload
def generate(model: Any, tokenizer: Any, prompt: Prompt, spec: Any = None, **options: Any) -> Result[Any]: ...
@overload
def generate(
    model: Any, tokenizer: Any, prompt: Sequence[Prompt], spec: Constraint[T] | type[T], **options: Any
) -> list[Result[T]]: ...
@overload
def generate(
    model: Any, tokenizer: Any, prompt: Sequence[Prompt], spec: Any = None, **options: Any
) -> list[Result[Any]]: ...
def generate(
    model: Any,
    tokenizer: Any,
    prompt: Any,
    spec: Any = None,
    *surplus: object,
    max_tokens: int | None = None,
    temperature: float = 0.0,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    fast_forward: bool = True,
    **options: Any,
) -> Any:
    """An output that satisfies `spec` and is complete within `max_tokens`. With `spec=None` it is free text.

    `prompt` is a str or chat messages; a list of prompts gives a list of results. `options`, such as `draft_model`,
    are those of `mlx_lm.stream_generate`.
    """
    options = _checked_options(spec, surplus, options, "generate")
    sampler = options.pop("sampler", None) or make_sampler(Sampling(temperature, top_k, top_p, seed))
    model_vocabulary = vocabulary(model, tokenizer)
    prompts = [prompt_tokens(tokenizer, checked_prompt(each)) for each in (prompt if is_batch(prompt) else [prompt])]
    jobs = [Job(model_vocabulary, spec, max_tokens, _room(model, tokens)) for tokens in prompts]
    if len(prompts) > 1 and "prompt_cache" in options:
        raise BackendError("A prompt_cache serves one prompt, not a list of them.")
    if len(prompts) > 1 and options.keys() <= BATCH_OPTIONS:
        outputs = batch_of_outputs(model, prompts, jobs, sampler, options)
    else:
        options = {name: value for name, value in options.items() if not name.endswith("_batch_size")}
        outputs = [
            [token for run in runs_of_tokens(model, tokens, job, sampler, fast_forward, options) for token in run]
            for tokens, job in zip(prompts, jobs, strict=True)
        ]
    results = [job.result(tokens, output) for job, tokens, output in zip(jobs, prompts, outputs, strict=True)]
    return results if is_batch(prompt) else results[0]


@overload
def stream(
    model: Any, tokenizer: Any, prompt: Prompt, spec: Constraint[T] | type[T], **options: Any
) -> Iterator[Result[T]]: ...
@overload
def stream(model: Any, tokenizer: Any, prompt: Prompt, spec: Any = None, **options: Any) -> Iterator[Result[Any]]: ...
def stream(
    model: Any,
    tokenizer: Any,
    prompt: Prompt,
    spec: Any = None,
    *surplus: object,
    max_tokens: int | None = None,
    temperature: float = 0.0,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    fast_forward: bool = True,
    **options: Any,
) -> Iterator[Result[Any]]:
    """As `generate`, for one prompt. Yields the result so far; only the last has a `finish_reason`."""
    options = _checked_options(spec, surplus, options, "stream")
    sampler = options.pop("sampler", None) or make_sampler(Sampling(temperature, top_k, top_p, seed))
    model_vocabulary = vocabulary(model, tokenizer)
    tokens = prompt_tokens(tokenizer, checked_prompt(prompt))
    job = Job(model_vocabulary, spec, max_tokens, _room(model, tokens))
    return job.stream(tokens, runs_of_tokens(model, tokens, job, sampler, fast_forward, options))


def _room(model: Any, prompt: list[int]) -> int | None:
    context = context_of(model)
    return None if context is None else context - len(prompt)


def _checked_options(spec: Any, surplus: tuple[object, ...], options: dict[str, Any], name: str) -> dict[str, Any]:
    refuse_positional(spec, surplus, f"{name}(model, tokenizer, prompt, spec")
    if options.pop("images", None) not in (None, [], ()):
        raise BackendError(
            "mlx-lm's models are text-only, so they take no images=. For a vision model, call mlx_vlm.generate(model, "
            "processor, prompt, image=images, logits_processors=logits_processor(model, processor, spec))."
        )
    return {name: value for name, value in options.items() if value is not None}
