"""Checks a request, and runs it with the decoding loop or the ranking search."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Any

import numpy as np

from .._generation.arguments import Prompt, Sampling, checked_max_tokens
from .._generation.images import Images
from .._generation.ranking import Ranking
from .._generation.result import Result, final_result, free_result, stream_free_results, stream_results
from .._spec import as_constraint
from .context import Context
from .decoding import Decoder, room_left
from .prompts import encode_prompt
from .vocabulary import vocabulary_of


def results(
    llm: Any,
    prompt: Prompt,
    spec: Any,
    max_tokens: int | None,
    sampling: Sampling,
    images: Images | None,
    *,
    fast_forward: bool,
    partial: bool,
) -> Iterator[Result[Any]]:
    """The final result, after partial ones if they are wanted. Mistakes raise here, not on the first `next`."""
    context = Context(llm)
    vocabulary = vocabulary_of(llm)
    max_tokens = checked_max_tokens(max_tokens, constrained=spec is not None)
    if spec is None:
        encoded = encode_prompt(llm, prompt, images)
        max_tokens = room_left(context.size, len(encoded.tokens), max_tokens, None)
        tokens = Decoder(context, encoded, sampling).free_tokens(vocabulary, max_tokens)
        return stream_free_results(tokens, vocabulary) if partial else iter([free_result(vocabulary, list(tokens))])

    constraint = as_constraint(spec)
    tables = constraint.compile(vocabulary)
    # A multimodal handler runs the model while it makes the prompt, so too small a budget is refused first.
    tables.matcher(max_tokens=max_tokens)
    encoded = encode_prompt(llm, prompt, images)
    matcher = tables.matcher(max_tokens=room_left(context.size, len(encoded.tokens), max_tokens, tables))
    steps = Decoder(context, encoded, sampling).steps(matcher, dynamic=tables._is_dynamic, fast_forward=fast_forward)
    if partial:
        return stream_results(steps, constraint, matcher)
    deque(steps, maxlen=0)
    return iter([final_result(constraint, matcher)])


def best_options(
    llm: Any, prompt: Prompt, options: Iterable[str] | type[Enum], limit: int | None
) -> list[tuple[str, float]]:
    context = Context(llm)
    ranking = Ranking(vocabulary_of(llm), options, limit)
    encoded = encode_prompt(llm, prompt)
    tokens = encoded.tokens
    ranking.check_room(len(tokens), context.size, "Shorten them, or load the model with a larger n_ctx.")
    # The search evaluates the prompt's last token, since its logits are the first that it needs.
    before = np.array(tokens[:-1], np.intc)
    if not context.holds(before):
        context.evaluate(before)
    try:
        return ranking.search(lambda path, count: context.logits(tokens + path, count))
    finally:
        context.truncate(0 if encoded.has_images else len(before))
