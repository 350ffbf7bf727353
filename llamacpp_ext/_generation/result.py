"""What a generation gives back, and how its tokens become that."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from .._constraint import Constraint
from .._engine.matcher import Matcher
from .._engine.vocabulary import Vocabulary
from .._errors import BudgetError

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True)
class Result(Generic[T_co]):
    """One output, or in a stream the part of it that exists so far."""

    value: T_co
    """What the text stands for. Before a stream's last result it is plain data, as far as it has been written."""
    text: str
    tokens: list[int]
    """The tokens that spell the text. The end token is not among them."""
    finish_reason: Literal["stop", "budget", "length"] | None
    """"budget" if the budget steered the ending, "length" if free text was cut, None if more is to come."""


def final_result(constraint: Constraint[T], matcher: Matcher) -> Result[T]:
    """Raises BudgetError if the host stopped before the text was whole, and ParseError if a validator refuses it."""
    text = matcher.text
    if not matcher.is_complete:
        raise BudgetError(f"The tokens ran out before the text was complete. The text so far: {text!r}", text)
    hurried = matcher._was_steered or not matcher._has_ended
    return Result(constraint._value(text), text, _text_tokens(matcher), "budget" if hurried else "stop")


def free_result(vocabulary: Vocabulary, tokens: Sequence[int], *, final: bool = True) -> Result[str]:
    """Unconstrained text, up to the first end token. Tokens that are not text add nothing to it."""
    pieces, end_tokens = vocabulary.pieces, vocabulary.end_tokens
    length = next((at for at, token in enumerate(tokens) if token in end_tokens), len(tokens))
    kept = list(tokens[:length])
    data = b"".join([pieces[token] or b"" for token in kept if token < len(pieces)])
    text = codecs.utf_8_decode(data, "replace", False)[0]
    return Result(text, text, kept, None if not final else "stop" if length < len(tokens) else "length")


def stream_results(steps: Iterable[object], constraint: Constraint[T], matcher: Matcher) -> Iterator[Result[T]]:
    """A partial result for each step that adds text, then the final one. Taking a step advances `matcher`."""
    shown, read = "", constraint._partial_reader()
    for _ in steps:
        if not matcher._has_ended and matcher.text != shown:
            shown = matcher.text
            yield Result(read(shown), shown, _text_tokens(matcher), None)
    yield final_result(constraint, matcher)


def stream_free_results(tokens: Iterable[int], vocabulary: Vocabulary) -> Iterator[Result[str]]:
    """As `stream_results`, for unconstrained `tokens`, which include the end token if there is one."""
    so_far: list[int] = []
    shown = ""
    for token in tokens:
        so_far.append(token)
        result = free_result(vocabulary, so_far, final=False)
        if result.text != shown:
            shown = result.text
            yield result
    yield free_result(vocabulary, so_far)


def _text_tokens(matcher: Matcher) -> list[int]:
    tokens = matcher._tokens
    while tokens and tokens[-1] in matcher._vocabulary.end_tokens:
        tokens.pop()
    return tokens
