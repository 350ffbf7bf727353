"""The wording of `extract`. It names no task, and what all texts share comes first, to be read once."""

from __future__ import annotations

from typing import Any, TypeAlias

from .._constraint import Constraint
from .._quotes import QUOTE_WORDS
from .._schema.report.description import OBJECT_HEADING, without_absence
from .classification import Labels

Conversation: TypeAlias = list[dict[str, Any]]

_EXTRACT = "Extract information from the user's text."
_COPY = "Copy each value from the text word for word."
# It shows whole passages on one line. Where strings are free, a small model would copy its values.
_WORKED_EXAMPLE = [
    {
        "role": "user",
        "content": f"{OBJECT_HEADING}\n"
        "- vehicle (string): The kind of vehicle, such as bus\n"
        "- origin (string): Where the trip starts\n"
        "- destination (string): Where the trip ends\n"
        "- price (string): The price\n"
        "- passenger (string): Who travels\n\n"
        "Text: get my sister a ferry to Port Ellen for under forty pounds",
    },
    {
        "role": "assistant",
        "content": '{"vehicle": "ferry", "destination": "Port Ellen", "price": "under forty pounds", '
        '"passenger": "my sister"}',
    },
]


class ExtractionPrompt:
    """`examples` are texts with their answers as they are written."""

    def __init__(
        self, constraint: Constraint[Any], instructions: str | None, examples: list[tuple[str, str]], verbatim: bool
    ) -> None:
        # A small model that is offered null takes it too often, and an invented quote is left out in any case.
        description = without_absence(constraint.describe(), "" if verbatim else QUOTE_WORDS)
        self._lead = "Text: "
        absence = _rules_for_absence(description)
        if isinstance(constraint, Labels):
            self._opening = _system(instructions or "Classify the user's text.", description)
        elif verbatim and not examples and OBJECT_HEADING in description.splitlines():
            self._opening = _system(f"{_EXTRACT} {_COPY}") + _WORKED_EXAMPLE
            self._lead = f"{_lines(description, ' '.join(absence), instructions)}\n\nText: "
        else:
            form = f"{_EXTRACT} Answer in this form and with nothing else."
            self._opening = _system(form, description, " ".join([_COPY] * verbatim + absence), instructions)
        for text, answer in examples:
            self._opening = [*self.messages(text), {"role": "assistant", "content": answer}]

    def messages(self, text: str) -> Conversation:
        return [*self._opening, {"role": "user", "content": self._lead + text}]


def _rules_for_absence(description: str) -> list[str]:
    rules = []
    if " or null" in description or "null or " in description:
        rules.append("Use null for whatever the text does not mention.")
    if ", optional)" in description:
        rules.append("Leave out the optional keys that the text does not mention.")
    return rules


def _system(*lines: str | None) -> Conversation:
    return [{"role": "system", "content": _lines(*lines)}]


def _lines(*lines: str | None) -> str:
    return "\n".join(filter(None, lines))
