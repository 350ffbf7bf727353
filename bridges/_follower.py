"""Follows a prompt's rows through a host's own loop, with a `Generation` for each.

A host reorders rows and takes tokens back, so each row's generation is moved to whatever tokens the host shows. The
result comes from a generation that sees only the tokens that stood.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import Any

import numpy as np

from llamacpp_ext._errors import BackendError, TokenError
from llamacpp_ext._generation.generation import Generation
from llamacpp_ext._generation.loop import growing_results
from llamacpp_ext._generation.model import Logits, shared_length
from llamacpp_ext._generation.result import Result
from llamacpp_ext._generation.sampling import no_token_left

from ._masks import check_width


class Follower:
    """`culprits` names the host's settings that can leave no token."""

    def __init__(self, start: Generation, culprits: str) -> None:
        self.start = start
        self._culprits = culprits
        self._rows: defaultdict[int, Generation] = defaultdict(start.fork)
        self._wishes: dict[tuple[int, ...], int] = {}
        """The model's best token at each place where the budget removed it."""

    def score(self, row: int, tokens: list[int], logits: Logits) -> None:
        """Applies the options and the mask in place. A row that is over, or holds a forbidden token, can only end."""
        generation, vocabulary = self._rows[row], self.start._vocabulary
        check_width(len(logits), vocabulary)
        generation.rollback(len(generation.tokens) - shared_length(generation.tokens, tokens))
        try:
            for token in tokens[len(generation.tokens) :]:
                if not generation.is_finished:
                    generation.advance(token)
            is_over = generation.is_finished
        except TokenError:
            is_over = True
        if is_over:
            logits[:] = -math.inf
            logits[vocabulary.end_tokens[0]] = 0
            return
        if generation._matcher is not None and generation._matcher._budget_binds():
            self._observe(generation.fork(), logits)
        else:
            generation.scores(logits)
        if not logits.max() > -math.inf:
            raise no_token_left(f"logit_bias or {self._culprits}")

    def result(self, tokens: Iterable[int]) -> Result[Any]:
        """Whatever follows the end of the output is padding."""
        generation = self.start.fork()
        self._replay(generation, tokens)
        return generation.result()

    def stream(self, runs: Generator[list[int], None, None]) -> Iterator[Result[Any]]:
        """Results as `runs` of tokens arrive. However this ends, `runs` is closed, so that the host stops."""
        generation = self.start.fork()

        def steps() -> Generator[None, None, None]:
            with closing(runs):
                for run in runs:
                    self._replay(generation, run)
                    yield

        return growing_results(generation, steps())

    def _observe(self, probe: Generation, logits: Logits) -> None:
        """The last verdict on a place stands, since a draft's logits come before those of the model itself."""
        place = tuple(probe.tokens)
        probe.scores(logits)
        self._wishes.pop(place, None)
        if probe._matcher is not None and (wish := probe._matcher._wishes.get(len(place))) is not None:
            self._wishes[place] = wish

    def _replay(self, generation: Generation, tokens: Iterable[int]) -> None:
        for token in tokens:
            if generation.is_finished:
                return
            if self._wishes and (wish := self._wishes.get(tuple(generation.tokens))) is not None:
                assert generation._matcher is not None
                generation._matcher._observe((np.arange(wish + 1) == wish).astype(np.float32))
            try:
                generation.advance(token)
            except TokenError as error:
                raise BackendError(f"The host returned an output that the constraint forbids. {error}") from error
