"""A prompt that is made from a row's fields, such as "Classify: {subject} {body}"."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..exits import UsageError
from .tables import spellings_of

_BRACES = re.compile(r"\{\{|\}\}|\{([^{}\n]+)\}")
BRACE_ADVICE = "In a template, {{ and }} stand for braces."


@dataclass(frozen=True)
class Template:
    source: str
    names: tuple[str, ...]
    is_column: bool = False

    @classmethod
    def of_column(cls, name: str) -> Template:
        return cls(f"{{{name}}}", (name,), is_column=True)

    @classmethod
    def parse(cls, source: str) -> Template:
        if not (names := tuple(dict.fromkeys(filter(None, _BRACES.findall(source))))):
            raise UsageError("beside --input, the prompt is a template, and must name a column, as in '{body}'.")
        return cls(source, names)

    def as_option(self) -> dict[str, str]:
        return {"column": self.names[0].strip().casefold()} if self.is_column else {"prompt": self.source}

    def fill(self, fields: Mapping[str, Any]) -> str:
        """Braces in a field stay as they are. Raises TypeError if a field is missing, or if all are empty."""
        texts = {name: _text(fields, name) for name in self.names}
        if not any(map(str.strip, texts.values())):
            raise TypeError(f"There is no text in {', '.join(map(repr, self.names))}.")
        if self.is_column:
            return texts[self.names[0]]
        return _BRACES.sub(lambda found: texts[found[1]] if found[1] else found[0][0], self.source)


def _text(fields: Mapping[str, Any], name: str) -> str:
    if len(found := spellings_of(name, fields)) != 1:
        raise TypeError(f"The row needs one field named {name!r}, and has {', '.join(map(repr, fields)) or 'none'}.")
    value = fields[found[0]]
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=str)
