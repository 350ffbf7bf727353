"""Finds the options that a model is likeliest to write whole.

An option's probability is the product of its tokens' probabilities, each from the model's full softmax. If longer
options go on from it, a last factor is the chance that the next token is none of theirs. The end token is left out,
but for the empty option: after most prompts it is so unlikely that it would add only noise, and defeat the pruning.

The options' tokens form a trie, and a product only falls as it grows, so a node's probability bounds every option
below it. Nodes are taken from a heap, best first: when a finished option comes to the top, nothing left can beat it.
The trie is built only where the search goes, and a run of tokens without a fork is scored in one pass of the model.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from .._engine.forced import tokenize_forced
from .._engine.vocabulary import Vocabulary
from .._errors import BackendError, ConstraintError
from .._grammar.program import checked_options
from .arguments import checked_integer

NextLogits: TypeAlias = Callable[[list[int], int], npt.NDArray[np.floating[Any]]]
"""`next_logits(tokens, count)` runs the model on the prompt followed by `tokens`, and gives the logits of the last
`count` positions as rows. `count` is at most `len(tokens) + 1`. Successive calls share prefixes: keep the KV cache."""

# A pass of eight tokens costs about as much as two or three of one, and a hopeless option shows itself by then.
_LONGEST_RUN = 8


class _Node(NamedTuple):
    cost: float
    """Minus the log probability so far."""
    options: list[int]
    depth: int
    finished: bool


class Ranking:
    """Checks and tokenizes the options, so that mistakes show before any model work."""

    def __init__(self, vocabulary: Vocabulary, options: Iterable[str] | type[Enum], limit: int | None) -> None:
        if limit is not None and checked_integer(limit, "limit") < 1:
            raise ValueError(f"limit must be at least 1, not {limit}.")
        self._texts = _distinct_texts(options)
        self._tokens = [_tokenize(vocabulary, text) for text in self._texts]
        self._limit = len(self._texts) if limit is None else limit
        self._end_tokens = list(vocabulary.end_tokens)

    @property
    def longest(self) -> int:
        """The most tokens that follow the prompt in any pass."""
        return max(map(len, self._tokens))

    def search(self, next_logits: NextLogits) -> list[tuple[str, float]]:
        """The best options with their probabilities, likeliest first."""
        heap = [_Node(0.0, list(range(len(self._texts))), 0, False)]
        best: list[tuple[str, float]] = []
        while heap and len(best) < self._limit:
            node = heapq.heappop(heap)
            if node.finished:
                best.append((self._texts[node.options[0]], math.exp(-node.cost)))
            else:
                for child in self._expand(node, next_logits):
                    heapq.heappush(heap, child)
        return best

    def _expand(self, node: _Node, next_logits: NextLogits) -> list[_Node]:
        path = self._shared_path(node)
        rows = _log_softmax(next_logits(path, len(path) - node.depth + 1))
        cost = node.cost - sum(float(row[token]) for row, token in zip(rows, path[node.depth :], strict=False))
        last, depth = rows[-1], len(path)
        ending = []
        branches: defaultdict[int, list[int]] = defaultdict(list)
        for option in node.options:
            if len(self._tokens[option]) > depth:
                branches[self._tokens[option][depth]].append(option)
            else:
                ending.append(option)
        children = []
        for token, below in branches.items():
            finished = len(below) == 1 and len(self._tokens[below[0]]) == depth + 1
            children.append(_Node(cost - float(last[token]), below, depth + 1, finished))
        if ending:
            stopping = np.delete(last, list(branches)) if depth else last[self._end_tokens]
            children.append(_Node(cost - float(np.logaddexp.reduce(stopping, dtype=float)), ending, depth, True))
        return children

    def _shared_path(self, node: _Node) -> list[int]:
        """The tokens that all of the node's options begin with, up to one run past the node."""
        below = [self._tokens[option] for option in node.options]
        first, last = min(below), max(below)
        # What follows an option's last token matters only if a longer option goes on from there.
        depth, end = node.depth, min(len(first) - (len(below) == 1), node.depth + _LONGEST_RUN - 1)
        while depth < end and first[depth] == last[depth]:
            depth += 1
        return first[:depth]


def _distinct_texts(options: Any) -> list[str]:
    if isinstance(options, Iterable) and not isinstance(options, str | bytes):
        options = [str(option.value) if isinstance(option, Enum) else option for option in options]
    texts = list(dict.fromkeys(checked_options(options, "rank")))
    if not texts:
        raise ConstraintError("rank: there are no options.")
    return texts


def _tokenize(vocabulary: Vocabulary, text: str) -> list[int]:
    tokens = tokenize_forced(vocabulary, [], text.encode())
    if text and not tokens:
        raise ConstraintError(f"rank: this model's tokens cannot spell the option {text!r:.80}.")
    return tokens


def _log_softmax(logits: npt.NDArray[np.floating[Any]]) -> npt.NDArray[np.float32]:
    rows = np.asarray(logits, np.float32)
    peaks = rows.max(axis=1, keepdims=True)
    if not np.isfinite(peaks).all():
        raise BackendError("The model's logits are not finite numbers, so nothing can be ranked.")
    shifted: npt.NDArray[np.float32] = rows - peaks
    shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted
