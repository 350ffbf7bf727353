"""`generate`, `stream` and `rank` on mlx-lm."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from typing import Any, TypeVar, overload

from mlx_lm.generate import generation_stream, wired_limit

from llamacpp_ext._constraint import Constraint
from llamacpp_ext._errors import RefusalError
from llamacpp_ext._generation import loop, ranking
from llamacpp_ext._generation.arguments import Examples, Prompt, is_batch
from llamacpp_ext._generation.call import Call
from llamacpp_ext._generation.extraction import Extraction
from llamacpp_ext._generation.images import refuse_positional
from llamacpp_ext._generation.options import Settings
from llamacpp_ext._generation.plain_text import reading_plain_text
from llamacpp_ext._generation.result import Result
from llamacpp_ext._generation.turns import in_turns, turn

from .model import MlxModel
from .own_loop import OwnLoop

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
    **options: Any,
) -> Any:
    """An output that satisfies `spec` and is complete within `max_tokens`. With `spec=None` it is free text.

    `prompt` is a str or chat messages; a list of prompts gives a list of results. `options` are those of
    `lx.generate`, and any others, such as `draft_model`, are those of `mlx_lm.stream_generate`.
    """
    settings, options = _sorted_options(spec, surplus, options, "generate")
    wrapped, prompts = MlxModel(model, tokenizer), list(prompt) if is_batch(prompt) else [prompt]
    with wired_limit(model, [generation_stream]):
        if options:
            with turn(model):
                own = OwnLoop(Call(wrapped, spec, settings), prompts, options)
                results = [each.result(tokens) for each, tokens in zip(own.followers, own.outputs(), strict=True)]
        else:
            results = loop.generate(wrapped, prompts, spec, settings)
    return results if is_batch(prompt) else results[0]


def stream(
    model: Any,
    tokenizer: Any,
    prompt: Prompt,
    spec: Any = None,
    *surplus: object,
    **options: Any,
) -> Iterator[Result[Any]]:
    """As `generate`, for one prompt. Yields the result so far; only the last has a `finish_reason`
    and a typed value."""
    settings, options = _sorted_options(spec, surplus, options, "stream")
    wrapped = MlxModel(model, tokenizer)
    if not options:
        return _wired(model, loop.stream(wrapped, prompt, spec, settings))
    with turn(model):
        own = OwnLoop(Call(wrapped, spec, settings), [prompt], options)
    (follower,) = own.followers
    return _wired(model, follower.stream(in_turns(model, own.runs(follower))))


@overload
def extract(model: Any, tokenizer: Any, text: str, spec: Constraint[T] | type[T], **options: Any) -> Result[T]: ...
@overload
def extract(model: Any, tokenizer: Any, text: str, spec: object, **options: Any) -> Result[Any]: ...
@overload
def extract(
    model: Any, tokenizer: Any, text: list[str] | tuple[str, ...], spec: Constraint[T] | type[T], **options: Any
) -> list[Result[T]]: ...
@overload
def extract(
    model: Any, tokenizer: Any, text: list[str] | tuple[str, ...], spec: object, **options: Any
) -> list[Result[Any]]: ...
def extract(
    model: Any,
    tokenizer: Any,
    text: Any,
    spec: object,
    *,
    instructions: str | None = None,
    examples: Examples = (),
    verbatim: bool = False,
    **options: Any,
) -> Any:
    """As `lx.extract`. Options that `generate` passes to mlx-lm go there too."""
    extraction = Extraction(text, spec, instructions, examples, verbatim)
    settings, options = _sorted_options(spec, (), options, "extract")
    wrapped = MlxModel(model, tokenizer)

    def in_own_loop(messages: Prompt, constraint: Constraint[Any], settings: Settings) -> Result[Any]:
        with turn(model):
            own = OwnLoop(Call(reading_plain_text(wrapped), constraint, settings), [messages], options)
            return own.followers[0].result(*own.outputs())

    with wired_limit(model, [generation_stream]):
        return (
            extraction.run_without_going_back(in_own_loop, settings) if options else extraction.run(wrapped, settings)
        )


def rank(
    model: Any, tokenizer: Any, prompt: Prompt, options: Iterable[str] | type[Enum], *, limit: int | None = None
) -> list[tuple[str, float]]:
    """The `limit` likeliest options, each with the probability that the model goes on with its tokens."""
    return ranking.rank(MlxModel(model, tokenizer), prompt, options, limit)


def _wired(model: Any, results: Iterator[T]) -> Iterator[T]:
    """Keeps the weights in memory for as long as `results` are being read."""
    with wired_limit(model, [generation_stream]):
        yield from results


def _sorted_options(
    spec: Any, surplus: tuple[object, ...], options: dict[str, Any], name: str
) -> tuple[Settings, dict[str, Any]]:
    """The shared settings, and the options for mlx-lm's own loop."""
    refuse_positional(spec, surplus, f"{name}(model, tokenizer, prompt, spec")
    if options.pop("images", None) not in (None, [], ()):
        raise RefusalError(
            "mlx-lm's models are text-only, so they take no images=. For a vision model, call mlx_vlm.generate(model, "
            "processor, prompt, image=images, logits_processors=logits_processor(model, processor, spec))."
        )
    settings = Settings.take(options)
    if options.get("draft_model") is None:
        options.pop("num_draft_tokens", None)
    return settings, {name: value for name, value in options.items() if value is not None}
