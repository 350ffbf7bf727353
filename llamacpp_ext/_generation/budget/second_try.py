"""A fair budget for a host that cannot go back: a hurried answer is asked for again with more room, and shortened."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..._constraint import Constraint
from ..._quotes import spans_of
from ..options import Settings
from ..result import Result
from .hurried import changed_values, owning_up
from .shortening import Shortener, can_be_edited

_MORE_ROOM = 4


def with_second_try(
    answer_within: Callable[[int | None], Result[Any]],
    constraint: Constraint[Any] | None,
    settings: Settings,
    tokenize: Callable[[str], list[int]],
) -> Result[Any]:
    """The first answer stands if the second is hurried too, or cannot be made to fit."""
    result, limit = answer_within(settings.max_tokens), settings.max_tokens
    # With more room the model would also think for longer, or make other calls.
    is_answer_alone = result.reasoning is None and not result.tool_calls
    if result.hurried and limit and is_answer_alone and constraint is not None and can_be_edited(constraint):
        roomy = answer_within(_MORE_ROOM * limit)
        if not (roomy.hurried or roomy.tool_calls):
            result = _shortened(roomy, constraint, limit - roomy._other_tokens, tokenize) or result
    return owning_up(result, result.hurried, settings.on_budget)


def _shortened(
    result: Result[Any], constraint: Constraint[Any], limit: int, tokenize: Callable[[str], list[int]]
) -> Result[Any] | None:
    text = Shortener(constraint, result.text).shortened(lambda each: len(tokenize(each)) < limit)
    if len(tokens := tokenize(text)) >= limit:
        return None
    kept = {place.pointer for place in constraint._places(text)}
    return replace(
        result,
        value=constraint._value(text),
        text=text,
        tokens=tokens,
        spans=spans_of(constraint, text),
        hurried=list(changed_values(constraint, result.text, text)),
        confidence={pointer: share for pointer, share in result.confidence.items() if pointer in kept},
        _content=None,
    )
