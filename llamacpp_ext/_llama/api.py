"""The public functions for llama.cpp. Each imports what it needs, and so llama_cpp, when it is called."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import Enum
from typing import TYPE_CHECKING, Any, TypeVar, overload

from .._generation.arguments import Prompt, Sampling
from .._generation.images import Images, refuse_positional

if TYPE_CHECKING:
    from llama_cpp import Llama
    from typing_extensions import TypedDict, Unpack

    from .._constraint import Constraint
    from .._engine.vocabulary import Vocabulary
    from .._generation.result import Result
    from .dropin.hooks import ProcessorList, Sampler

    class _Options(TypedDict, total=False):
        max_tokens: int | None
        temperature: float
        top_k: int | None
        top_p: float | None
        seed: int | None
        images: Images | None
        fast_forward: bool


T = TypeVar("T")


def vocabulary(llm: Llama) -> Vocabulary:
    """The model's tokens. They are read once, and stay usable after the model is closed."""
    from .vocabulary import vocabulary_of

    return vocabulary_of(llm)


def logits_processor(llm: Llama, spec: Any, *, max_tokens: int | None = None) -> ProcessorList:
    """A reusable `logits_processor=` for `llm`'s own calls. With `max_tokens` the output is complete within it.

    If it fails during a call, it ends the output there and keeps the exception in its `error`.
    """
    from .dropin.guard import guard
    from .dropin.hooks import Processor, ProcessorList

    return ProcessorList([Processor(guard(llm), spec, max_tokens)])


def sampler(llm: Llama, spec: Any, *, max_tokens: int | None = None) -> Sampler:
    """As `logits_processor`, but passed as `grammar=`, and run in C. It cannot serve a dynamic constraint."""
    from .dropin.guard import guard
    from .dropin.hooks import Sampler

    return Sampler(guard(llm), spec, max_tokens)


@overload
def generate(llm: Llama, prompt: Prompt, spec: None = None, **options: Unpack[_Options]) -> Result[str]: ...
@overload
def generate(llm: Llama, prompt: Prompt, spec: Constraint[T] | type[T], **options: Unpack[_Options]) -> Result[T]: ...
@overload
def generate(llm: Llama, prompt: Prompt, spec: object, **options: Unpack[_Options]) -> Result[Any]: ...
def generate(
    llm: Llama,
    prompt: Prompt,
    spec: object = None,
    *surplus: object,
    max_tokens: int | None = None,
    temperature: float = 0.0,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    images: Images | None = None,
    fast_forward: bool = True,
) -> Result[Any]:
    """An output that satisfies `spec` and is complete within `max_tokens`, or within the room left in the context.

    `prompt` is a str, sent as it is, or chat messages. `spec` is a Constraint, whatever `json_schema` takes, or None
    for free text. With `fast_forward`, text that the constraint forces is fed in a batch instead of being sampled.
    """
    from .generation import results

    refuse_positional(spec, surplus, "lx.generate(llm, prompt, spec")
    sampling = Sampling(temperature, top_k, top_p, seed)
    return next(results(llm, prompt, spec, max_tokens, sampling, images, fast_forward=fast_forward, partial=False))


@overload
def stream(llm: Llama, prompt: Prompt, spec: None = None, **options: Unpack[_Options]) -> Iterator[Result[str]]: ...
@overload
def stream(
    llm: Llama, prompt: Prompt, spec: Constraint[T] | type[T], **options: Unpack[_Options]
) -> Iterator[Result[T]]: ...
@overload
def stream(llm: Llama, prompt: Prompt, spec: object, **options: Unpack[_Options]) -> Iterator[Result[Any]]: ...
def stream(
    llm: Llama,
    prompt: Prompt,
    spec: object = None,
    *surplus: object,
    max_tokens: int | None = None,
    temperature: float = 0.0,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    images: Images | None = None,
    fast_forward: bool = True,
) -> Iterator[Result[Any]]:
    """As `generate`, giving the whole output so far each time that it grows. Only the last has a `finish_reason`."""
    from .generation import results

    refuse_positional(spec, surplus, "lx.stream(llm, prompt, spec")
    sampling = Sampling(temperature, top_k, top_p, seed)
    return results(llm, prompt, spec, max_tokens, sampling, images, fast_forward=fast_forward, partial=True)


def rank(
    llm: Llama, prompt: Prompt, options: Iterable[str] | type[Enum], *, limit: int | None = None
) -> list[tuple[str, float]]:
    """The `limit` likeliest options, best first, each with the probability that the model writes it next."""
    from .generation import best_options

    return best_options(llm, prompt, options, limit)
