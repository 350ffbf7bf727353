"""Finds the options that a model is likeliest to write whole.

An option's probability is the product of its tokens' probabilities, each from the model's full softmax. If longer
options go on from it, a last factor is the chance that the next token is none of theirs. The end token is left out,
but for the empty option: after most prompts it is so unlikely that it would add only noise, and defeat the pruning.

The options' tokens form a trie, and a product only falls as it grows, so a node's probability bounds every option
below it. Nodes are taken from a heap, best first: when a finished option comes to the top, nothing left can beat it.
The trie is built, and the options are tokenized, only where the search goes. A run of tokens without a fork is scored
in one pass of the model, together with those of the next best nodes.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from enum import Enum
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from .._engine.vocabulary import Vocabulary
from .._errors import BackendError, BudgetError, ConstraintError
from .._grammar.program import checked_options
from . import chat
from .arguments import Prompt, checked_integer, checked_prompt
from .model import CachedSequence, EncodedPrompt, Logits, Model, Query
from .option_tokens import Group, tokenize_option, tokenize_past
from .options import Settings
from .scheduler import Scheduler, shared_scheduler
from .turns import turn

Path: TypeAlias = tuple[list[int], int]
"""Some tokens after the prompt, and for how many last positions the logits are wanted: at most one more than they."""
NextLogits: TypeAlias = Callable[[list[Path]], Sequence[npt.NDArray[np.floating[Any]]]]

# A pass of eight tokens costs about as much as two or three of one, and a hopeless option shows itself by then.
_LONGEST_RUN = 8
_NO_TOKEN = -1
_MOST_BRANCHES = 8
# Options lose probability as they go on, so a node that is this many nats behind will mostly be needed too.
_REACH = 3.0


class _Node(NamedTuple):
    cost: float
    """Minus the log probability so far."""
    groups: list[Group]
    depth: int
    finished: bool


class _Fork(NamedTuple):
    path: list[int]
    """The tokens that all of a node's options share, up to one run past the node."""
    branches: dict[int, list[Group]]
    """The options by their next token."""


def rank(
    model: Model, prompt: Prompt, options: Iterable[str] | type[Enum], limit: int | None
) -> list[tuple[str, float]]:
    ranking = Ranking(model.vocabulary, options, limit)
    with turn(model.host):
        encoded = chat.encoded(model, chat.plan_for(model, None, Settings()), checked_prompt(prompt), None)
        if encoded.media is not None:  # Its images are in the cache, where nothing else may run.
            return rank_encoded(model, encoded, ranking)
    return rank_encoded(model, encoded, ranking)


def rank_encoded(model: Model, encoded: EncodedPrompt, ranking: Ranking) -> list[tuple[str, float]]:
    with ExitStack() as stack:
        longest = ranking.longest
        if model.context_size is not None:
            ranking.check_room(encoded.size, model.context_size, f"Shorten them{model.context_advice}.")
            longest = min(longest, model.context_size - encoded.size)
        scheduler = shared_scheduler(model) if encoded.media is None else Scheduler(model)
        width = max(min(model.rewindable, _MOST_BRANCHES), 1) if encoded.media is None else 1
        branches = [CachedSequence(encoded, longest, _MOST_BRANCHES, goes_back=True) for _ in range(width)]
        for branch in branches:
            stack.callback(scheduler.release, branch)
        return ranking.search(partial(_logits_along, scheduler, branches), width)


def _logits_along(scheduler: Scheduler, branches: list[CachedSequence], paths: list[Path]) -> list[Logits]:
    return logits_after(scheduler, [Query(branch, *path) for branch, path in zip(branches, paths, strict=False)])


def logits_after(scheduler: Scheduler, queries: list[Query]) -> list[Logits]:
    found: dict[CachedSequence, Logits] = {}
    while open_queries := [query for query in queries if query.sequence not in found]:
        for query, answer in zip(open_queries, scheduler.ask(open_queries), strict=True):
            if isinstance(answer, Exception):
                raise answer
            if answer is not None:
                found[query.sequence] = answer
    return [found[query.sequence] for query in queries]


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

    def search(self, next_logits: NextLogits, width: int = 1) -> list[tuple[str, float]]:
        """The best options with their probabilities, likeliest first. Up to `width` nodes are scored at a time."""
        heap = [_Node(0.0, self._first_words, 0, False)]
        best: list[tuple[str, float]] = []
        while heap and len(best) < self._limit:
            if heap[0].finished:
                node = heapq.heappop(heap)
                best.append((node.groups[0].options[0].decode(), math.exp(-node.cost)))
                continue
            nodes = _pop_promising(heap, self._limit - len(best), width)
            forks = [self._next_fork(node) for node in nodes]
            paths = [(fork.path, len(fork.path) - node.depth + 1) for node, fork in zip(nodes, forks, strict=True)]
            for node, fork, logits in zip(nodes, forks, next_logits(paths), strict=True):
                for child in self._children(node, fork, _log_softmax(logits)):
                    heapq.heappush(heap, child)
        return best

    def _children(self, node: _Node, fork: _Fork, rows: Logits) -> list[_Node]:
        (path, branches), depth = fork, len(fork.path)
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

    def _next_fork(self, node: _Node) -> _Fork:
        groups, depth = node.groups, node.depth
        while True:
            groups = tokenize_past(self._vocabulary, groups, depth)
            branches: defaultdict[int, list[Group]] = defaultdict(list)
            for group in groups:
                branches[group.tokens[depth] if len(group.tokens) > depth else _NO_TOKEN].append(group)
            # What follows an option's last token matters only if a longer option goes on from there.
            is_fork = len(branches) > 1 or _NO_TOKEN in branches or _is_one_option(groups, depth + 1)
            if is_fork or depth - node.depth == _LONGEST_RUN - 1:
                return _Fork(groups[0].tokens[:depth], branches)
            depth += 1


def _pop_promising(heap: list[_Node], wanted: int, width: int) -> list[_Node]:
    """Up to `width` of the best unfinished nodes, of those that may hold one of the next `wanted` options."""
    nodes: list[_Node] = []
    finished: list[_Node] = []
    bound = math.inf
    while heap and len(nodes) < width and len(finished) < min(wanted, 4 * width) and heap[0].cost <= bound:
        node = heapq.heappop(heap)
        (finished if node.finished else nodes).append(node)
        if len(nodes) + len(finished) == wanted:
            bound = node.cost + _REACH
    for node in finished:
        heapq.heappush(heap, node)
    return nodes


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
