"""Finds which messages a template takes."""

from __future__ import annotations

import json
from dataclasses import replace
from itertools import product
from typing import Any

from ..formats import Habits
from ..template import Message
from .renderer import ANSWER, IDS, KEYS, NAMES, RESULT, SYSTEM, TEXTS, THOUGHT, TOOLS, USER, Renderer

_REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning", "tool_plan")


def read_habits(renderer: Renderer, thinking_on: dict[str, bool]) -> Habits:
    system = renderer.whole([{"role": "system", "content": SYSTEM}, USER], tools=TOOLS)
    habits = Habits(
        has_system_role=SYSTEM in (system or ""), lists_tools=NAMES[0] in (renderer.whole([USER], tools=TOOLS) or "")
    )
    field = _reasoning_field(renderer, [{"content": ANSWER}], thinking_on)
    needs_reasoning = field is not None and renderer.turn({"content": ANSWER}) is None
    habits = _with_calls(renderer, replace(habits, reasoning_field=field, needs_reasoning=needs_reasoning))
    calling = calling_reply(habits, {KEYS[0]: TEXTS[0]})
    if habits.renders_calls:
        field = field or _reasoning_field(renderer, [calling], {"tools": TOOLS, **thinking_on})
        is_refused = field is not None and not renderer.turn(calling | {"content": ANSWER, field: THOUGHT}, tools=TOOLS)
        habits = replace(habits, reasoning_field=field, refuses_full_turn=is_refused)
    result = {"role": "tool", "tool_call_id": IDS[0], "name": NAMES[0], "content": RESULT}
    answered = renderer.whole([USER, {"role": "assistant", **calling}, result], tools=TOOLS)
    # A template that knows nothing of tools may still print any role, but its model has never seen that one.
    knows_tools = habits.lists_tools or habits.renders_calls
    return replace(habits, renders_results=knows_tools and RESULT in (answered or ""))


def plain_reply(habits: Habits, content: str | None = ANSWER) -> Message:
    return {"content": content} | ({str(habits.reasoning_field): ""} if habits.needs_reasoning else {})


def calling_reply(habits: Habits, *arguments: dict[str, Any]) -> Message:
    """A turn with a call for each of `arguments`."""
    written = [json.dumps(each) if habits.arguments_as_text else each for each in arguments]
    calls = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": each}}
        for call_id, name, each in zip(IDS, NAMES, written, strict=False)
    ]
    return plain_reply(habits, habits.no_content) | {"tool_calls": calls}


def _reasoning_field(renderer: Renderer, replies: list[Message], variables: dict[str, Any]) -> str | None:
    for reply, field in product(replies, _REASONING_FIELDS):
        if THOUGHT in (renderer.turn(reply | {field: THOUGHT}, **variables) or ""):
            return field
    return None


def _with_calls(renderer: Renderer, habits: Habits) -> Habits:
    """Arguments are a dict, unless that is printed as Python. Of the two empty contents, one may print as text."""
    lengths = {}
    for as_text, no_content in product((False, True), ("", None)):
        tried = replace(habits, renders_calls=True, arguments_as_text=as_text, no_content=no_content)
        text = renderer.turn(calling_reply(tried, {KEYS[0]: TEXTS[0]}), tools=TOOLS) or ""
        if NAMES[0] in text and TEXTS[0] in text:
            lengths[tried] = (f"'{KEYS[0]}'" in text, as_text, len("".join(text.split())))
    return min(lengths, key=lengths.__getitem__, default=habits)
