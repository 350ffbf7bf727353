"""The options that say what a turn holds, checked."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from .._compose.tools import Tools, tools
from .._errors import ConstraintError

CHAT_OPTIONS = ("thinking", "tools", "tool_choice", "parallel_tool_calls")
_CHOICES = ("auto", "required", "none")


@dataclass(frozen=True)
class ChatOptions:
    thinking: bool | None = None
    thought_limit: int | None = None
    tools: Tools | None = None
    callable: tuple[str, ...] = ()
    """The names of the tools that may be called."""
    must_call: bool = False
    several: bool = True

    @classmethod
    def of(
        cls, thinking: Any = None, tools: Any = None, tool_choice: Any = None, parallel_tool_calls: Any = None
    ) -> ChatOptions:
        if not isinstance(thinking, bool | Integral | None):
            raise TypeError(f"thinking must be True, False or the most tokens of thought, not {thinking!r:.80}.")
        if thinking is not None and int(thinking) < 0:
            raise ValueError(f"thinking must be 0 tokens or more, not {thinking}.")
        if not isinstance(parallel_tool_calls, bool | None):
            raise TypeError(f"parallel_tool_calls must be True or False, not {parallel_tool_calls!r:.80}.")
        limit = None if isinstance(thinking, bool | None) else int(thinking)
        checked = _checked_tools(tools)
        names = () if checked is None else tuple(checked.arguments)
        choice, name = _checked_choice(tool_choice, names)
        return cls(
            None if thinking is None else bool(thinking),
            limit,
            checked,
            (name,) if name else () if choice == "none" else names,
            choice == "required",
            parallel_tool_calls is not False and not name,
        )

    def check_prompt(self, prompt: object) -> None:
        if isinstance(prompt, str) and self.tools is not None:
            raise ValueError("tools needs messages: a str prompt does not go through the chat template.")

    def in_declared_order(self) -> ChatOptions:
        """For a host that has only GBNF, where many keys in any order are too large a grammar."""
        return self if self.tools is None else replace(self, tools=self.tools.with_options(key_order="declared"))


def _checked_tools(given: Any) -> Tools | None:
    if isinstance(given, Tools):
        if given.options.get("whitespace", "flexible") != "flexible":
            raise ConstraintError("tools: the chat template decides the whitespace of calls. Leave that option out.")
        return given
    if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping):
        given = list(given)
    if given is None or given == []:
        return None
    made = tools(given, key_order="any")
    assert isinstance(made, Tools)
    return made


def _checked_choice(choice: Any, names: tuple[str, ...]) -> tuple[str, str | None]:
    """One of the three choices, and the name of the tool if one is named."""
    if choice is None or (isinstance(choice, str) and choice in _CHOICES):
        if choice == "required" and not names:
            raise ValueError('tool_choice="required" needs tools.')
        return choice or "auto", None
    function = choice.get("function", choice) if isinstance(choice, Mapping) else {"name": choice}
    name = function.get("name") if isinstance(function, Mapping) else None
    if name not in names:
        known = f"The tools are {', '.join(map(repr, names))}" if names else "There are no tools"
        raise ValueError(
            f'tool_choice must be "auto", "required", "none" or a tool\'s name, not {choice!r:.80}. {known}.'
        )
    return "required", name
