"""Asks a model which key a passage belongs to.

A small model finds the right passages more often than their keys: writing the keys in order, it gives a passage to the
first one that it might fit. Asked the other way round, it favours some keys whatever the passage. So each key's
probability is divided by the one that it has for a passage that means nothing.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from ..._errors import BudgetError, ConstraintError
from ..model import CachedSequence, EncodedPrompt, Model, Query, shared_length
from ..option_tokens import tokenize_option
from ..ranking import logits_after
from ..repair.translations import written
from ..scheduler import shared_scheduler

Shares = dict[str, float]

_BLANKS = ("N/A", "...", "X")
_LEAST_BIAS = 0.01
_NEGLIGIBLE = 0.03
"""Keys that begin alike, and have less than this share together, are not told apart."""
_LONGEST_PASSAGE = 200


class Questions:
    """For one call. `prompt_for` puts a text in the call's conversation."""

    def __init__(self, model: Model, prompt_for: Callable[[str], EncodedPrompt], parallel: int) -> None:
        self._model = model
        self._prompt_for = prompt_for
        self._parallel = parallel
        self._biases: dict[tuple[str, ...], Shares] = {}

    def ask(self, source: str, passages: list[str], keys: tuple[str, ...]) -> dict[str, Shares]:
        """For each passage, the share of each key. Empty if the context or the vocabulary cannot hold a question."""
        try:
            answers = self._answers([(source, passage) for passage in passages], keys)
            if keys not in self._biases:
                blanks = self._answers([(blank, blank) for blank in _BLANKS], keys)
                self._biases[keys] = {key: sum(each[key] for each in blanks) / len(blanks) for key in keys}
        except (BudgetError, ConstraintError):
            return {}
        bias = self._biases[keys]
        return {
            passage: _normalized({key: share / (bias[key] + _LEAST_BIAS) for key, share in shares.items()})
            for passage, shares in zip(passages, answers, strict=True)
        }

    def _answers(self, questions: list[tuple[str, str]], keys: tuple[str, ...]) -> list[Shares]:
        """All the questions take turns in one sequence, so that what they begin with is read once."""
        model = self._model
        prompts = [
            self._prompt_for(f"{source}\n\nWhich key does {written(passage[:_LONGEST_PASSAGE])} belong to?")
            for source, passage in questions
        ]
        replies = {
            key: tokenize_option(model.vocabulary, f"It belongs to the key {written(key)}".encode()).tokens
            for key in keys
        }
        common = _common_start([prompt.tokens for prompt in prompts])
        size = max(prompt.size for prompt in prompts) + max(map(len, replies.values()))
        if model.context_size is not None and size > model.context_size:
            raise BudgetError("The question does not fit in the context.")
        scheduler = shared_scheduler(model)
        sequence = CachedSequence(replace(prompts[0], tokens=common), size - len(common), self._parallel, True)

        def shares(question: list[int], options: dict[str, list[int]], total: float) -> Shares:
            if len(options) == 1 or total < _NEGLIGIBLE:
                return dict.fromkeys(options, total / len(options))
            path, branches = _common_start(list(options.values())), defaultdict[int, dict[str, list[int]]](dict)
            for key, tokens in options.items():
                branches[tokens[len(path)]][key] = tokens
            logits = logits_after(scheduler, [Query(sequence, question + path)])[0][0][list(branches)]
            weights = np.exp(logits - logits.max())
            parts = zip(branches.values(), (total * weights / weights.sum()).tolist(), strict=True)
            return {key: share for below, part in parts for key, share in shares(question, below, part).items()}

        try:
            return [shares(prompt.tokens[len(common) :], replies, 1.0) for prompt in prompts]
        finally:
            scheduler.release(sequence)


def _common_start(token_lists: Sequence[list[int]]) -> list[int]:
    return reduce(lambda first, second: first[: shared_length(first, second)], token_lists)


def _normalized(weights: Shares) -> Shares:
    total = sum(weights.values())
    return {key: weight / total for key, weight in weights.items()}
