"""The public functions for llama.cpp. Each imports what it needs, and so llama_cpp, when it is called."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any, TypeVar, overload

from .._generation import loop, ranking
from .._generation.arguments import Examples, Prompt, is_batch, paired
from .._generation.extraction import Extraction
from .._generation.images import Images, refuse_positional
from .._generation.options import ExtractOptions, Options, Settings
from .._generation.turns import turn

if TYPE_CHECKING:
    from llama_cpp import Llama
    from typing_extensions import Unpack

    from .._constraint import Constraint
    from .._engine.vocabulary import Vocabulary
    from .._generation.model import Model
    from .._generation.result import Result
    from .dropin.hooks import ProcessorList, Sampler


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


# A str is a sequence of them too, so the order of these matters.
@overload
def generate(  # type: ignore[overload-overlap]
    llm: Llama, prompt: Prompt, spec: None = None, *, images: Images | None = None, **options: Unpack[Options]
) -> Result[str]: ...
@overload
def generate(  # type: ignore[overload-overlap]
    llm: Llama,
    prompt: Prompt,
    spec: Constraint[T] | type[T],
    *,
    images: Images | None = None,
    **options: Unpack[Options],
) -> Result[T]: ...
@overload
def generate(  # type: ignore[overload-overlap]
    llm: Llama, prompt: Prompt, spec: object, *, images: Images | None = None, **options: Unpack[Options]
) -> Result[Any]: ...
@overload
def generate(
    llm: Llama,
    prompt: Sequence[Prompt],
    spec: Constraint[T] | type[T],
    *,
    images: Sequence[Images | None] | None = None,
    **options: Unpack[Options],
) -> list[Result[T]]: ...
@overload
def generate(
    llm: Llama,
    prompt: Sequence[Prompt],
    spec: object = None,
    *,
    images: Sequence[Images | None] | None = None,
    **options: Unpack[Options],
) -> list[Result[Any]]: ...
def generate(
    llm: Llama, prompt: Any, spec: object = None, *surplus: object, images: Any = None, **options: Unpack[Options]
) -> Any:
    """An output that satisfies `spec` and is complete within `max_tokens`, or within the room left in the context.

    `prompt` is a str, sent as it is, or chat messages. `spec` is a Constraint, whatever `json_schema` takes, or None
    for free text. A list of prompts is decoded together, and gives a list of results.
    """
    refuse_positional(spec, surplus, "lx.generate(llm, prompt, spec")
    prompts, entries = paired(prompt, images)
    results = loop.generate(_model(llm), prompts, spec, Settings.of(options, "generate"), entries)
    return results if is_batch(prompt) else results[0]


def stream(
    llm: Llama,
    prompt: Prompt,
    spec: object = None,
    *surplus: object,
    images: Images | None = None,
    **options: Unpack[Options],
) -> Iterator[Result[Any]]:
    """As `generate`, giving the whole output so far each time that it grows.

    Only the last result has a `finish_reason` and a typed value. Those before it hold plain data.
    """
    refuse_positional(spec, surplus, "lx.stream(llm, prompt, spec")
    return loop.stream(_model(llm), prompt, spec, Settings.of(options, "stream"), images)


@overload
def extract(llm: Llama, text: str, spec: Constraint[T] | type[T], **options: Unpack[ExtractOptions]) -> Result[T]: ...
@overload
def extract(llm: Llama, text: str, spec: object, **options: Unpack[ExtractOptions]) -> Result[Any]: ...
@overload
def extract(
    llm: Llama, text: list[str] | tuple[str, ...], spec: Constraint[T] | type[T], **options: Unpack[ExtractOptions]
) -> list[Result[T]]: ...
@overload
def extract(
    llm: Llama, text: list[str] | tuple[str, ...], spec: object, **options: Unpack[ExtractOptions]
) -> list[Result[Any]]: ...
def extract(
    llm: Llama,
    text: Any,
    spec: object,
    *,
    instructions: str | None = None,
    examples: Examples = (),
    verbatim: bool = False,
    **options: Any,
) -> Any:
    """The value that `text` states, in the form of `spec`. A list of texts gives a list of results.

    The prompt holds the spec's description, the `instructions`, and the `examples`, which are (text, value) pairs.
    `verbatim` makes every free string a quote from the text. An Enum, a Literal or a choice is classified by the
    probabilities of its whole options. The other options are those of `generate`.
    """
    return Extraction(text, spec, instructions, examples, verbatim).run(_model(llm), Settings.of(options, "extract"))


def rank(
    llm: Llama, prompt: Prompt, options: Iterable[str] | type[Enum], *, limit: int | None = None
) -> list[tuple[str, float]]:
    """The `limit` likeliest options, best first, each with the probability that the model writes it next."""
    return ranking.rank(_model(llm), prompt, options, limit)


def _model(llm: Llama) -> Model:
    from .host import check_type
    from .model import LlamaModel

    check_type(llm)
    with turn(llm):
        return LlamaModel(llm)
