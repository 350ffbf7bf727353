"""Finds the delimiters of tool calls, and the syntax of their arguments."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ..._compose.tags import TAG
from ..formats import Calls, Notation, Tagged, json_calls
from ..markup import ID, INDEX, KEY, NAME, atoms, shared_end, shared_start, starts_with, without_end, without_start
from .renderer import IDS, KEYS, NAMES, TEXTS

Render = Callable[..., str]
"""From the arguments of each call to the calls' text. It is empty if the template refuses them."""

_NUMBER = "7351"
_ONE, _TWO = {KEYS[0]: TEXTS[0]}, dict(zip(KEYS, TEXTS, strict=True))
_AS_JSON = re.compile(rf'\{{\s*"{KEYS[0]}"\s*:\s*"{TEXTS[0]}"\s*\}}')
_SAMPLES: dict[str, tuple[Any, str]] = {
    "number": (int(_NUMBER), _NUMBER),
    "boolean": (True, "[Tt]rue"),
    "null": (None, "null|None|none"),
    "array": ([int(_NUMBER)], rf"\[\s*{_NUMBER}\s*\]"),
    "object": ({KEYS[1]: int(_NUMBER)}, rf"\{{.*{_NUMBER}\s*\}}"),
}
_NESTED = re.compile(
    rf"\[\s*(\S+?){TEXTS[1]}(\S+?),\s*(\w+),\s*(\w+),\s*(\w+),\s*\{{\s*(\S*?){KEYS[1]}\S*?:\s*{_NUMBER}\s*\}}\s*\]"
)
_EXAMPLE = re.compile(
    rf'((?:{TAG.pattern})\s*)\{{\s*"(\w+)"\s*:[^{{}}]*?,\s*"(\w+)"\s*:[^{{}}]*\}}(\s*(?:{TAG.pattern}))'
)


def read_calls(render: Render) -> Calls | None:
    """None if the calls have a shape that `Calls` cannot describe."""

    def slotted(*arguments: dict[str, Any]) -> str:
        return re.sub("|".join(IDS), ID, re.sub("|".join(NAMES), NAME, render(*arguments)))

    one, tagged = slotted(_ONE), None
    if as_json := _AS_JSON.search(one):
        first, last = one[: as_json.start()], one[as_json.end() :]
        pieces = _AS_JSON.split(slotted(_ONE, _ONE))
    elif found := _read_tagged(slotted):
        first, tagged, last = found
        pieces = slotted(_ONE, _ONE).split(one[len(first) : len(one) - len(last)])
    else:
        return None
    if NAME not in first:
        return None
    if len(pieces) != 3:
        return Calls(first, last, None, tagged=tagged)
    end = shared_start(last, pieces[1])
    first, following, first_index = _with_indices(first, without_start(pieces[1], last[:end]))
    return Calls(first, last[:end], following if NAME in following else None, last[end:], first_index, tagged)


def read_example(description: str) -> Calls | None:
    """The format of the example in a template's own words about its tools, for one that renders no call."""
    found = _EXAMPLE.search(description)
    return None if found is None else json_calls(found[1], found[4], found[2], found[3])


def _with_indices(first: str, following: str) -> tuple[str, str, int]:
    """Puts a slot where the second call has the next number after the first call's."""
    for mine, other in zip(atoms(first)[::-1], atoms(following)[::-1], strict=False):
        if mine[0].isdecimal() and other[0] == str(int(mine[0]) + 1):
            return (
                first[: mine.start()] + INDEX + first[mine.end() :],
                following[: other.start()] + INDEX + following[other.end() :],
                int(mine[0]),
            )
    return first, following, 0


def _read_tagged(render: Render) -> tuple[str, Tagged, str] | None:
    """The text before the arguments, their syntax, and the text after them."""
    empty, one = render({}), render(_ONE)
    if KEYS[0] not in one or TEXTS[0] not in one or not empty:
        return None
    head = one[: shared_start(one[: one.index(KEYS[0])], empty)]
    rest = one[len(head) :]
    first = head + rest[: len(rest) - len(rest.lstrip())]
    after_value = one.partition(TEXTS[0])[2]
    last = after_value[len(after_value[: shared_end(after_value, without_start(empty, head))].rstrip()) :]

    def written(arguments: dict[str, Any]) -> str:
        text = render(arguments)
        return without_end(text[len(first) :], last).replace(KEYS[0], KEY) if starts_with(text, first) else ""

    before, _, string = written(_ONE).partition(KEY)
    middle, _, after_string = string.partition(TEXTS[0])
    number, is_found, after = written({KEYS[0]: int(_NUMBER)}).partition(KEY)[2].partition(_NUMBER)
    if not is_found or not number.strip() or not after_string.strip():
        return None

    def value_of(sample: Any, pattern: str) -> re.Match[str] | None:
        text = written({KEYS[0]: sample}).partition(KEY)[2]
        return re.fullmatch(rf"(.*?)({pattern}){re.escape(after)}", text, re.DOTALL)

    values = {kind: value_of(*sample) for kind, sample in _SAMPLES.items()}
    middles = {kind: found[1] if found else number for kind, found in values.items()}
    notation = _notation(written({KEYS[0]: [TEXTS[1], True, False, None, {KEYS[1]: int(_NUMBER)}]}))
    is_quoted = middle in (number + '"', number + "'")
    middles["string"] = number if is_quoted else middle
    if is_quoted:
        # The arguments' own quotes are the ones that the model knows best.
        notation = Notation((middle[-1], middle[-1]), notation.has_bare_keys, notation.constants)
    is_python = (found := values["boolean"]) is not None and found[2] == "True"
    null = values["null"][2] if values["null"] else "null"
    between = written(_TWO).partition(TEXTS[0])[2].partition(KEYS[1])[0]
    syntax = Tagged(
        before,
        tuple(middles.items()),
        after,
        after if is_quoted else after_string,
        not is_quoted,
        without_end(without_start(between, after_string), before),
        ("True", "False", null) if is_python else ("true", "false", null),
        notation,
    )
    return first, syntax, last


def _notation(text: str) -> Notation:
    found = _NESTED.search(text)
    if found is None:
        return Notation()
    return Notation((found[1], found[2]), not found[6], (found[3], found[4], found[5]))
