"""Finds the options that a model is likeliest to write whole.

An option's probability is the product of its tokens' probabilities, each from the model's full softmax. If longer
options go on from it, a last factor is the chance that the next token is none of theirs. The end token is left out,
but for the empty option: after most prompts it is so unlikely that it would add only noise, and defeat the pruning.

The options' tokens form a trie, and a product only falls as it grows, so a node's probability bounds every option
below it. Nodes are taken from a heap, best first: when a finished option comes to the top, nothing left can beat it.
The trie is built, and the options are tokenized, only where the search goes. A run of tokens without a fork is scored
in one pass of the model.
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

from .._engine.vocabulary import Vocabulary
from .._errors import BackendError, BudgetError, ConstraintError
from .._grammar.program import checked_options
from .arguments import Prompt, checked_integer, checked_prompt
from .model import CachedSequence, Model, Query
from .option_tokens import Group, tokenize_option, tokenize_past
from .turns import turn

NextLogits: TypeAlias = Callable[[list[int], int], npt.NDArray[np.floating[Any]]]
"""`next_logits(tokens, count)` runs the model on the prompt followed by `tokens`, and gives the logits of the last
`count` positions as rows. `count` is at most `len(tokens) + 1`. Successive calls share prefixes: keep the KV cache."""

# A pass of eight tokens costs about as much as two or three of one, and a hopeless option shows itself by then.
_LONGEST_RUN = 8
_NO_TOKEN = -1


class _Node(NamedTuple):
    cost: float
    """Minus the log probability so far."""
    groups: list[Group]
    depth: int
    finished: bool


def rank(
    model: Model, prompt: Prompt, options: Iterable[str] | type[Enum], limit: int | None
) -> list[tuple[str, float]]:
    ranking = Ranking(model.vocabulary, options, limit)
    with turn(model.host):
        encoded = model.encode(checked_prompt(prompt), None, {})
        longest = ranking.longest
        if model.context_size is not None:
            ranking.check_room(encoded.size, model.context_size, f"Shorten them{model.context_advice}.")
            longest = min(longest, model.context_size - encoded.size)
        sequence = CachedSequence(encoded, longest, goes_back=True)
        model.open(sequence)
        try:
            return ranking.search(lambda tokens, count: model.logits([Query(sequence, tokens, count)])[0])
        finally:
            model.close(sequence)


class Ranking:
    """Checks the options, so that mistakes show before any model work."""

    def __init__(self, vocabulary: Vocabulary, options: Iterable[str] | type[Enum], limit: int | None) -> None:
        if limit is not None and checked_integer(limit, "limit") < 1:
            raise ValueError(f"limit must be at least 1, not {limit}.")
        self._vocabulary = vocabulary
        self._options = _distinct_options(options)
        self._limit = len(self._options) if limit is None else limit
        self._first_words = tokenize_past(vocabulary, [Group([], 0, self._options)], 0)
        self.longest = max(map(len, self._options))
        """No option has more tokens than this."""

    def check_room(self, prompt_length: int, context_size: int, remedy: str = "Shorten them.") -> None:
        """An option has no more tokens than bytes, so only a long one needs to be tokenized."""
        room = context_size - prompt_length
        for option in self._options:
            if len(option) > room and (length := len(tokenize_option(self._vocabulary, option).tokens)) > room:
                raise BudgetError(
                    f"The prompt takes {prompt_length} of the context's {context_size} tokens, and the option "
                    f"{option.decode()!r:.80} {length} more. {remedy}"
                )

    def search(self, next_logits: NextLogits) -> list[tuple[str, float]]:
        """The best options with their probabilities, likeliest first."""
        heap = [_Node(0.0, self._first_words, 0, False)]
        best: list[tuple[str, float]] = []
        while heap and len(best) < self._limit:
            node = heapq.heappop(heap)
            if node.finished:
                best.append((node.groups[0].options[0].decode(), math.exp(-node.cost)))
            else:
                for child in self._expand(node, next_logits):
                    heapq.heappush(heap, child)
        return best

    def _expand(self, node: _Node, next_logits: NextLogits) -> list[_Node]:
        depth, branches = self._next_fork(node)
        path = next(iter(branches.values()))[0].tokens[:depth]
        rows = _log_softmax(next_logits(path, depth - node.depth + 1))
        cost = node.cost - sum(float(row[token]) for row, token in zip(rows, path[node.depth :], strict=False))
        last, ending = rows[-1], branches.pop(_NO_TOKEN, None)
        children = [
            _Node(cost - float(last[token]), below, depth + 1, _is_one_option(below, depth + 1))
            for token, below in branches.items()
        ]
        if ending:
            stopping = np.delete(last, list(branches)) if depth else last[list(self._vocabulary.end_tokens)]
            children.append(_Node(cost - float(np.logaddexp.reduce(stopping, dtype=float)), ending, depth, True))
        return children

    def _next_fork(self, node: _Node) -> tuple[int, dict[int, list[Group]]]:
        """How many tokens all of the node's options share, up to one run past it, and the options by their next."""
        groups, depth = node.groups, node.depth
        while True:
            groups = tokenize_past(self._vocabulary, groups, depth)
            branches: defaultdict[int, list[Group]] = defaultdict(list)
            for group in groups:
                branches[group.tokens[depth] if len(group.tokens) > depth else _NO_TOKEN].append(group)
            # What follows an option's last token matters only if a longer option goes on from there.
            is_fork = len(branches) > 1 or _NO_TOKEN in branches or _is_one_option(groups, depth + 1)
            if is_fork or depth - node.depth == _LONGEST_RUN - 1:
                return depth, branches
            depth += 1


def _is_one_option(groups: list[Group], length: int) -> bool:
    return len(groups) == 1 and len(groups[0].options) == 1 and len(groups[0].tokens) == length


def _distinct_options(options: Any) -> list[bytes]:
    if isinstance(options, Iterable) and not isinstance(options, str | bytes):
        options = [str(option.value) if isinstance(option, Enum) else option for option in options]
    texts = dict.fromkeys(checked_options(options, "rank"))
    if not texts:
        raise ConstraintError("rank: there are no options.")
    return list(map(str.encode, texts))


def _log_softmax(logits: npt.NDArray[np.floating[Any]]) -> npt.NDArray[np.float32]:
    rows = np.asarray(logits, np.float32)
    peaks = rows.max(axis=1, keepdims=True)
    if not np.isfinite(peaks).all():
        raise BackendError("The model's logits are not finite numbers, so nothing can be ranked.")
    shifted: npt.NDArray[np.float32] = rows - peaks
    shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted
