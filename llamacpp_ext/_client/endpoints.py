"""llama-server's two ways to generate, both read as a series of pieces.

`/completion` returns what the model wrote. The chat endpoint runs it through a parser first, which may move reasoning
and tool calls out of the text, and it tells no tokens. So messages are only templated by the server, and then go to
`/completion` like any prompt. The chat endpoint serves what that cannot: messages with media, and gateways that offer
nothing else.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any, NamedTuple

from .._chat.markup import without_start
from .._errors import BackendError
from .confidence import Step, read_steps
from .connection import Connection, NoSuchEndpointError
from .plain_text import BREAK, tokens_around_breaks


class Piece(NamedTuple):
    text: str
    tokens: list[int]
    token_count: int | None
    """How many tokens the server has generated so far, if it says."""
    is_last: bool
    is_cut: bool
    is_steered: bool = False
    """Whether the plugin reports that the budget shaped the answer."""
    steered_at: tuple[int, int] | None = None
    """The first and the last offset in the whole answer at which it did, if those are known."""
    steps: tuple[Step, ...] = ()
    """The probabilities of its tokens, if they were asked for."""
    prompt_tokens: int | None = None


class EchoedMessages(list[dict[str, Any]]):
    """Messages whose prompt ends in `echo`, which the chat endpoint may put before the model's text."""

    echo = ""


def request_pieces(
    connection: Connection, prompt: str | list[dict[str, Any]], options: dict[str, Any]
) -> Generator[Piece, None, None]:
    """Up to and including the last piece. Raises BackendError if the answer breaks off before that."""
    text = prompt_text(connection, prompt, options)
    if text is not None:
        body = {**options, "prompt": _without_start_token(connection, text, options.get("model"))}
        read, events = _completion_piece, connection.events("/completion", body)
    else:
        body = {**options, "messages": prompt, "reasoning_format": "none"}
        if options["n_predict"] > 0:
            body["max_tokens"] = options["n_predict"]
        read, events = _chat_piece, connection.events("/v1/chat/completions", body)
    echo = prompt.echo if isinstance(prompt, EchoedMessages) else ""
    with closing(events):
        for event in events:
            try:
                piece = read(event, options["stream"])
            except (AttributeError, LookupError, TypeError):
                raise BackendError(f"{connection.name}: this is not a llama-server's answer: {event!r:.200}") from None
            if echo and piece.text:
                piece, echo = piece._replace(text=without_start(piece.text, echo)), ""
            yield piece
            if piece.is_last:
                return
    raise BackendError(f"{connection.name}: the connection was lost before the answer ended.")


def prompt_text(connection: Connection, prompt: str | list[dict[str, Any]], options: dict[str, Any]) -> str | None:
    """None for messages that only the chat endpoint can take."""
    return prompt if isinstance(prompt, str) else _templated(connection, prompt, options)


def count_prompt_tokens(connection: Connection, prompt: str | list[dict[str, Any]], options: dict[str, Any]) -> int:
    """Messages are counted by generating one token after them. That leaves them in the server's cache."""
    model = options.get("model")
    try:
        if not isinstance(prompt, str):
            body = {**options, "messages": prompt, "n_predict": 1, "max_tokens": 1, "stream": False}
            return int(connection.post("/v1/chat/completions", body)["usage"]["prompt_tokens"])
        request = {"content": _without_start_token(connection, prompt, model), "add_special": True}
        return len(connection.post("/tokenize", request | _model_field(model))["tokens"])
    except (LookupError, TypeError, ValueError):
        raise BackendError(f"{connection.name}: the server does not tell how many tokens the prompt has.") from None


def tokenize(connection: Connection, text: str, model: str | None) -> list[int]:
    tokens = connection.post("/tokenize", {"content": text, **_model_field(model)}).get("tokens")
    if not isinstance(tokens, list):
        raise BackendError(f"{connection.name}: this is not a llama-server's answer to /tokenize.")
    return tokens


def spell_tokens(connection: Connection, tokens: list[int], model: str | None) -> str | None:
    """The tokens' text with control tokens spelled out, or None if the server cannot tell."""
    with suppress(BackendError):
        text = connection.post("/detokenize", {"tokens": tokens, **_model_field(model)}).get("content")
        if isinstance(text, str):
            return text
    return None


def vocabulary_size(connection: Connection, model: str | None) -> int | None:
    """None if the server cannot tell."""
    with suppress(LookupError, TypeError, ValueError):
        listed = connection.probe("/v1/models")[1]["data"]
        (chosen,) = (entry for entry in listed if len(listed) == 1 or entry["id"] == model)
        return int(chosen["meta"]["n_vocab"])
    return None


def _without_start_token(connection: Connection, text: str, model: str | None) -> str | list[int]:
    """The server puts the model's start token before any text, even one that is templated and has it already."""
    if BREAK in text:
        first, _, rest = text.partition(BREAK)
        opening = _without_start_token(connection, first, model)
        text = f"{opening if isinstance(opening, str) else ''}{BREAK}{rest}"
        return tokens_around_breaks(connection, text, _model_field(model))
    if text[:1].isalnum():  # A start token is spelled in brackets of some kind, so the server need not be asked.
        return text
    request = {"content": "", "add_special": True, "with_pieces": True, **_model_field(model)}
    with suppress(BackendError, LookupError, TypeError):
        start = connection.post("/tokenize", request)["tokens"][0]
        return text.removeprefix(start["piece"]) or [start["id"]]
    return text


def _templated(connection: Connection, messages: list[dict[str, Any]], options: dict[str, Any]) -> str | None:
    if any(map(_has_media, messages)):
        return None
    given: dict[str, Any] = {name: options[name] for name in ("model", "chat_template_kwargs") if name in options}
    try:
        prompt = connection.post("/apply-template", {"messages": messages, **given}).get("prompt")
    except NoSuchEndpointError:
        return None
    return prompt if isinstance(prompt, str) else None


def _has_media(message: dict[str, Any]) -> bool:
    content = message.get("content")
    return isinstance(content, list) and any(isinstance(part, dict) and part.get("type") != "text" for part in content)


def _model_field(model: str | None) -> dict[str, str]:
    return {} if model is None else {"model": model}


def _completion_piece(event: dict[str, Any], is_stream: bool) -> Piece:
    is_cut = event.get("stop_type") in ("limit", "word") or bool(event.get("stopped_limit"))
    is_last = bool(event.get("stop")) or not is_stream
    text, tokens = _text(event["content"]), list(event.get("tokens") or ())
    # The last event of a stream lists nothing new.
    steps = () if is_stream and is_last else read_steps(event.get("completion_probabilities"))
    count, prompt_tokens = event.get("tokens_predicted"), event.get("tokens_evaluated")
    return Piece(text, tokens, count, is_last, is_cut, steps=steps, prompt_tokens=prompt_tokens)


def _chat_piece(event: dict[str, Any], is_stream: bool) -> Piece:
    choice = event["choices"][0] if event["choices"] or not is_stream else {"delta": {}}
    text = _text(choice["delta" if is_stream else "message"].get("content") or "")
    reason = choice.get("finish_reason")
    steps = read_steps((choice.get("logprobs") or {}).get("content"))
    timings, is_last = event.get("timings") or {}, reason is not None or not is_stream
    count, prompt_tokens = timings.get("predicted_n"), timings.get("cache_n", 0) + timings.get("prompt_n", 0)
    return Piece(text, [], count, is_last, reason == "length", steps=steps, prompt_tokens=prompt_tokens)


def _text(content: object) -> str:
    if not isinstance(content, str):
        raise TypeError
    return content
