"""Reads the rows of a batch. A broken line becomes a row that fails, and costs no other row its answer."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, NamedTuple

from ..._errors import ConstraintError, LimitError
from ..._files import parse_json, unify_line_ends
from ..._generation.arguments import checked_prompt
from .. import console
from ..exits import UsageError
from .tables import delimiter_of, read_table, spellings_of
from .template import BRACE_ADVICE, Template

_BINARY_TABLES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".parquet")
_IMAGE_FIELDS = ("image", "images")


@dataclass(eq=False)
class Row:
    index: int
    """Counts from 0, and skips empty rows."""
    place: str
    fields: dict[str, Any]
    """What is copied to the answer."""
    prompt: str | list[dict[str, Any]] = ""
    images: list[str] = field(default_factory=list)
    """Paths from the folder of the prompts file."""
    fault: str | None = None


class Layout(NamedTuple):
    """How a row's fields make its prompt."""

    template: Template | None
    """None takes the field `prompt` or `messages`."""
    bare_name: str = "prompt"
    """The field that a line of text, or a JSON string, stands for."""
    has_images: bool = True

    @property
    def columns(self) -> tuple[str, ...]:
        return self.template.names if self.template else (self.bare_name,)

    @property
    def seen(self) -> tuple[str, ...]:
        """The fields that reach the model."""
        return (self.columns if self.template else ("prompt", "messages")) + _IMAGE_FIELDS * self.has_images


class _Entry(NamedTuple):
    place: str
    value: Any
    fault: str | None = None


def read_rows(source: str, layout: Layout) -> list[Row]:
    name, suffix = console.name_of(source), PurePath(source).suffix.lower()
    if suffix in _BINARY_TABLES:
        raise UsageError(f"{name}: a {suffix} file cannot be read. Save it as CSV in UTF-8.")
    text = unify_line_ends(console.read(source))
    start, names_columns = text.lstrip()[:2], layout.columns != (layout.bare_name,)
    if start != '{"' if delimiter_of(source) else names_columns and start[:1] not in "{[":
        entries = _table_entries(text, name, layout)
    elif suffix != ".txt" and (array := _array(text, name, suffix)) is not None:
        entries = (_Entry(f"{name}, item {number}", value) for number, value in enumerate(array, 1))
    else:
        entries = _line_entries(text, name, is_json=suffix != ".txt")
    rows = [_row(index, entry, layout) for index, entry in enumerate(entries)]
    if not rows:
        raise UsageError(f"{name}: there are no prompts in it.")
    if all(row.fault for row in rows) or (rows[0].fault and rows[0].fields.get("line") == "{"):
        forms = f'{{"{layout.columns[0]}": "..."}}'
        forms += "" if layout.template else ', {"messages": [...]} or a JSON string'
        raise UsageError(
            f"{rows[0].fault} Each line of JSON Lines, or each item of an array, is one row, and a row is {forms}. "
            "--column names another field."
        )
    return rows


def _table_entries(text: str, name: str, layout: Layout) -> Iterator[_Entry]:
    is_worded = layout.template is not None and not layout.template.is_column
    table = read_table(text, name, layout.columns, BRACE_ADVICE if is_worded else "Choose one with --column.")
    if table.title_rows:
        console.report(f"note: {name}: skipped {table.title_rows} of its rows, which stand above the header.")
    for record in table.records:
        place = f"{name}, line {record.line}"
        if record.surplus:
            cause = "The row has more cells than the header. Put quotation marks around a cell with a delimiter."
            yield _Entry(place, record.cells | {"surplus": record.surplus}, f"{place}: {cause}")
        else:
            yield _Entry(place, record.cells)


def _array(text: str, name: str, suffix: str) -> list[Any] | None:
    """The items, unless the text is JSON Lines. Such a line may be an array too: the messages of one chat."""
    first, _, rest = text.strip().partition("\n")
    if not first.startswith("["):
        return None
    with suppress(ConstraintError, LimitError):
        items: list[Any] = parse_json(first, name)
        is_chat = any(items) and all(isinstance(item, dict) and {"role", "content"} <= item.keys() for item in items)
        return None if rest or is_chat else items
    try:
        whole: list[Any] = parse_json(text, name)
    except (ConstraintError, LimitError):
        if suffix == ".json" or first.strip() in ("[", "[{"):
            raise
        return None
    return whole


def _line_entries(text: str, name: str, *, is_json: bool) -> Iterator[_Entry]:
    for number, line in enumerate(text.split("\n"), 1):
        line = line.lstrip("\ufeff")  # Files joined with `cat` have a mark at each seam.
        if line.strip():
            place = f"{name}, line {number}"
            try:
                yield _Entry(place, parse_json(line, name, first_line=number) if is_json else line)
            except (ConstraintError, LimitError) as error:
                yield _Entry(place, {"line": line}, str(error))


def _row(index: int, entry: _Entry, layout: Layout) -> Row:
    value = entry.value
    fields = value if isinstance(value, dict) else {"messages" if isinstance(value, list) else layout.bare_name: value}
    row = Row(index, entry.place, fields, fault=entry.fault)
    if row.fault is None:
        try:
            row.prompt = layout.template.fill(fields) if layout.template else _own_prompt(fields)
            row.images = _images(fields) if layout.has_images else []
        except TypeError as error:
            row.fault = f"{row.place}: {error}"
    return row


def _own_prompt(fields: dict[str, Any]) -> str | list[dict[str, Any]]:
    names = [name for name in ("prompt", "messages") if fields.get(name) is not None]
    names = names or [name for name in spellings_of("prompt", fields) if fields[name] is not None]
    if len(names) != 1:
        raise TypeError('A row needs either "prompt" or "messages".')
    if not (prompt := checked_prompt(fields[names[0]])):
        raise TypeError("The prompt is empty.")
    return prompt


def _images(fields: dict[str, Any]) -> list[str]:
    images = []
    for name in (found for wanted in _IMAGE_FIELDS for found in spellings_of(wanted, fields)):
        paths = fields[name] or []
        for path in paths if isinstance(paths, list) else [paths]:
            if not isinstance(path, str):
                raise TypeError(f'"{name}" takes a path or a list of paths.')
            images.append(path)
    return images
