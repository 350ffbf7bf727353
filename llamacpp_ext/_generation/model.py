"""What the loop needs from a host."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, count
from operator import ne
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import numpy.typing as npt

from .._chat.template import Template
from .._constraint import Constraint
from .._engine.vocabulary import Vocabulary
from .images import Images

Logits: TypeAlias = npt.NDArray[np.float32]


@dataclass(frozen=True)
class EncodedPrompt:
    tokens: list[int]
    media: Any = None
    """What the host keeps for the prompt's images. None for text alone."""
    extra_cells: int = 0
    """The room in the context that images take beyond their tokens."""
    turn: Constraint[Any] | None = None
    """What the output obeys in place of the call's own constraint, once the chat format is added to that."""

    @property
    def size(self) -> int:
        return len(self.tokens) + self.extra_cells


@dataclass(eq=False)
class CachedSequence:
    """A prompt and up to `max_tokens` tokens after it, as one sequence in a model's cache."""

    prompt: EncodedPrompt
    max_tokens: int
    parallel: int = 1
    """It is opened only while fewer sequences than this are."""
    goes_back: bool = False
    """Tokens will be taken back, so a cache that cannot be cut does well to save its state after the prompt."""
    number: int = field(default_factory=count().__next__)
    """Older sequences go first."""


class Query(NamedTuple):
    """Asks for the logits after each of the last `count` of the prompt's tokens followed by `tokens`."""

    sequence: CachedSequence
    tokens: list[int]
    count: int = 1  # type: ignore[assignment]
    unread: frozenset[int] = frozenset()
    """Positions, from the prompt's start and before the last, whose rows may hold anything: a forced token follows."""


class Model(Protocol):
    @property
    def host(self) -> object:
        """The host's own model object. The calls on it take turns."""

    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def context_size(self) -> int | None:
        """None if the model states no limit."""

    @property
    def context_advice(self) -> str:
        """How to get a larger context, as words to follow "Shorten the prompt". It may be empty."""

    @property
    def rewindable(self) -> int:
        """How many sequences of one pass may each bring a draft and take it back cheaply."""

    def encode(
        self, prompt: str | list[dict[str, Any]], images: Images | None, template_options: Mapping[str, Any]
    ) -> EncodedPrompt:
        """A str is taken as it is, and messages go through the chat template."""

    def chat_template(self, *, with_tools: bool) -> Template | None:
        """The template that `encode` renders, or None if it has none in Jinja. Some models have another for tools."""

    def next_seed(self) -> int | None:
        """For an output that has no seed of its own: the next from the host's own seed, or None for a random one."""

    def open(self, sequence: CachedSequence) -> bool:
        """False if there is no room for it beside the open sequences. Always True when none is open."""

    def close(self, sequence: CachedSequence) -> None: ...

    def logits(self, queries: list[Query]) -> Sequence[Logits | None]:
        """`count` rows for each query, which the caller may overwrite. Each query has another open sequence.

        A query that has to wait gets None, and is asked again. The queries are in order of age, and not all wait.

        The model evaluates only what its cache lacks, and takes back what the cache holds beyond a query's tokens.
        """


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """How many tokens, bytes or characters two sequences begin with in common."""
    length = min(len(first), len(second))
    if first[:length] == second[:length]:
        return length
    return next(compress(count(), map(ne, first, second)))
