"""`describe=True`: puts the words for a constraint into a conversation."""

from __future__ import annotations

from typing import Any

from .._constraint import Constraint


def described(prompt: str | list[dict[str, Any]], constraint: Constraint[Any] | None) -> list[dict[str, Any]]:
    """They go at the end of the last user's message, which every template takes, and where a small model heeds them."""
    if constraint is None:
        raise ValueError("describe=True needs a spec to describe.")
    if isinstance(prompt, str):
        raise ValueError(
            "describe=True needs messages: a str prompt is sent as it is. Put describe() into it yourself."
        )
    words = f"Answer in this form and with nothing else.\n{constraint.describe()}"
    last = max((at for at, message in enumerate(prompt) if message["role"] == "user"), default=None)
    if last is None:
        return [*prompt, {"role": "user", "content": words}]
    content = prompt[last].get("content") or ""
    longer = f"{content}\n\n{words}" if isinstance(content, str) else [*content, {"type": "text", "text": words}]
    return [*prompt[:last], prompt[last] | {"content": longer}, *prompt[last + 1 :]]
