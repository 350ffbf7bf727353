"""`lx.Server`: constrained generation on a llama-server, by way of an exported grammar."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeVar, overload

from .._constraint import Constraint
from .._errors import BudgetError
from .._generation.arguments import Prompt, checked_integer, checked_max_tokens, checked_prompt
from .._generation.images import Images, load_images, with_image_urls
from .._generation.options import Sampling
from .._generation.result import Result
from .._grammar import nodes
from .._spec import as_constraint

if TYPE_CHECKING:
    from typing_extensions import TypedDict, Unpack

    class _Options(TypedDict, total=False):
        max_tokens: int | None
        temperature: float
        top_k: int | None
        top_p: float | None
        seed: int | None
        images: Images | None
        approximate: bool


T = TypeVar("T")
_RANDOM_SEED = 0xFFFFFFFF


class Server:
    """A llama-server at `url`. Threads may share it.

    `timeout` is the longest wait, in seconds, for an answer or for the next piece of a stream. While the server is
    loading or busy, a request is sent up to `retries` more times, with growing pauses. `model` is for a server that
    holds several.
    """

    def __init__(
        self,
        url: str,
        *,
        api_key: str | None = None,
        model: str | None = None,
        timeout: float | None = 600.0,
        retries: int = 8,
    ) -> None:
        from .connection import Connection  # Importing the package imports no HTTP client.

        if timeout is not None and not 0 < timeout < math.inf:
            raise ValueError(f"timeout must be a positive number of seconds or None, not {timeout}.")
        if checked_integer(retries, "retries") < 0:
            raise ValueError(f"retries must be 0 or more, not {retries}.")
        self._connection = Connection(url, api_key, timeout, retries)
        self._model = model

    @overload
    def generate(self, prompt: Prompt, spec: Constraint[T] | type[T], **options: Unpack[_Options]) -> Result[T]: ...
    @overload
    def generate(self, prompt: Prompt, spec: None = None, **options: Unpack[_Options]) -> Result[str]: ...
    @overload
    def generate(self, prompt: Prompt, spec: Any, **options: Unpack[_Options]) -> Result[Any]: ...
    def generate(
        self,
        prompt: Prompt,
        spec: Any = None,
        *,
        max_tokens: int | None = None,
        temperature: float = 0.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        images: Images | None = None,
        approximate: bool = False,
    ) -> Result[Any]:
        """One answer that satisfies `spec`, or free text if that is None.

        A str is sent as it is, and messages go through the server's chat template. Raises BudgetError, with the text
        so far, if the answer is cut off, and BackendError if it does not match. `approximate` sends a looser grammar
        where no exact one can be exported.
        """
        sampling = Sampling(temperature, top_k, top_p, seed)
        *_, result = self._request(prompt, spec, max_tokens, sampling, images, approximate, stream=False)
        return result

    def stream(
        self,
        prompt: Prompt,
        spec: Any = None,
        *,
        max_tokens: int | None = None,
        temperature: float = 0.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        images: Images | None = None,
        approximate: bool = False,
    ) -> Iterator[Result[Any]]:
        """As `generate`, but yields the answer as it grows. Leaving the loop early cancels the request."""
        sampling = Sampling(temperature, top_k, top_p, seed)
        return self._request(prompt, spec, max_tokens, sampling, images, approximate, stream=True)

    def close(self) -> None:
        """Close the open connections, as garbage collection also does."""
        self._connection.close()

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Server({self._connection.name!r})"

    def _request(
        self,
        prompt: Prompt,
        spec: Any,
        max_tokens: int | None,
        sampling: Sampling,
        images: Images | None,
        approximate: bool,
        *,
        stream: bool,
    ) -> Iterator[Result[Any]]:
        """Checks the arguments now. The request is sent when the first result is asked for."""
        from .answer import Answer
        from .endpoints import request_pieces, spell_tokens

        constraint = None if spec is None else as_constraint(spec)
        checked = checked_prompt(prompt)
        if pictures := load_images(images, "llamacpp"):
            messages = [{"role": "user", "content": checked}] if isinstance(checked, str) else checked
            checked = with_image_urls(messages, pictures)
        if not checked:
            raise ValueError("The prompt is empty, and llama-server generates nothing from that.")
        options = _sampling_fields(sampling) | {"n_predict": _n_predict(max_tokens, constraint), "stream": stream}
        if constraint is not None:
            options |= grammar_fields(constraint, approximate)
        if self._model is not None:
            options["model"] = self._model
        connection = self._connection
        answer = Answer(constraint, partial(spell_tokens, connection, model=self._model), connection.name, approximate)

        def results() -> Iterator[Result[Any]]:
            with closing(request_pieces(connection, checked, options)) as pieces:
                yield from answer.results(pieces)

        return results()


@lru_cache(8)
def grammar_fields(constraint: Constraint[Any], approximate: bool) -> dict[str, Any]:
    """Raises ConstraintError unless the constraint can be exported and its answers can be checked."""
    grammar = constraint.to_gbnf(approximate=approximate)
    constraint.matches("")
    return {"grammar": grammar, "preserved_tokens": _named_tokens(constraint._root)}


def _named_tokens(root: nodes.Node) -> list[str]:
    """The server drops a control token from the text unless the request lists it."""
    seen, pending, spellings = {root}, [root], set()
    while pending:
        node = pending.pop()
        if isinstance(node, nodes.Token) and isinstance(node.which, str):
            spellings.add(node.which)
        unseen = set(nodes.children(node)) - seen
        seen |= unseen
        pending += unseen
    return sorted(spellings)


def _sampling_fields(sampling: Sampling) -> dict[str, Any]:
    """Every field is given, or the server's defaults would apply. One of those, `ignore_eos`, aborts a grammar."""
    return {
        "temperature": float(sampling.temperature),
        "top_k": int(sampling.top_k or 0),
        "top_p": 1.0 if sampling.top_p is None else float(sampling.top_p),
        "min_p": 0.0,
        "seed": _RANDOM_SEED if sampling.seed is None else int(sampling.seed) % _RANDOM_SEED,
        "ignore_eos": False,
        "return_tokens": True,
    }


def _n_predict(max_tokens: int | None, constraint: Constraint[Any] | None) -> int:
    max_tokens = checked_max_tokens(max_tokens, constrained=constraint is not None)
    if max_tokens is None:
        return -1
    if max_tokens < 1:
        raise BudgetError(f"max_tokens={max_tokens} is too small: even the end token needs one.")
    return min(max_tokens, 2**31 - 1)
