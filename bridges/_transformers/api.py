"""`generate`, `stream` and `rank` on transformers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from typing import Any, TypeVar, overload

from llamacpp_ext._constraint import Constraint
from llamacpp_ext._errors import BackendError
from llamacpp_ext._generation import loop, ranking
from llamacpp_ext._generation.arguments import Examples, Prompt, is_batch, paired
from llamacpp_ext._generation.extraction import Extraction
from llamacpp_ext._generation.images import Images, refuse_positional
from llamacpp_ext._generation.options import Settings
from llamacpp_ext._generation.plain_text import reading_plain_text
from llamacpp_ext._generation.result import Result

from .inputs import has_images
from .model import TransformersModel
from .options import needs_own_loop, take_settings
from .own_loop import OwnLoop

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
    **options: Any,
) -> Any:
    """An output that satisfies `spec` and is complete within `max_tokens`. With `spec=None` it is free text.

    `prompt` is a str or chat messages. A list of prompts, or `num_return_sequences` above 1, gives a list of results.
    `images` are PIL images or paths; with a list of prompts, one entry for each. `options` are those of
    `lx.generate`, and any others go to `model.generate`.
    """
    refuse_positional(spec, surplus, "generate(model, processor, prompt, spec")
    wrapped = TransformersModel(model, tokenizer_or_processor, options)
    settings = take_settings(wrapped, options)
    prompts, entries = paired(prompt, images)
    if needs_own_loop(wrapped, options) or any(map(has_images, prompts, entries)):
        results = OwnLoop(wrapped, spec, settings, options).generate(prompts, entries)
    else:
        results = loop.generate(wrapped, prompts, spec, settings)
    return results if is_batch(prompt) or len(results) > 1 else results[0]


def stream(
    model: Any,
    tokenizer_or_processor: Any,
    prompt: Prompt,
    spec: Any = None,
    *surplus: object,
    images: Images | None = None,
    **options: Any,
) -> Iterator[Result[Any]]:
    """As `generate`, for one output. Yields the result so far; only the last has a `finish_reason`
    and a typed value."""
    refuse_positional(spec, surplus, "stream(model, processor, prompt, spec")
    wrapped = TransformersModel(model, tokenizer_or_processor, options)
    settings = take_settings(wrapped, options)
    for name in ("num_beams", "num_return_sequences"):
        if options.get(name) not in (None, 1):
            raise BackendError(
                f"A stream follows one sequence, so it cannot have {name}={options[name]}. Use generate."
            )
    if options.get("streamer") is not None:
        raise BackendError("A stream is its own streamer. To use another, pass it to generate.")
    if any(wrapped.setting(name) not in (None, 1) for name in ("num_beams", "num_return_sequences")):
        options |= {"num_beams": 1, "num_return_sequences": 1}
    if needs_own_loop(wrapped, options) or has_images(prompt, images):
        return OwnLoop(wrapped, spec, settings, options).stream(prompt, images)
    return loop.stream(wrapped, prompt, spec, settings)


@overload
def extract(
    model: Any, tokenizer_or_processor: Any, text: str, spec: Constraint[T] | type[T], **options: Any
) -> Result[T]: ...
@overload
def extract(model: Any, tokenizer_or_processor: Any, text: str, spec: object, **options: Any) -> Result[Any]: ...
@overload
def extract(
    model: Any,
    tokenizer_or_processor: Any,
    text: list[str] | tuple[str, ...],
    spec: Constraint[T] | type[T],
    **options: Any,
) -> list[Result[T]]: ...
@overload
def extract(
    model: Any, tokenizer_or_processor: Any, text: list[str] | tuple[str, ...], spec: object, **options: Any
) -> list[Result[Any]]: ...
def extract(
    model: Any,
    tokenizer_or_processor: Any,
    text: Any,
    spec: object,
    *,
    instructions: str | None = None,
    examples: Examples = (),
    verbatim: bool = False,
    **options: Any,
) -> Any:
    """As `lx.extract`. Options that `generate` passes to `model.generate` go there too."""
    extraction = Extraction(text, spec, instructions, examples, verbatim)
    wrapped = TransformersModel(model, tokenizer_or_processor, options)
    settings = take_settings(wrapped, options)
    if "images" in options or wrapped.setting("num_return_sequences") not in (None, 1):
        raise TypeError("extract gives one result for each text, so it takes no images or num_return_sequences.")

    def in_own_loop(messages: Prompt, constraint: Constraint[Any], settings: Settings) -> Result[Any]:
        return OwnLoop(reading_plain_text(wrapped), constraint, settings, options).generate([messages], [None])[0]

    if needs_own_loop(wrapped, options):
        return extraction.run_without_going_back(in_own_loop, settings)
    return extraction.run(wrapped, settings)


def rank(
    model: Any,
    tokenizer_or_processor: Any,
    prompt: Prompt,
    options: Iterable[str] | type[Enum],
    *,
    limit: int | None = None,
) -> list[tuple[str, float]]:
    """The `limit` likeliest options, each with the probability that the model goes on with its tokens."""
    unpenalised = TransformersModel(model, tokenizer_or_processor, {"repetition_penalty": None})
    return ranking.rank(unpenalised, prompt, options, limit)
