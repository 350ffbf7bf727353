"""The part of `generate` and `stream` that both bridges share: the budget, and results from a host's tokens."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from llamacpp_ext._constraint import Constraint
from llamacpp_ext._engine.matcher import Matcher
from llamacpp_ext._engine.vocabulary import Vocabulary
from llamacpp_ext._errors import BackendError, BudgetError, TokenError
from llamacpp_ext._generation.arguments import checked_max_tokens
from llamacpp_ext._generation.result import Result, final_result, free_result, stream_free_results, stream_results
from llamacpp_ext._spec import as_constraint

from ._masks import Masks

_ROOM_IF_UNSTATED = 2048


class Job:
    """One spec and one budget, for the rows of one call. `room` is what the model's context has left, if known."""

    def __init__(self, vocabulary: Vocabulary, spec: Any, max_tokens: int | None, room: int | None) -> None:
        asked = checked_max_tokens(max_tokens, constrained=spec is not None)
        self.vocabulary = vocabulary
        self.max_tokens = min((limit for limit in (asked, room) if limit is not None), default=_ROOM_IF_UNSTATED)
        self.masks: Masks | None = None
        self._constraint: Constraint[Any] | None = None if spec is None else as_constraint(spec)
        tables = None if self._constraint is None else self._constraint.compile(vocabulary)
        if room is not None and room < (needed := 1 if tables is None else tables.min_tokens):
            raise BudgetError(
                f"The prompt leaves room for {max(room, 0)} tokens in the model's context, and the output needs "
                f"{needed}. Shorten the prompt."
            )
        if tables is not None:
            self.masks = Masks(tables, self.max_tokens, observe=True)

    def result(self, prompt: Sequence[int], tokens: Sequence[int]) -> Result[Any]:
        """The result of the tokens that followed `prompt`. Whatever comes after an end token is padding."""
        if self._constraint is None or self.masks is None:
            return free_result(self.vocabulary, tokens)
        matcher = self.masks.tables.matcher(max_tokens=self.max_tokens)
        taken = list(_replay(matcher, tokens))
        return _with_reason(final_result(self._constraint, matcher), self.masks, prompt, taken)

    def stream(self, prompt: Sequence[int], runs: Generator[list[int], None, None]) -> Iterator[Result[Any]]:
        """Results as `runs` of tokens arrive. However this ends, `runs` is closed, so that the host stops."""
        with closing(runs):
            if self._constraint is None or self.masks is None:
                yield from stream_free_results((token for run in runs for token in run), self.vocabulary)
                return
            matcher = self.masks.tables.matcher(max_tokens=self.max_tokens)
            steps = (list(_replay(matcher, run)) for run in runs)
            for result in stream_results(steps, self._constraint, matcher):
                yield _with_reason(result, self.masks, prompt, result.tokens)


def _replay(matcher: Matcher, tokens: Iterable[int]) -> Iterator[int]:
    """Hosts reorder and take back rows, so the result comes from a matcher that sees only the tokens that stood."""
    for token in tokens:
        if matcher._has_ended:
            return
        try:
            matcher.advance(token)
        except TokenError as error:
            raise BackendError(f"The host returned an output that the constraint forbids. {error}") from error
        yield token


def _with_reason(result: Result[Any], masks: Masks, prompt: Sequence[int], tokens: Sequence[int]) -> Result[Any]:
    hurried = result.finish_reason == "stop" and masks.was_steered(prompt, tokens)
    return replace(result, finish_reason="budget") if hurried else result


def context_length(setting: Callable[[str], Any]) -> int | None:
    """How many positions a model has, given a way to read its configuration. None if it states no limit."""
    length = setting("max_position_embeddings")
    if not isinstance(length, int) or length <= 0:
        return None
    scaling = setting("rope_parameters") or setting("rope_scaling")
    if isinstance(scaling, Mapping) and isinstance(factor := scaling.get("factor"), int | float):
        # Some configurations stretch the positions and leave the stated length as it was in training.
        return max(length, int(factor * scaling.get("original_max_position_embeddings", length)))
    return length
