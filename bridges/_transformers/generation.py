"""`generate` and `stream` on transformers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, overload

from llamacpp_ext._constraint import Constraint
from llamacpp_ext._errors import BackendError
from llamacpp_ext._generation.arguments import Prompt
from llamacpp_ext._generation.images import Images, refuse_positional
from llamacpp_ext._generation.options import Sampling
from llamacpp_ext._generation.result import Result

from .._job import Job
from .._prompts import is_batch
from .call import Call, check_options, room_left
from .inputs import Inputs, has_images, inputs_for, padded
from .model import generation_setting, vocabulary_with_ends
from .stepping import PrivateSeed, pulled

T = TypeVar("T")


@overload
def generate(
    model: Any, tokenizer_or_processor: Any, prompt: Any, spec: Any = None, *, num_return_sequences: int, **options: Any
) -> Any: ...
@overload
def generate(
    model: Any, tokenizer_or_processor: Any, prompt: Prompt, spec: Constraint[T] | type[T], **options: Any
) -> Result[T]: ...
@overload
def generate(
    model: Any, tokenizer_or_processor: Any, prompt: Prompt, spec: Any = None, **options: Any
) -> Result[Any]: ...
@overload
def generate(
    model: Any, tokenizer_or_processor: Any, prompt: Sequence[Prompt], spec: Constraint[T] | type[T], **options: Any
) -> list[Result[T]]: ...
@overload
def generate(
    model: Any, tokenizer_or_processor: Any, prompt: Sequence[Prompt], spec: Any = None, **options: Any
) -> list[Result[Any]]: ...
def generate(
    model: Any,
    tokenizer_or_processor: Any,
    prompt: Any,
    spec: Any = None,
    *surplus: object,
    images: Images | Sequence[Images | None] | None = None,
    max_tokens: int | None = None,
    temperature: float = 0.0,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    fast_forward: bool = True,
    **options: Any,
) -> Any:
    """An output that satisfies `spec` and is complete within `max_tokens`. With `spec=None` it is free text.

    `prompt` is a str or chat messages. A list of prompts, or `num_return_sequences` above 1, gives a list of results.
    `images` are PIL images or paths; with a list of prompts, one entry for each. `options` go to `model.generate`.
    """
    refuse_positional(spec, surplus, "generate(model, processor, prompt, spec")
    sampling = Sampling(temperature, top_k, top_p, seed)
    check_options(model, options)
    vocabulary = vocabulary_with_ends(model, tokenizer_or_processor, generation_setting(model, "eos_token_id", options))
    batches = _batches(model, tokenizer_or_processor, prompt, images, vocabulary.end_tokens[0])
    jobs = [Job(vocabulary, spec, max_tokens, room_left(model, inputs, options)) for inputs in batches]
    results: list[Result[Any]] = []
    with PrivateSeed(seed, model.device):
        for inputs, job in zip(batches, jobs, strict=True):
            call = Call(model, inputs, job, sampling, fast_forward, options)
            results += [job.result(*sequence) for sequence in call.run()]
    return results if is_batch(prompt) or len(results) > 1 else results[0]


@overload
def stream(
    model: Any, tokenizer_or_processor: Any, prompt: Prompt, spec: Constraint[T] | type[T], **options: Any
) -> Iterator[Result[T]]: ...
@overload
def stream(
    model: Any, tokenizer_or_processor: Any, prompt: Prompt, spec: Any = None, **options: Any
) -> Iterator[Result[Any]]: ...
def stream(
    model: Any,
    tokenizer_or_processor: Any,
    prompt: Prompt,
    spec: Any = None,
    *surplus: object,
    images: Images | None = None,
    max_tokens: int | None = None,
    temperature: float = 0.0,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    fast_forward: bool = True,
    **options: Any,
) -> Iterator[Result[Any]]:
    """As `generate`, for one output. Yields the result so far; only the last has a `finish_reason`."""
    refuse_positional(spec, surplus, "stream(model, processor, prompt, spec")
    sampling = Sampling(temperature, top_k, top_p, seed)
    check_options(model, options)
    for name in ("num_beams", "num_return_sequences"):
        if options.get(name) not in (None, 1):
            raise BackendError(
                f"A stream follows one sequence, so it cannot have {name}={options[name]}. Use generate."
            )
    if options.get("streamer") is not None:
        raise BackendError("A stream is its own streamer. To use another, pass it to generate.")
    if any(generation_setting(model, name, options) not in (None, 1) for name in ("num_beams", "num_return_sequences")):
        options |= {"num_beams": 1, "num_return_sequences": 1}
    vocabulary = vocabulary_with_ends(model, tokenizer_or_processor, generation_setting(model, "eos_token_id", options))
    inputs = inputs_for(model, tokenizer_or_processor, prompt, images)
    job = Job(vocabulary, spec, max_tokens, room_left(model, inputs, options))
    call = Call(model, inputs, job, sampling, fast_forward, options)
    return job.stream(call.prompt, pulled(call.run, PrivateSeed(seed, model.device)))


def _batches(model: Any, holder: Any, prompt: Any, images: Any, pad_token: int) -> list[Inputs]:
    """Text prompts run as one batch. Those with images run in turn, since processors differ in how they batch them."""
    if not is_batch(prompt):
        return [inputs_for(model, holder, prompt, images)]
    images = [None] * len(prompt) if images is None else images
    if not isinstance(images, list | tuple) or len(images) != len(prompt):
        raise BackendError(
            f"With {len(prompt)} prompts, images= needs {len(prompt)} entries, each an image, a list or None."
        )
    each = [inputs_for(model, holder, *pair) for pair in zip(prompt, images, strict=True)]
    if not each or any(map(has_images, each)):
        return each
    return [padded(model, [inputs["input_ids"][0].tolist() for inputs in each], pad_token)]
