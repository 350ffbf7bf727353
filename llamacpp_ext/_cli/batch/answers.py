"""Writes a batch's answers, and resumes from them.

Each answer is appended as soon as it exists, so an interruption loses only the rows in flight. When a run ends, the
file is rewritten in the order of the prompts. A record beside it holds the recipe of its answers, and the answers that
were set aside because their row or their recipe is gone. docs/cli.md describes both formats.
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Protocol

from ..._constraint import Constraint
from ..._errors import ConstraintError
from ..._files import read_bytes, read_text, write_atomically
from .. import console, output
from ..exits import UsageError
from .formats import Answer, JsonLines
from .prompts import Row
from .recipe import Recipe, changes
from .tables import spellings_of

Write = Callable[[Row, dict[str, Any]], None]

_COMPARED = 200
_FORMAT, _VERSION = "llamacpp-ext batch", 2


class Answers(Protocol):
    def pending(self) -> list[Row]:
        """The rows that have no answer yet, in the order to try them."""

    def writer(self) -> AbstractContextManager[Write]:
        """Gives a function that takes a row and the fields of its outcome."""


@dataclass(eq=False)
class _Batch:
    """The answers that one recipe made."""

    recipe: Recipe
    answers: list[Answer]


class AnswersFile:
    def __init__(
        self,
        name: str,
        form: JsonLines,
        rows: list[Row],
        seen: Sequence[str],
        constraint: Constraint[Any] | None,
        recipe: Recipe,
    ) -> None:
        """`seen` names the fields of a row that reach the model."""
        self._form, self._seen = form, seen
        self._name, self._rows, self._constraint, self._recipe = name, rows, constraint, recipe
        self._path = Path(name).resolve()
        self._record = self._path.with_name(f"{self._path.name}.resume")
        self._answers: dict[int, Answer] = {}
        self._failed: set[int] = set()
        self._notes: list[str] = []
        self._found = self._read_batches()
        self._set_aside = [self._adopt(batch) for batch in self._found]

    def pending(self) -> list[Row]:
        """Rows that failed before come last, in case one of them is what stopped the run."""
        fresh = [row for row in self._rows if row.index not in self._answers]
        return fresh + [row for row in self._rows if row.index in self._failed]

    @contextmanager
    def writer(self) -> Iterator[Write]:
        def write(row: Row, outcome: dict[str, Any]) -> None:
            self._answers[row.index] = _answer(self._form, row, self._form.outcome(outcome))
            file.write(self._form.line(self._answers[row.index]))
            file.flush()

        # Two files cannot be replaced at once. While the record names no recipe, it alone holds every answer.
        self._write_record(None, self._found)
        self._rewrite()
        self._write_record(self._recipe, self._set_aside)
        for note in self._notes:
            console.report(note)
        try:
            with output.open_text(self._name, "a") as file:
                yield write
        finally:
            self._rewrite()

    def _rewrite(self) -> None:
        answers = [self._answers[index] for index in sorted(self._answers)]
        content = self._form.header((row.fields for row in self._rows), answers)
        content += "".join(map(self._form.line, answers))
        write_atomically(self._path, content.encode(errors="backslashreplace"))

    def _write_record(self, recipe: Recipe | None, batches: list[_Batch]) -> None:
        set_aside = [vars(batch) for batch in batches if batch.answers]
        record = {"format": _FORMAT, "version": _VERSION, "recipe": recipe, "set_aside": set_aside}
        write_atomically(self._record, json.dumps(record, default=str).encode() + b"\n")

    def _read_batches(self) -> list[_Batch]:
        """The file's own answers, and then those that were set aside."""
        answers = list(self._read_answers()) if self._path.exists() else []
        recipe, set_aside = self._read_record() if self._record.exists() else (self._recipe, [])
        if not self._path.exists():
            return []
        if recipe is None:
            return set_aside
        self._recipe["model"] = self._recipe["model"] or recipe["model"]
        if answers and not self._is_same_job(answers):
            raise UsageError(f"cannot resume: the rows of {self._name} are not among the prompts. {output.WAY_OUT}")
        if answers and not self._record.exists():
            self._notes.append(f"note: {self._record.name} is missing, so a changed model or option goes unnoticed.")
        return [_Batch(recipe, answers), *set_aside]

    def _is_same_job(self, answers: list[dict[str, Any]]) -> bool:
        """Whether any answer has its prompt among the rows, or the first has one that was only touched up."""
        requests = [self._request(self._form.copied(row.fields)) for row in self._rows if row.fault is None]
        if not set(requests).isdisjoint(map(self._request, answers)):
            return True
        if finished := [self._request(answer) for answer in answers if "error" not in answer]:
            return bool(get_close_matches(finished[0][:_COMPARED], [request[:_COMPARED] for request in requests[:10]]))
        return self._record.exists()

    def _read_record(self) -> tuple[Recipe | None, list[_Batch]]:
        try:
            record = json.loads(read_text(self._record))
            if (record["format"], record["version"]) == (_FORMAT, _VERSION):
                return record["recipe"], [_Batch(**batch) for batch in record["set_aside"]]
        except (ValueError, LookupError, TypeError):
            pass
        raise UsageError(f"cannot resume: {self._record} is not a batch record of version {_VERSION}. Move it away.")

    def _read_answers(self) -> Iterator[Answer]:
        try:
            for number, answer, is_answer in self._form.read(read_bytes(self._name), self._name):
                if not is_answer:
                    raise UsageError(f"{self._name}, line {number} {self._why_foreign(answer)}.")
                yield answer
        except (ConstraintError, UsageError) as error:
            raise UsageError(f"cannot resume: {error} {output.WAY_OUT}") from None

    def _why_foreign(self, line: Any) -> str:
        if isinstance(line, dict) and isinstance(line.get("text"), str) and "error" not in line:
            if all(self._request(self._form.copied(row.fields)) != self._request(line) for row in self._rows):
                return "answers a row that is not among the prompts"
            if self._mismatch(line):
                return "does not match this constraint"
        return "is not an answer that this command wrote"

    def _mismatch(self, answer: dict[str, Any]) -> list[str]:
        return [] if self._constraint is None or self._constraint._can_read(answer["text"]) else ["the constraint"]

    def _adopt(self, batch: _Batch) -> _Batch:
        """Gives open rows the answers that still hold, and returns the others."""
        # A killed run leaves a retried row's old failure beside its answer, so failures get the rows that are left.
        answers = sorted(batch.answers, key=lambda answer: "error" in answer)
        left: list[dict[str, Any]] = []
        causes: Counter[str] = Counter()
        for key in (self._identity, self._request):
            rows: defaultdict[str, deque[Row]] = defaultdict(deque)
            for row in self.pending():
                rows[key(self._form.copied(row.fields))].append(row)
            unplaced = []
            for answer in answers:
                if not (candidates := rows[key(answer)]):
                    unplaced.append(answer)
                    continue
                row = candidates.popleft()
                if "error" in answer:
                    self._failed.add(row.index)
                elif found := changes(batch.recipe, self._recipe, row, answer) or self._mismatch(answer):
                    causes[" and ".join(found)] += 1
                    left.append(answer)
                    continue
                else:
                    self._failed.discard(row.index)
                # Fields that the user added to an answer stay.
                ours = _answer(self._form, row, {})
                self._answers[row.index] = ours | {name: value for name, value in answer.items() if name not in ours}
            answers = unplaced
        if batch is self._found[0]:
            for cause, number in (
                causes + Counter({"the prompt": sum("error" not in answer for answer in answers)})
            ).items():
                self._notes.append(f"{cause} changed for {number} of the answers, set aside in {self._record.name}.")
        return _Batch(batch.recipe, left + answers)

    def _identity(self, answer: Answer) -> str:
        fields = {name: answer[name] for name in answer if name not in self._form.reserved}
        return json.dumps(fields, sort_keys=True, default=str)

    def _request(self, answer: Answer) -> str:
        """The fields that the model sees, under the names that they were copied to."""
        names = [name for name in answer if name not in self._form.reserved]
        found = [spellings_of(name, names) or spellings_of(f"input_{name}", names) for name in self._seen]
        seen = [answer[name] for each in found for name in each if answer[name]]
        return json.dumps(seen, sort_keys=True, ensure_ascii=False, default=str)


class AnswersStream:
    """Standard output, a pipe or a device, which cannot be read back. An answer waits for those before it."""

    def __init__(self, name: str | None, form: JsonLines, rows: list[Row]) -> None:
        self._name, self._form, self._rows = name, form, rows

    def pending(self) -> list[Row]:
        return self._rows

    @contextmanager
    def writer(self) -> Iterator[Write]:
        waiting: dict[int, str] = {}
        due = 0

        def write(row: Row, outcome: dict[str, Any]) -> None:
            nonlocal due
            waiting[row.index] = self._form.line(_answer(self._form, row, self._form.outcome(outcome)))
            while due in waiting:
                print(waiting.pop(due), end="", file=file, flush=True)
                due += 1

        with output.replace(self._name) as file:
            try:
                file.write(self._form.header((row.fields for row in self._rows), []))
                yield write
            finally:
                file.writelines(line for _, line in sorted(waiting.items()))


def _answer(form: JsonLines, row: Row, outcome: Answer) -> Answer:
    return {"index": row.index, **form.copied(row.fields), **outcome}
