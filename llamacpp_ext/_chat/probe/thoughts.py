"""Finds the delimiters of a model's thoughts.

Most templates show them around the reasoning of a finished turn. The others only open them in the prompt, or write
an empty pair when thinking is off, or name them in an instruction.
"""

from __future__ import annotations

from ..formats import Habits, Thoughts
from ..markup import atoms, shared_start, squeezed, starts_with, tags, without_end, without_start
from ..template import Message
from .habits import calling_reply, plain_reply
from .renderer import ANSWER, NAMES, THOUGHT, TOOLS, USER, Renderer

_SWITCHES = ("enable_thinking", "thinking")
_REPLIES_IN_PARTS: list[Message] = [
    {"content": [{"type": "thinking", "thinking": THOUGHT}, {"type": "text", "text": ANSWER}]},
    {"content": {"blocks": [{"type": "thoughts", "text": THOUGHT}, {"type": "response", "text": ANSWER}]}},
]


def read_switches(renderer: Renderer) -> tuple[str, ...]:
    user = [{"role": "user", "content": ANSWER}]
    named = [name for name in _SWITCHES if name in renderer.template.source]
    return tuple(
        name for name in named if renderer.whole(user, **{name: True}) != renderer.whole(user, **{name: False})
    )


def read_thoughts(renderer: Renderer, habits: Habits, switches: tuple[str, ...]) -> tuple[str, Thoughts | None]:
    """The prompt's ending without any thoughts, and their format. Here `closing` reaches as far as the answer."""
    on, off = dict.fromkeys(switches, True), dict.fromkeys(switches, False)
    prompt = renderer.prompt(**on) or ""
    silent = aligned(renderer.prompt(**off) or "", prompt)
    answering = aligned((renderer.turn(plain_reply(habits), **off) or "").partition(ANSWER)[0], prompt)
    before, closing = _around_reasoning(renderer, habits, on)
    if closing.strip():
        is_open = starts_with(prompt, before) and not starts_with(prompt, before + closing)
        opened = prompt if is_open else aligned(before, prompt)
        bare = _bare(opened, [prompt, silent, answering], is_closed_later=starts_with(answering, opened + closing))
    else:
        bare, opened, closing = _from_prompts(renderer, prompt, silent, answering)
    if squeezed(bare) == squeezed(prompt):
        bare = prompt
    opening = without_start(opened, bare)
    if not opening.strip() or not closing.strip():
        return prompt, _from_instruction(renderer, on, off)
    closed = without_start(silent, bare)
    return bare, Thoughts(opening, closing, "" if squeezed(closed) == squeezed(opening) else closed)


def aligned(text: str, prompt: str) -> str:
    """`text`, less anything that a template adds to the question itself, such as a command not to think."""
    found = tags(prompt)
    if not found or found[0][0] not in text:
        return text
    return prompt[: found[0].start()] + text[text.index(found[0][0]) :]


def _around_reasoning(renderer: Renderer, habits: Habits, on: dict[str, bool]) -> tuple[str, str]:
    """The text before a turn's reasoning, and from there to the answer."""
    field = habits.reasoning_field
    replies: list[Message] = [{"content": ANSWER, field: THOUGHT}] if field else _REPLIES_IN_PARTS
    for reply in replies:
        before, _, rest = (renderer.turn(reply, **on) or "").partition(THOUGHT)
        is_printed_raw = "'type'" in before or '"type"' in before
        if ANSWER in rest and not is_printed_raw:
            return before, rest.partition(ANSWER)[0]
    if field and habits.renders_calls:
        # Some templates keep the reasoning only in turns that call a tool.
        calling = renderer.turn(calling_reply(habits, {}) | {field: THOUGHT}, tools=TOOLS, **on) or ""
        before, _, rest = calling.partition(THOUGHT)
        if found := tags(rest.partition(NAMES[0])[0]):
            return before, rest[: found[0].end()]
    return "", ""


def _from_instruction(renderer: Renderer, on: dict[str, bool], off: dict[str, bool]) -> Thoughts | None:
    """The pairs of tags that a prompt names only when thinking is on: one for the thoughts, and one for the answer."""
    named, always = ([tag[0] for tag in tags(renderer.whole([USER], **each) or "")] for each in (on, off))
    pairs = [(tag, _partner(tag)) for tag in dict.fromkeys(named) if _partner(tag) in named and tag not in always]
    if not pairs:
        return None
    (opening, closing), (header, footer) = [*pairs, ("", "")][:2]
    return Thoughts(opening, closing + header, footer=footer)


def _partner(tag: str) -> str:
    return f"{tag[0]}/{tag[1:]}"


def _bare(opened: str, others: list[str], *, is_closed_later: bool) -> str:
    """`opened`, up to where it parts from prompts and turns that have no thoughts."""
    end = min(shared_start(opened, other) for other in others)
    starts = [tag.start() for tag in tags(opened) if tag.start() < end]
    rest = atoms(opened[end:])
    is_inside_tag = rest and rest[0][0].isalnum() and not opened[end].isspace()
    if starts and (is_inside_tag or (not rest and is_closed_later)):
        return opened[: starts[-1]]
    return opened[:end] if not rest else opened[: end + rest[0].start()]


def _from_prompts(renderer: Renderer, prompt: str, silent: str, answering: str) -> tuple[str, str, str]:
    """The bare ending, the opened one and the closing, for a template that never renders reasoning."""
    source = renderer.template.source
    after_answer = (renderer.turn({"content": ANSWER}) or "").partition(ANSWER)[2]
    for text in (silent, answering, prompt):
        found = tags(text)
        for tag in found[-2:]:
            partner = _partner(tag[0])
            rest = text[tag.end() :]
            if rest.strip() in ("", partner) and partner in source and partner not in after_answer:
                gap, _, after = rest.partition(partner)
                opened = prompt if tag[0] in prompt else text[: tag.end()] + gap[:1]
                return opened[: opened.rindex(tag[0])], opened, gap[1:] + partner + after
    # Tags that are no pair by their spelling: thinking off adds an opening, if that is not there yet, and a closing.
    added = without_start(silent, prompt) if starts_with(silent, prompt) else ""
    found = tags(added)
    if not found or added[found[-1].end() :].strip():
        return prompt, prompt, ""
    closing = added[found[-1].start() :]
    if len(found) > 1:
        return prompt, prompt + without_end(added, closing), closing
    return prompt[: max((tag.start() for tag in tags(prompt)), default=0)], prompt, closing
