"""The assistant's turn as OpenAI's API has it."""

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
