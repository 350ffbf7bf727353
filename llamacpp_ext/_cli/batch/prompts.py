"""Reads a file of prompts. A broken line becomes a row that fails, and costs no other row its answer."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..._errors import ConstraintError, LimitError
from ..._files import parse_json, unify_line_ends
from ..._generation.arguments import checked_prompt
from .. import console
from ..exits import UsageError

_FORMS = 'a row is {"prompt": "..."}, {"messages": [...]} or a JSON string'


@dataclass(eq=False)
class Row:
    index: int
    """Counts from 0, and skips blank lines."""
    place: str
    fields: dict[str, Any]
    """What is copied to the answer."""
    prompt: str | list[dict[str, Any]] = ""
    images: list[str] = field(default_factory=list)
    """Paths from the folder of the prompts file."""
    fault: str | None = None


def read_rows(source: str) -> list[Row]:
    name = console.name_of(source)
    rows: list[Row] = []
    for number, line in enumerate(unify_line_ends(console.read(source)).split("\n"), 1):
        line = line.lstrip("\ufeff")  # Files joined with `cat` have a mark at each seam.
        if not line.strip():
            continue
        row = Row(len(rows), f"{name}, line {number}", {"prompt": line})
        try:
            value = line if source.lower().endswith(".txt") else parse_json(line, name, first_line=number)
            _fill(row, value)
        except (ConstraintError, LimitError) as error:
            row.fields, row.fault = {"line": line}, str(error)
        except TypeError as error:
            row.fault = f"{row.place}: {error}"
        rows.append(row)
    if not rows:
        raise UsageError(f"{name}: there are no prompts in it.")
    if all(row.fault for row in rows) or (rows[0].fault and rows[0].fields.get("line", "").strip() in ("[", "{")):
        raise UsageError(f"{rows[0].fault} Each line of a prompts file is one row, and {_FORMS}.")
    return rows


def _fill(row: Row, value: Any) -> None:
    row.fields = value if isinstance(value, dict) else {"messages" if isinstance(value, list) else "prompt": value}
    names = [name for name in ("prompt", "messages") if row.fields.get(name) is not None]
    if len(names) != 1:
        raise TypeError('A row needs either "prompt" or "messages".')
    row.prompt = checked_prompt(row.fields[names[0]])
    if not row.prompt:
        raise TypeError("The prompt is empty.")
    for name in ("image", "images"):
        paths = row.fields.get(name) or []
        for path in paths if isinstance(paths, list) else [paths]:
            if not isinstance(path, str):
                raise TypeError(f'"{name}" takes a path or a list of paths.')
            row.images.append(path)
