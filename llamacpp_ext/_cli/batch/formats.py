"""The forms in which a batch's answers are written and read back: JSON Lines, and a table with a column for each field.

In both, an answer is one flat dict of `index`, the row's own fields, and the outcome.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from ..._errors import Error
from ..._files import decode, parse_json, unify_line_ends
from .tables import cell_text, delimiter_of, read_table, table_line, unguarded

Answer = dict[str, Any]

_OWN_FIELDS = ("index", "text", "value", "finish_reason", "error")
_SHAPES = ({"index", "text", "value", "finish_reason"}, {"index", "error"}, {"index", "error", "text"})
_LINE_START = b'{"index": '
_LAST_COLUMNS = ("text", "finish_reason", "error")
_FINISH_REASONS = ("stop", "budget", "length")


def format_for(name: str | None, fields: Sequence[str], extras: Sequence[str]) -> JsonLines:
    """`fields` are those that the constraint declares, and `extras` the further attributes of a result to write."""
    delimiter = delimiter_of(name or "")
    return JsonLines(extras) if delimiter is None else Delimited(extras, fields, delimiter)


class JsonLines:
    def __init__(self, extras: Sequence[str]) -> None:
        self.extras = extras
        self.reserved = {*_OWN_FIELDS, *extras}

    def copied(self, fields: dict[str, Any]) -> Answer:
        """A row's field that has the name of one of ours gets a prefix."""
        copied = {}
        for name, value in fields.items():
            if name in self.reserved:
                while name in fields or name in self.reserved:
                    name = f"input_{name}"
            copied[name] = value
        return copied

    def outcome(self, fields: dict[str, Any]) -> Answer:
        return fields

    def header(self, rows: Iterable[dict[str, Any]], answers: Iterable[Answer]) -> str:
        """What the file begins with. It makes room for the fields of `rows`, and for all that `answers` hold."""
        return ""

    def line(self, answer: Answer) -> str:
        return json.dumps(answer, ensure_ascii=False, default=str) + "\n"

    def read(self, data: bytes, name: str) -> Iterator[tuple[int, Any, bool]]:
        """Each line's number, what it holds, and whether that has the shape of an answer."""
        for number, line in enumerate(unify_line_ends(decode(_without_torn_line(data), name)).split("\n"), 1):
            if line.strip():
                value = parse_json(line, name, first_line=number)
                yield number, value, _is_answer(value)


class Delimited(JsonLines):
    """Its answers hold only what cells can: texts that are not empty. `text` keeps each answer whole."""

    def __init__(self, extras: Sequence[str], fields: Sequence[str], delimiter: str) -> None:
        super().__init__(extras)
        self._delimiter = delimiter
        self._fields: dict[str, str] = {}
        for field in fields:
            column = field
            while column in ("index", *_LAST_COLUMNS, *extras) or (column != field and column in fields):
                column = f"value_{column}"
            self._fields[field] = column
        self._confidences = {field: f"{field}_confidence" for field in fields if "confidence" in extras}
        others = [extra for extra in extras if not (extra == "confidence" and fields)]
        self._results = [*(self._fields.values() or ["value"]), *self._confidences.values(), *others]
        self.reserved |= set(self._results)
        self._columns: list[str] = []

    def copied(self, fields: dict[str, Any]) -> Answer:
        return _cells(super().copied(fields))

    def outcome(self, fields: dict[str, Any]) -> Answer:
        cells = dict(fields)
        if self._fields and "value" in cells:
            value = cells.pop("value")
            # A Pydantic model may write a field under another alias than it reads.
            written: Any = {}
            with suppress(Error):
                written = parse_json(fields["text"], "text")
            members = (written if isinstance(written, dict) else {}) | (value if isinstance(value, dict) else {})
            cells |= {column: members.get(field) for field, column in self._fields.items()}
        if confidence := cells.pop("confidence", None) if self._confidences else cells.get("confidence"):
            for field, column in self._confidences.items():
                pointer = "/" + field.replace("~", "~0").replace("/", "~1") + "/"
                cells[column] = min((p for at, p in confidence.items() if f"{at}/".startswith(pointer)), default=None)
            if not self._confidences and list(confidence) == [""]:
                cells["confidence"] = confidence[""]
        return _cells(cells) | ({"text": cell_text(fields["text"])} if "text" in fields else {})

    def header(self, rows: Iterable[dict[str, Any]], answers: Iterable[Answer]) -> str:
        copied = dict.fromkeys(name for fields in rows for name in JsonLines.copied(self, fields))
        added = dict.fromkeys(name for answer in answers for name in answer if name not in _LAST_COLUMNS)
        self._columns = list(dict.fromkeys(["index", *copied, *self._results, *added, *_LAST_COLUMNS]))
        # Without the byte-order mark, Excel reads the file in a legacy encoding.
        return "\ufeff" + table_line(map(cell_text, self._columns), self._delimiter)

    def line(self, answer: Answer) -> str:
        return table_line((cell_text(answer.get(name)) for name in self._columns), self._delimiter)

    def read(self, data: bytes, name: str) -> Iterator[tuple[int, Any, bool]]:
        """JSON Lines under a table's name are read too, and become a table."""
        if not data.strip() or data.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):
            for number, value, is_answer in super().read(data, name):
                yield number, self._converted(value) if is_answer else value, is_answer
            return
        rows: list[tuple[int, Any, bool]] = []
        # A killed run may have left its last row half written.
        whole, line_end, last = data.rpartition(b"\r\n")
        is_suspect = bool(line_end) and last[:1].isdigit()
        with suppress(*[Error] * is_suspect):
            rows = self._rows(data, name)
        if is_suspect and not (rows and rows[-1][2]):
            rows = self._rows(whole, name)
        yield from rows

    def _rows(self, data: bytes, name: str) -> list[tuple[int, Any, bool]]:
        table = read_table(decode(data, name), name, ["index", *_LAST_COLUMNS])
        rows: list[tuple[int, Any, bool]] = [(1, None, False)] * bool(table.title_rows)
        for record in table.records:
            answer: Answer = {unguarded(column): unguarded(cell) for column, cell in record.cells.items() if cell}
            is_finished = answer.get("finish_reason") in _FINISH_REASONS
            if is_finished:
                answer.setdefault("text", "")
            is_answer = answer.get("index", "").isdecimal() and is_finished != ("error" in answer)
            rows.append((record.line, answer, is_answer and not record.surplus))
        return rows

    def _converted(self, answer: Answer) -> Answer:
        ours = {name: answer[name] for name in (*_OWN_FIELDS, *self.extras) if name in answer}
        return self.copied({name: answer[name] for name in answer if name not in ours}) | self.outcome(ours)


def _cells(fields: dict[str, Any]) -> Answer:
    return {name: cell for name, value in fields.items() if (cell := cell_text(value))}


def _is_answer(line: Any) -> bool:
    return (
        isinstance(line, dict)
        and line.keys() & _OWN_FIELDS in _SHAPES
        and isinstance(line["index"], int)
        and all(isinstance(line.get(name, ""), str) for name in ("text", "finish_reason", "error"))
    )


def _without_torn_line(data: bytes) -> bytes:
    """Drops a last line that a killed run left half written, perhaps in the middle of a character."""
    start = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    if _LINE_START.startswith(data[start : start + len(_LINE_START)]):
        try:
            json.loads(data[start:])
        except (ValueError, RecursionError):
            return data[:start]
    return data
