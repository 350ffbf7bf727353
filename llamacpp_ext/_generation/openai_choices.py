"""A Result as an entry of `choices` in OpenAI's chat API: whole, and as the chunks of a stream."""

from __future__ import annotations

from typing import Any

from .._chat.template import Message
from .result import Result


def choice(result: Result[Any], index: int = 0) -> dict[str, Any]:
    return {"index": index, "message": result.message, "logprobs": None, "finish_reason": finish_reason(result)}


def finish_reason(result: Result[Any]) -> str:
    """A hurried answer is whole and valid. OpenAI's clients would throw it away if it ended with "length"."""
    return "tool_calls" if result.tool_calls else "length" if result.finish_reason == "length" else "stop"


def completion_tokens(result: Result[Any]) -> int:
    """With the thoughts and delimiters, and without the end token."""
    return len(result.tokens) + result._other_tokens + result._untold_tokens


class Chunks:
    """Call it with each result of one stream, to get the choices of the chunks that this result adds.

    The first delta has the role. The last is empty, and has the finish reason beside it.
    """

    def __init__(self, index: int = 0) -> None:
        self._index = index
        self._sent: dict[str | int, int] = {}

    def __call__(self, result: Result[Any]) -> list[dict[str, Any]]:
        deltas: list[tuple[Message, str | None]] = [] if self._sent else [({"role": "assistant"}, None)]
        if delta := self._delta(result.message):
            deltas.append((delta, None))
        if result.finish_reason is not None:
            deltas.append(({}, finish_reason(result)))
        return [
            {"index": self._index, "delta": each, "logprobs": None, "finish_reason": reason} for each, reason in deltas
        ]

    def _delta(self, message: Message) -> Message:
        delta: Message = {}
        for name in ("reasoning_content", "content"):
            if added := self._added(name, message.get(name) or ""):
                delta[name] = added
        for index, call in enumerate(message.get("tool_calls", ())):
            is_new = index not in self._sent
            added = self._added(index, call["function"]["arguments"])
            if is_new or added:
                function = (call["function"] if is_new else {}) | {"arguments": added}
                entry = {"index": index, **(call if is_new else {}), "function": function}
                delta.setdefault("tool_calls", []).append(entry)
        return delta

    def _added(self, part: str | int, text: str) -> str:
        sent = self._sent.get(part, 0)
        self._sent[part] = max(sent, len(text))
        return text[sent:]
