"""Writes a batch's answers, one JSON object a line, and resumes from them.

Each answer is appended as soon as it exists, so an interruption loses only the rows in flight. An answer repeats the
fields of its row, and is matched to a row by those alone: prompts may be added, reordered or repaired between runs.
When a run ends, the file is rewritten in the order of the prompts.
"""

from __future__ import annotations

import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

from ..._constraint import Constraint
from ..._errors import ConstraintError
from ..._files import decode, parse_json, read_bytes, unify_line_ends, write_atomically
from .. import console
from ..exits import UsageError
from .prompts import Row

Write = Callable[[Row, dict[str, Any]], None]

_OWN_FIELDS = ("index", "text", "value", "finish_reason", "error")
_LINE_START = b'{"index": '
_WAY_OUT = "Name another --output, or delete this one to start again."


class Answers(Protocol):
    def pending(self) -> list[Row]:
        """The rows that have no answer yet, in the order to try them."""

    def writer(self) -> AbstractContextManager[Write]:
        """Gives a function that takes a row and the fields of its outcome."""


class AnswersFile:
    def __init__(self, name: str, rows: list[Row], constraint: Constraint[Any] | None) -> None:
        self._name = name
        self._path = Path(name).resolve()
        self._rows = rows
        self._lines: dict[int, str] = {}
        self._failed: set[int] = set()
        if self._path.exists():
            self._adopt(self._read(), constraint)

    def pending(self) -> list[Row]:
        """Rows that failed before come last, in case one of them is what stopped the run."""
        fresh = [row for row in self._rows if row.index not in self._lines]
        return fresh + [row for row in self._rows if row.index in self._failed]

    @contextmanager
    def writer(self) -> Iterator[Write]:
        def write(row: Row, outcome: dict[str, Any]) -> None:
            line = self._lines[row.index] = _line(row, outcome)
            file.write(line)
            file.flush()

        if self._path.exists():
            self._rewrite()
        try:
            with console.open_output(self._name, "a") as file:
                yield write
        finally:
            self._rewrite()

    def _rewrite(self) -> None:
        content = "".join(line for _, line in sorted(self._lines.items()))
        write_atomically(self._path, content.encode(errors="backslashreplace"))

    def _read(self) -> Iterator[tuple[str, dict[str, Any]]]:
        text = unify_line_ends(decode(_without_torn_line(read_bytes(self._name)), self._name))
        for number, line in enumerate(text.split("\n"), 1):
            if not line.strip():
                continue
            place = f"{self._name}, line {number}"
            try:
                answer = parse_json(line, self._name, first_line=number)
            except ConstraintError as error:
                raise UsageError(f"cannot resume: {error} {_WAY_OUT}") from None
            if not isinstance(answer, dict) or not ("error" in answer or isinstance(answer.get("text"), str)):
                raise UsageError(f"cannot resume: {place} is not an answer that this command wrote. {_WAY_OUT}")
            yield place, answer

    def _adopt(self, answers: Iterator[tuple[str, dict[str, Any]]], constraint: Constraint[Any] | None) -> None:
        unanswered: defaultdict[str, deque[Row]] = defaultdict(deque)
        for row in self._rows:
            unanswered[_identity(_copied_fields(row))].append(row)
        # A killed run leaves a retried row's old failure beside its answer, so failures get the rows that are left.
        for place, answer in sorted(answers, key=lambda pair: "error" in pair[1]):
            rows = unanswered[_identity(answer)]
            if "error" in answer:
                if not rows:
                    continue
                self._failed.add(rows[0].index)
            elif not rows:
                raise UsageError(f"cannot resume: {place} answers a row that is not among the prompts. {_WAY_OUT}")
            elif constraint is not None and not constraint.matches(answer["text"]):
                raise UsageError(f"cannot resume: the answer in {place} does not match this constraint. {_WAY_OUT}")
            row = rows.popleft()
            self._lines[row.index] = _line(row, {name: answer[name] for name in _OWN_FIELDS[1:] if name in answer})


class AnswersStream:
    """Standard output, a pipe or a device, which cannot be read back. An answer waits for those before it."""

    def __init__(self, name: str | None, rows: list[Row]) -> None:
        self._name = name
        self._rows = rows

    def pending(self) -> list[Row]:
        return self._rows

    @contextmanager
    def writer(self) -> Iterator[Write]:
        waiting: dict[int, str] = {}
        due = 0

        def write(row: Row, outcome: dict[str, Any]) -> None:
            nonlocal due
            waiting[row.index] = _line(row, outcome)
            while due in waiting:
                print(waiting.pop(due), end="", file=file, flush=True)
                due += 1

        with console.open_output(self._name) as file:
            try:
                yield write
            finally:
                file.writelines(line for _, line in sorted(waiting.items()))


def _line(row: Row, outcome: dict[str, Any]) -> str:
    return json.dumps({"index": row.index, **_copied_fields(row), **outcome}, ensure_ascii=False, default=str) + "\n"


def _copied_fields(row: Row) -> dict[str, Any]:
    """A row's field that has the name of one of ours gets a prefix."""
    copied = {}
    for name, value in row.fields.items():
        if name in _OWN_FIELDS:
            while name in row.fields:
                name = f"input_{name}"
        copied[name] = value
    return copied


def _identity(fields: dict[str, Any]) -> str:
    return json.dumps({name: fields[name] for name in fields if name not in _OWN_FIELDS}, sort_keys=True, default=str)


def _without_torn_line(data: bytes) -> bytes:
    """Drops a last line that a killed run left half written, perhaps in the middle of a character."""
    whole, _, last = data.rpartition(b"\n")
    is_wide = b"\0" in data[:4]  # An editor saved it as UTF-16, so no run wrote it last.
    if is_wide or not (whole.strip() or _LINE_START.startswith(last[: len(_LINE_START)])):
        return data
    try:
        json.loads(last)
    except (ValueError, RecursionError):
        return whole
    return data
