"""Where an output is generated: on a model in this process, or on one of several llama-servers."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, cast

from .._client.pool import Pool, model_file
from .._client.server import Server
from .._errors import BudgetError
from .._generation.arguments import Prompt
from .._generation.result import Result
from .jobs import Output

Show: TypeAlias = Callable[[Result[Any]], object]

_MOST_CHARACTERS_A_TOKEN = 32


class Backend(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def capacity(self) -> int:
        """How many outputs it decodes at once. It is 0 while nothing can run."""

    def run(self, output: Output, show: Show | None) -> Result[Any]:
        """Blocks until the output is whole. `show` is given the results before that one."""


@dataclass(frozen=True)
class Local:
    """Calls from several threads share the model's passes."""

    name: str
    capacity: int
    context_size: int
    generate: Callable[..., Result[Any]]
    stream: Callable[..., Iterator[Result[Any]]]

    def run(self, output: Output, show: Show | None) -> Result[Any]:
        prompt, spec, options = output
        # The model waits while a prompt is tokenized, so one that has no chance is refused before that.
        if (size := _characters(prompt)) > _MOST_CHARACTERS_A_TOKEN * self.context_size:
            raise BudgetError(f"The prompt has {size:,} characters, far more than the context holds. Shorten it.")
        if show is None:  # Only an output that nobody has seen can go back and mend a value.
            return self.generate(prompt, spec, parallel=self.capacity, **options)
        return _last(self.stream(prompt, spec, parallel=self.capacity, **options), show)


class Remote:
    def __init__(self, pool: Pool, name: str | None) -> None:
        self._pool = pool
        self._name = name
        self._learn_name(pool.survey())

    @property
    def name(self) -> str:
        return self._name or "llama-server"

    @property
    def capacity(self) -> int:
        return self._pool.capacity

    def run(self, output: Output, show: Show | None) -> Result[Any]:
        """An output moves to another server unless a part of it has been shown."""
        prompt, spec, options = output
        is_unseen = True

        def pass_on(result: Result[Any]) -> None:
            nonlocal is_unseen
            is_unseen = False
            if show is not None:
                show(result)

        def ask(server: Server) -> Result[Any]:
            self._learn_name([server])
            if show is None:
                return server.generate(prompt, spec, **options)
            return _last(server.stream(prompt, spec, **options), pass_on)

        return self._pool.run(ask, may_repeat=lambda: is_unseen)

    def _learn_name(self, servers: list[Server]) -> None:
        self._name = self._name or model_file(servers)


def _characters(prompt: Prompt) -> int:
    return len(prompt if isinstance(prompt, str) else json.dumps(prompt, ensure_ascii=False))


def _last(results: Iterator[Result[Any]], show: Show) -> Result[Any]:
    with closing(cast("Generator[Result[Any], None, None]", results)):
        while (result := next(results)).finish_reason is None:
            show(result)
        return result
