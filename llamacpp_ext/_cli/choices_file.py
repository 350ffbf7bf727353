"""The options in a file of choices: one on each line, or a JSON array or a YAML list of them."""

from __future__ import annotations

import json
import re

from .._errors import ConstraintError
from .._files import line_of, parse_json

_ARRAY = re.compile(r"""\s*\[(?:[ \t]*\n|\s*["'\]]|\s*-?[0-9.]+\s*,)""")


def options_in(text: str, place: str) -> list[str]:
    """Lines such as `[PAD]` are options, and so are several lines that are each in brackets."""
    lines = [line.rstrip() for line in text.split("\n") if line.strip()]
    if not _ARRAY.match(text) or (len(lines) > 1 and lines[0].endswith("]")):
        return lines
    return options_in_json(text, place)


def options_in_json(text: str, place: str) -> list[str]:
    """A number is an option as it is written."""
    parse_json(text, place)
    options = json.loads(text, parse_int=str, parse_float=str)
    for index, option in enumerate(options):
        if not isinstance(option, str):
            found = json.dumps(option)[:60]
            raise ConstraintError(f"{place}, line {line_of(text, [index])}: a choice must be a string, not {found}.")
    return list(options)
