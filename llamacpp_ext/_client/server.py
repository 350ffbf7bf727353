"""`lx.Server`: constrained generation on a llama-server, by way of the plugin or an exported grammar."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeVar, overload

from .._constraint import Constraint
from .._errors import BudgetError
from .._generation.arguments import (
    Examples,
    Prompt,
    checked_integer,
    checked_max_tokens,
    checked_prompt,
    is_batch,
    paired,
)
from .._generation.budget.second_try import with_second_try
from .._generation.described import described
from .._generation.extraction import Extraction
from .._generation.images import Images, load_images, with_image_urls
from .._generation.options import ExtractOptions, Options, Sampling, Settings
from .._generation.outcomes import in_threads
from .._generation.result import Result
from .._generation.stops import Stops
from .._spec import as_constraint
from .._work import is_supervised

if TYPE_CHECKING:
    from typing_extensions import Unpack

    class _Options(Options, total=False):
        images: Images | None
        approximate: bool

    class _ListOptions(Options, total=False):
        images: Sequence[Images | None] | None
        approximate: bool

    class _ExtractOptions(ExtractOptions, total=False):
        approximate: bool


T = TypeVar("T")
_RANDOM_SEED = 0xFFFFFFFF
_LONGEST_PENALTY_WINDOW = 1 << 20
# JSON has no infinity, and the server aborts if a grammar is left with no token.
_LOWEST_BIAS = -1e9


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
        from .plugin import Plugin

        if timeout is not None and not 0 < timeout < math.inf:
            raise ValueError(f"timeout must be a positive number of seconds or None, not {timeout}.")
        if checked_integer(retries, "retries") < 0:
            raise ValueError(f"retries must be 0 or more, not {retries}.")
        self._connection = Connection(url, api_key, timeout, retries)
        self._model = model
        self._plugin = Plugin(self._connection, model)

    # A str is a sequence of them too, so the order of these matters.
    @overload
    def generate(self, prompt: Prompt, spec: Constraint[T] | type[T], **options: Unpack[_Options]) -> Result[T]: ...
    @overload
    def generate(self, prompt: Prompt, spec: None = None, **options: Unpack[_Options]) -> Result[str]: ...  # type: ignore[overload-overlap]
    @overload
    def generate(self, prompt: Prompt, spec: Any, **options: Unpack[_Options]) -> Result[Any]: ...
    @overload
    def generate(
        self, prompt: Sequence[Prompt], spec: Any = None, **options: Unpack[_ListOptions]
    ) -> list[Result[Any]]: ...
    def generate(self, prompt: Any, spec: Any = None, **options: Any) -> Any:
        """One answer that satisfies `spec`, or free text if that is None. A list of prompts gives a list.

        A str is sent as it is, and messages go through the server's chat template. A server with the plugin finishes
        within `max_tokens`. Without it, this raises BudgetError, with the text so far, if the answer is cut off, and
        `approximate` sends a looser grammar where no exact one can be exported. An answer that does not match is a
        BackendError.
        """

        def answer(prompt: Prompt, images: Images | None) -> Result[Any]:
            def within(max_tokens: int | None) -> Result[Any]:
                changed = {"images": images, "max_tokens": max_tokens, "on_budget": "hurry"}
                *_, result = self._request(prompt, spec, options | changed, stream=False)
                return result

            return with_second_try(within, spec, settings, self._tokens)

        prompts, entries = paired(prompt, options.pop("images", None))
        shared = {name: value for name, value in options.items() if name != "approximate"}
        settings, spec = Settings.of(shared, "Server.generate"), None if spec is None else as_constraint(spec)
        if not is_batch(prompt):
            return answer(prompt, entries[0])
        return in_threads([partial(answer, *pair) for pair in zip(prompts, entries, strict=True)], settings.parallel)

    def stream(self, prompt: Prompt, spec: Any = None, **options: Unpack[_Options]) -> Iterator[Result[Any]]:
        """As `generate`, but yields the answer as it grows. Leaving the loop early cancels the request."""
        return self._request(prompt, spec, dict(options), stream=True)

    @overload
    def extract(self, text: str, spec: Constraint[T] | type[T], **options: Unpack[_ExtractOptions]) -> Result[T]: ...
    @overload
    def extract(self, text: str, spec: object, **options: Unpack[_ExtractOptions]) -> Result[Any]: ...
    @overload
    def extract(
        self, text: list[str] | tuple[str, ...], spec: Constraint[T] | type[T], **options: Unpack[_ExtractOptions]
    ) -> list[Result[T]]: ...
    @overload
    def extract(
        self, text: list[str] | tuple[str, ...], spec: object, **options: Unpack[_ExtractOptions]
    ) -> list[Result[Any]]: ...
    def extract(
        self,
        text: Any,
        spec: object,
        *,
        instructions: str | None = None,
        examples: Examples = (),
        verbatim: bool = False,
        **options: Any,
    ) -> Any:
        """As `lx.extract`. The texts of a list are sent `parallel` at a time."""
        from .extraction import extract

        return extract(self, Extraction(text, spec, instructions, examples, verbatim), options)

    def close(self) -> None:
        """Close the open connections, as garbage collection also does."""
        self._connection.close()

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Server({self._connection.name!r})"

    def _tokens(self, text: str) -> list[int]:
        from .endpoints import tokenize

        return tokenize(self._connection, text, self._model)

    def _check(self, constraint: Constraint[Any], approximate: bool) -> None:
        """Raises now what every request with this constraint would."""
        self._plugin.check(constraint, lambda: grammar_fields(constraint, approximate))

    def _request(self, prompt: Prompt, spec: Any, options: dict[str, Any], *, stream: bool) -> Iterator[Result[Any]]:
        """Checks the arguments now. The request is sent when the first result is asked for."""
        from .answer import Answer
        from .chat import Chat, Results
        from .confidence import LISTED_TOKENS
        from .endpoints import request_pieces, spell_tokens, vocabulary_size

        images, approximate = options.pop("images", None), options.pop("approximate", False)
        settings = Settings.of(options, "Server.stream" if stream else "Server.generate")
        if options.get("fast_forward"):
            raise TypeError("A Server cannot take fast_forward=True: llama-server samples every token.")
        constraint = None if spec is None else as_constraint(spec)
        checked = checked_prompt(prompt)
        checked = described(checked, constraint) if settings.describe else checked
        if pictures := load_images(images, "llamacpp"):
            messages = [{"role": "user", "content": checked}] if isinstance(checked, str) else checked
            checked = with_image_urls(messages, pictures)
        if not checked:
            raise ValueError("The prompt is empty, and llama-server generates nothing from that.")
        n_predict = _n_predict(settings.max_tokens, constraint)
        body = _sampling_fields(settings.sampling, n_predict) | {"n_predict": n_predict}
        settings.chat.check_prompt(checked)
        if settings.chat_template_kwargs:
            if isinstance(checked, str):
                raise ValueError("chat_template_kwargs needs messages: a str prompt does not go through the template.")
            body["chat_template_kwargs"] = settings.chat_template_kwargs
        if constraint is not None and stream:
            self._check(constraint, approximate)
        if self._model is not None:
            body["model"] = self._model
        connection, bias = self._connection, settings.sampling.logit_bias
        spell = partial(spell_tokens, connection, model=self._model)

        def ask(prompt: Any, constraint: Constraint[Any] | None, body: dict[str, Any], *, is_answer: bool) -> Results:
            # The server would cut at a stop string wherever it falls, so they are looked for here, in a stream.
            own = settings if is_answer else Settings()
            stops = Stops(own.stop, constraint)
            is_stream = stream or bool(stops) or is_supervised()  # Only a stream can be broken off at a checkpoint.
            body = body | {"stream": is_stream} | ({"n_probs": LISTED_TOKENS} if own.confidence else {})
            if constraint is None:
                pieces = request_pieces(connection, prompt, body)
            else:
                pieces = self._plugin.pieces(prompt, body, constraint, lambda: grammar_fields(constraint, approximate))
            with closing(pieces):
                answer = Answer(constraint, stops, spell, connection.name, approximate, own)
                yield from answer.results(pieces, partial=stream)

        def results() -> Iterator[Result[Any]]:
            # The server would skip an unknown token in silence.
            if bias and (size := vocabulary_size(connection, self._model)) and max(bias) >= size:
                raise ValueError(f"logit_bias: token {max(bias)} is outside the vocabulary of {size} tokens.")
            chat = Chat(connection, body, ask, partial(self._check, approximate=approximate))
            yield from chat.results(checked, constraint, settings.chat)

        return results()


@lru_cache(8)
def grammar_fields(constraint: Constraint[Any], approximate: bool) -> dict[str, Any]:
    """Raises ConstraintError unless the constraint can be exported and its answers can be checked."""
    from .plugin import named_tokens

    grammar = constraint.to_gbnf(approximate=approximate)
    constraint.matches("")
    return {"grammar": grammar, "preserved_tokens": named_tokens(constraint._root)}


def _sampling_fields(sampling: Sampling, n_predict: int) -> dict[str, Any]:
    """The server's defaults apply to what is left out. One of those, `ignore_eos`, aborts a grammar."""
    fields: dict[str, Any] = {
        "temperature": float(sampling.temperature),
        "top_k": int(sampling.top_k or 0),
        "top_p": 1.0 if sampling.top_p is None else float(sampling.top_p),
        "min_p": float(sampling.min_p or 0),
        "seed": _RANDOM_SEED if sampling.seed is None else int(sampling.seed) % _RANDOM_SEED,
        "ignore_eos": False,
        "return_tokens": True,
    }
    for name in ("repeat_penalty", "presence_penalty", "frequency_penalty"):
        if (penalty := getattr(sampling, name)) is not None:
            fields[name] = float(penalty)
    if sampling.has_penalties:
        # The server counts the prompt too. This is the shortest window that holds the whole answer.
        fields["repeat_last_n"] = n_predict if 0 < n_predict < _LONGEST_PENALTY_WINDOW else _LONGEST_PENALTY_WINDOW
    if sampling.has_penalties or sampling.top_p is not None or sampling.min_p:
        fields["samplers"] = ["penalties", "temperature", "top_k", "top_p", "min_p"]
    if sampling.logit_bias:
        fields["logit_bias"] = [[token, max(bias, _LOWEST_BIAS)] for token, bias in sampling.logit_bias.items()]
    return fields


def _n_predict(max_tokens: int | None, constraint: Constraint[Any] | None) -> int:
    max_tokens = checked_max_tokens(max_tokens, constrained=constraint is not None)
    if max_tokens is None:
        return -1
    if max_tokens < 1:
        raise BudgetError(f"max_tokens={max_tokens} is too small: even the end token needs one.")
    return min(max_tokens, 2**31 - 1)
