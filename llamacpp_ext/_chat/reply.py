"""The assistant's turn as OpenAI's API has it: whole, and as the deltas of a stream."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .template import Message


@dataclass(frozen=True)
class ToolCall:
    """A call of one tool. Run it with `function(**call.arguments)`, and answer with its `id` as `tool_call_id`."""

    id: str = field(compare=False)
    name: str
    arguments: Any
    """Converted as `tools` converts them. Before a stream's last result, plain data as far as it has been written."""
    _json: str = field(default="{}", repr=False, compare=False)


def assistant_message(content: str, reasoning: str | None, calls: Sequence[ToolCall]) -> Message:
    message: Message = {"role": "assistant", "content": content if content or not calls else None}
    if reasoning:
        message["reasoning_content"] = reasoning
    if calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call._json}}
            for call in calls
        ]
    return message


class Deltas:
    """Turns the `message` of each result of one stream into the `delta` of an OpenAI chunk.

    The first delta has the role. A later one is empty if the message has not grown.
    """

    def __init__(self) -> None:
        self._sent: dict[str | int, int] = {}

    def __call__(self, message: Message) -> Message:
        delta: Message = {} if self._sent else {"role": message["role"]}
        for name in ("reasoning_content", "content"):
            if added := self._added(name, message.get(name) or ""):
                delta[name] = added
        for index, call in enumerate(message.get("tool_calls", ())):
            is_new = index not in self._sent
            added = self._added(index, call["function"]["arguments"])
            if is_new or added:
                function = (call["function"] if is_new else {}) | {"arguments": added}
                delta.setdefault("tool_calls", []).append(
                    {"index": index, **(call if is_new else {}), "function": function}
                )
        return delta

    def _added(self, part: str | int, text: str) -> str:
        sent = self._sent.get(part, 0)
        self._sent[part] = max(sent, len(text))
        return text[sent:]
