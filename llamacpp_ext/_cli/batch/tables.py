"""CSV and TSV, as spreadsheets save and open them.

The columns that the caller needs tell where the header is, and so which delimiter the file has.
"""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, NamedTuple

from ..exits import UsageError

DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_MOST_TITLE_ROWS = 20
_LONGEST_CELL = (1 << 31) - 1
# Spreadsheets run a cell that starts with one of these signs, or with its full-width form.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")


class Record(NamedTuple):
    line: int
    cells: dict[str, str]
    """A short row lacks its last columns."""
    surplus: list[str]
    """Cells past the last column."""


class Table(NamedTuple):
    title_rows: int
    records: list[Record]


def delimiter_of(name: str) -> str | None:
    return DELIMITERS.get(PurePath(name).suffix.lower())


def spellings_of(name: str, names: Iterable[str]) -> list[str]:
    """The names that are `name`, or failing that, those that differ only in letter case and outer spaces."""
    alike = [each for each in names if each.strip().casefold() == name.strip().casefold()]
    return [each for each in alike if each.strip() == name] or alike


def read_table(text: str, place: str, needed: Sequence[str], advice: str = "") -> Table:
    """The rows below the first one that names all the `needed` columns. Empty rows are left out."""
    csv.field_size_limit(_LONGEST_CELL)
    delimiters = dict.fromkeys((delimiter_of(place) or ",") + ",;\t|")
    readings = [_Reading(delimiter, csv.QUOTE_MINIMAL) for delimiter in delimiters]
    # Many programs write TSV with no quoting, so that a quotation mark is part of the text.
    readings.append(_Reading("\t", csv.QUOTE_NONE))
    for reading in readings:
        reading.read(text, needed)
    best = max(readings, key=_Reading.merit)
    if best.fault:
        raise UsageError(f"{place}, {best.fault}")
    if not best.header:
        found = max((cells for _, cells in best.rows), key=lambda cells: sum(map(bool, cells)), default=[])
        lacking = ", ".join(repr(name) for name in needed if not spellings_of(name, found))
        shown = f"The header seems to be {found!r:.300}" if found else "The file is empty"
        raise UsageError(f"{place}: no column is named {lacking}. {shown}. {advice}".rstrip())
    for name in needed:
        if len(spellings_of(name, best.header)) > 1:
            raise UsageError(f"{place}: more than one column is named {name!r}. Rename the others.")
    return Table(best.title_rows, best.records())


@dataclass
class _Reading:
    """The file under one dialect."""

    delimiter: str
    quoting: Any
    header: list[str] = field(default_factory=list)
    title_rows: int = 0
    rows: list[tuple[int, list[str]]] = field(default_factory=list)
    """Each with its line: those below the header, or the first ones if there is none."""
    fault: str | None = None

    def read(self, text: str, needed: Sequence[str], is_spaced: bool = False) -> None:
        dialect = {"delimiter": self.delimiter, "quoting": self.quoting, "skipinitialspace": is_spaced}
        reader, line = csv.reader(io.StringIO(text, newline=""), strict=True, **dialect), 1
        self.rows = []
        try:
            for cells in reader:
                if not self.header and not is_spaced and cells[1:] and all(each[:1] == " " for each in cells[1:]):
                    return self.read(text, needed, is_spaced=True)
                if not self.header and all(spellings_of(name, cells) for name in needed):
                    self.header, self.title_rows, self.rows = cells, len(self.rows), []
                elif any(map(str.strip, cells)):
                    self.rows.append((line, cells))
                if not self.header and len(self.rows) > _MOST_TITLE_ROWS:
                    return
                line = reader.line_num + 1
        except csv.Error as error:
            self.fault = f'line {line}: a quoted cell does not end properly ({error}). Inside one, write " as "".'

    def merit(self) -> tuple[bool, int, bool, int]:
        """A file of one column has its header under every delimiter, so then the rows decide."""
        width = len(self.header) or max((len(cells) for _, cells in self.rows), default=0)
        # With one column, nothing shows that the file is a TSV, so a broken quotation mark stays an error.
        is_plausible = bool(self.header) and (self.quoting != csv.QUOTE_NONE or width > 1)
        return is_plausible, width, not self.fault, -sum(len(cells) > width for _, cells in self.rows)

    def records(self) -> list[Record]:
        """A header that comes again, as in files that were joined, is no record."""
        rows = [(line, cells) for line, cells in self.rows if not self._is_header(cells)]
        names: dict[str, int] = {}
        for position, title in enumerate(self.header):
            if title.strip() or any(cells[position:] and cells[position] for _, cells in rows):
                name = title.strip() or f"column_{position + 1}"
                while name in names:
                    name = f"{name}_{position + 1}"
                names[name] = position
        width = len(self.header)
        return [
            Record(
                line,
                {name: cells[position] for name, position in names.items() if position < len(cells)},
                cells[width:] if any(map(str.strip, cells[width:])) else [],
            )
            for line, cells in rows
        ]

    def _is_header(self, cells: list[str]) -> bool:
        return len(cells) > 1 and [cells[0].lstrip("\ufeff"), *cells[1:]] == self.header


def cell_text(value: Any) -> str:
    """A str as it is, nothing for null, and JSON for the rest. What a text file cannot hold is written as an escape."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return text.replace("\0", "\\u0000").encode(errors="backslashreplace").decode()


def table_line(cells: Iterable[str], delimiter: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow(f"'{cell}" if _is_formula(cell) else cell for cell in cells)
    return line.getvalue()


def unguarded(cell: str) -> str:
    """The cell that `table_line` was given."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _is_formula(cell: str) -> bool:
    return bool(_FORMULA.match(cell)) and not _NEGATIVE_NUMBER.fullmatch(cell)
