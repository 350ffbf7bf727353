"""The conversations that a template is probed with. Each text in them is a mark that is easy to find again."""

from __future__ import annotations

from typing import Any

from ..._engine.token_roles import END_SPELLINGS, roles_by_spelling
from ..markup import shared_end, tags
from ..template import Message, Template

QUESTION, ANSWER, THOUGHT, RESULT, SYSTEM = "Zquestion", "Zanswer", "Zthought", "Zresult", "Zsystem"
NAMES = ("zfirsttool", "zsecondtool")
IDS = ("Zcallid0a", "Zcallid0b")
KEYS = ("zkeya", "zkeyb")
TEXTS = ("Ztexta", "Ztextb")
USER: Message = {"role": "user", "content": QUESTION}

_PARAMETERS = {
    "type": "object",
    "properties": {key: {"type": "string", "description": "A value."} for key in KEYS},
    "required": [],
}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "A tool.", "parameters": _PARAMETERS}}
    for name in NAMES
]


class Renderer:
    def __init__(self, template: Template) -> None:
        self.template = template
        self._defaults: dict[str, Any] = {}
        self.blanks: tuple[str, ...] = ()
        if template.render([USER], {}) is None:
            self._defaults["tools"] = TOOLS
            if template.render([USER], self._defaults) is None:
                self.blanks = tuple(template.own_variables())
                self._defaults = dict.fromkeys(self.blanks, "")
        # One that fails on any tools is given none, and may still render calls.
        self._overrides = {"tools": None} if template.render([USER], self._defaults | {"tools": TOOLS}) is None else {}
        spellings = [template.eos_token, *(end for end in END_SPELLINGS if end in template.source)]
        roles = roles_by_spelling({spelling: token for token, spelling in enumerate(spellings)}, [0])
        self._ends = [spellings[token] for token in roles.end if spellings[token]]

    def whole(self, messages: list[Message], **variables: Any) -> str | None:
        return self.template.render(messages, self._defaults | variables | self._overrides)

    def prompt(self, **variables: Any) -> str | None:
        """What follows the question in a prompt."""
        return _after_question(self.whole([USER], **variables))

    def turn(self, reply: Message, **variables: Any) -> str | None:
        """What follows the question once it is answered."""
        messages = [USER, {"role": "assistant", **reply}]
        return _after_question(self.whole(messages, add_generation_prompt=False, **variables))

    def end_of_turn(self, text: str) -> int | None:
        """Where the first end token stands in `text`."""
        return min((text.index(end) for end in self._ends if end in text), default=None)

    def before_ending(self, text: str, other: str) -> str:
        """`text` up to an end token, or up to the tags that also end `other`, which is from another kind of turn."""
        shared = shared_end(text, other)
        places = [self.end_of_turn(text), next((tag.start() for tag in tags(text) if tag.start() >= shared), None)]
        return text[: min((place for place in places if place is not None), default=None)].rstrip()


def _after_question(text: str | None) -> str | None:
    return None if text is None or QUESTION not in text else text.rpartition(QUESTION)[2]
