"""Puts the findings together: where the thoughts end, and where an answer and a call go different ways."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ..formats import FALLBACK_CALLS, Calls, Format, Habits, Thoughts
from ..markup import NAME, ends_with, marker, shared_start, squeezed, starts_with, tags, without_end, without_start
from ..template import Template
from .calls import read_calls, read_example
from .habits import calling_reply, plain_reply, read_habits
from .renderer import ANSWER, KEYS, NAMES, TEXTS, TOOLS, USER, Renderer
from .thoughts import aligned, read_switches, read_thoughts


@lru_cache(128)
def format_of(template: Template | None) -> Format:
    if template is None:
        return Format()
    renderer = Renderer(template)
    if renderer.prompt() is None:
        return Format()
    switches = read_switches(renderer)
    habits = read_habits(renderer, dict.fromkeys(switches, True))
    bare, thoughts = read_thoughts(renderer, habits, switches)
    turns = _Turns(renderer, habits, bare, thoughts, dict.fromkeys(switches, False))

    calls = turns.native_calls()
    habits = replace(habits, renders_calls=calls is not None)
    if calls is None and not template.may_mutate and ".append(" in template.source:
        # The Python hosts cannot render such a template's calls, so earlier ones are written into the content.
        freer = format_of(template._replace(may_mutate=True))
        calls = freer.calls if freer.habits.renders_calls and not (freer.calls.tagged or freer.header) else None
    if calls is None and habits.lists_tools:
        calls = read_example(renderer.whole([USER], tools=TOOLS) or "")
    habits = replace(habits, explains_calls=calls is not None and habits.lists_tools)

    header = turns.header if habits.renders_calls else ""
    skipping = without_end(turns.before_answer, header)
    if thoughts is not None:
        closing = without_end(thoughts.closing, header)
        if turns.fork.strip() and not ends_with(closing, turns.fork):
            closing += turns.fork
        thoughts = replace(thoughts, closing=closing)
        if squeezed(skipping) == squeezed(thoughts.opening):
            skipping += closing
    if calls is not None and header:
        calls = replace(calls, other_first=_recipient_last(calls.first, header))
    return Format(switches, thoughts, skipping, header, turns.footer, calls or FALLBACK_CALLS, habits, renderer.blanks)


def _recipient_last(first: str, header: str) -> str | None:
    """A call's head whose recipient stands before the header's first tag, with the recipient after that tag's word.

    Models of such formats write either. One that has written the tag must still be able to call.
    """
    found = tags(header)
    parts = re.fullmatch(rf"( [^<]*{NAME})({re.escape(found[0][0])}\w+)(.*)", first) if found else None
    return parts and parts[2] + parts[1] + parts[3]


class _Turns:
    """A turn with an answer and one with a call, both with thinking off."""

    def __init__(
        self, renderer: Renderer, habits: Habits, bare: str, thoughts: Thoughts | None, off: dict[str, Any]
    ) -> None:
        self._renderer, self._habits, self._bare, self._thoughts, self._off = renderer, habits, bare, thoughts, off
        answering = self._beyond_prompt(renderer.turn(plain_reply(habits), tools=TOOLS, **off))
        self.before_answer, has_answer, self._after_answer = answering.partition(ANSWER)
        if not has_answer:
            self.before_answer = ""
        calling = self._calling({KEYS[0]: TEXTS[0]}) if habits.renders_calls else ""
        self._after_call = calling.rpartition(TEXTS[0])[2]

        lead = self._without_thoughts(self.before_answer)
        if calling:
            shared = shared_start(lead, self._without_thoughts(calling))
            end = max((tag.end() for tag in tags(lead) if tag.end() <= shared), default=0)
            self.header = lead[end:] if lead[end:].strip() else ""
        else:
            self.header = ""
        self.fork = without_end(lead, self.header)
        """What stands between the thoughts and both an answer and a call."""

    @property
    def footer(self) -> str:
        """What a model writes after its answer and before its end token."""
        if not self._after_call and self._renderer.end_of_turn(self._after_answer) is None:
            return ""
        end = self._renderer.end_of_turn(self._after_answer)
        footer = self._renderer.before_ending(self._after_answer, self._after_call if end is None else "")
        return footer if tags(footer) else ""

    def native_calls(self) -> Calls | None:
        calls = read_calls(self._calls_text) if self._habits.renders_calls else None
        # A model cannot write past an end token.
        if calls is None or self._renderer.end_of_turn(calls.first) is not None:
            return None
        is_open = calls.following is not None and self._renderer.end_of_turn(calls.tail + calls.following) is None
        return calls if is_open else replace(calls, following=None)

    def _calls_text(self, *arguments: dict[str, Any]) -> str:
        text = without_start(self._without_thoughts(self._calling(*arguments)), self.fork)
        start = max(text.rfind(name) for name in NAMES) + 1
        return text[:start] + self._renderer.before_ending(text[start:], self._after_answer)

    def _calling(self, *arguments: dict[str, Any]) -> str:
        return self._beyond_prompt(
            self._renderer.turn(calling_reply(self._habits, *arguments), tools=TOOLS, **self._off)
        )

    def _beyond_prompt(self, turn: str | None) -> str:
        turn = aligned(turn or "", self._bare)
        if starts_with(turn, self._bare):
            return without_start(turn, self._bare)
        # The prompt has an instruction that a finished turn lacks, so only the role's own tag is common to both.
        return next((turn.partition(tag[0])[2] for tag in tags(self._bare)[-1:]), "")

    def _without_thoughts(self, text: str) -> str:
        if self._thoughts is None:
            return text
        return without_start(without_start(text, self._thoughts.opening), marker(self._thoughts.closing))
