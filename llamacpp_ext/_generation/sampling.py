"""Picks a token, in one order on every host: bias, penalties, the mask, temperature, top_k, top_p and min_p."""

from __future__ import annotations

import math
import random

import numpy as np

from .._errors import BackendError
from .model import Logits
from .options import Sampling

# A token whose scaled logit is this far below the best is drawn less than once in ten trillion times.
_NEGLIGIBLE = 30.0


class Sampler:
    def __init__(self, sampling: Sampling, seed: int | None) -> None:
        self._sampling = sampling
        self._biased = np.fromiter(sampling.logit_bias, np.intp)
        self._biases = np.fromiter(sampling.logit_bias.values(), np.float32)
        self._random = random.Random(None if seed is None else int(seed) % 2**64)
        # One for each position, so that forced tokens and tokens taken back do not shift the later draws.
        self._draws: list[float] = []

    def adjust(self, logits: Logits, output: list[int]) -> None:
        """Adds the bias, and the penalties for the tokens of `output`. The prompt's tokens have none."""
        sampling = self._sampling
        if sampling.logit_bias:
            logits[self._biased] += self._biases
        if output and sampling.has_penalties:
            tokens, counts = np.unique(output, return_counts=True)
            seen, repeat = logits[tokens], float(sampling.repeat_penalty or 1)
            seen = np.where(seen > 0, seen / repeat, seen * repeat)
            logits[tokens] = seen - counts * float(sampling.frequency_penalty or 0) - (sampling.presence_penalty or 0)

    def pick(self, logits: Logits, position: int) -> int:
        sampling, best = self._sampling, int(logits.argmax())
        peak = float(logits[best])
        if not math.isfinite(peak):
            raise no_token_left("logit_bias")
        if sampling.is_greedy:
            return best
        temperature = float(sampling.temperature)
        tokens = np.flatnonzero(logits >= max(peak - _NEGLIGIBLE * temperature, -3e38))
        if sampling.top_k and sampling.top_k < len(tokens):
            tokens = np.sort(tokens[np.argpartition(logits[tokens], -sampling.top_k)[-sampling.top_k :]])
        weights = np.exp((logits[tokens].astype(float) - peak) / temperature)
        least = float(sampling.min_p or 0)
        if sampling.top_p is not None and sampling.top_p < 1:
            ordered = np.sort(weights)[::-1]
            sums = ordered.cumsum()
            least = max(least, ordered[sums.searchsorted(float(sampling.top_p) * sums[-1])])
        sums = (weights * (weights >= least)).cumsum()
        while len(self._draws) <= position:
            self._draws.append(self._random.random())
        return int(tokens[sums.searchsorted(self._draws[position] * sums[-1], "right")])


def no_token_left(settings: str) -> BackendError:
    return BackendError(
        f"No token is left: each one that the constraint allows has been ruled out by {settings}, or the model's "
        "logits are NaN. Remove that setting, and put any minimum length in the constraint."
    )
