"""Finds the matcher that belongs to a row of tokens, for hosts whose hooks get a history and no row id.

A host shows a hook every position of every row, but in any order: beams swap rows, drafts go back, batches interleave,
and a later call brings other prompts. So a history continues a row if it, or it less its last token, has been shown
before; any other history is a new prompt. Each row is kept as a line, the longest history seen along it, with a
matcher that moves back and forth on it. A history that leaves a line starts a fork of it. The usual step, one more
token at a line's tip, costs a sum and a comparison of the history and no Python loop over it.
"""

from __future__ import annotations

from collections import OrderedDict
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from .._engine.matcher import Matcher
from .._engine.tables import TokenTables
from .._errors import TokenError

_TOKEN_BYTES = 4
_KEPT_BYTES = 128 << 20
# Estimates of what the core holds for a matcher, and for each token that it has taken.
_MATCHER_BYTES = 16 << 10
_STEP_BYTES = 32

_Key = tuple[int, int]


@dataclass(eq=False, slots=True)
class _Line:
    history: bytes
    prompt_length: int
    matcher: Matcher
    key: _Key
    position: int = 0
    """How many generated tokens the matcher has taken."""
    closed_at: int | None = None
    """How many generated tokens there are up to an end token or a forbidden one, with it."""
    revisited: bool = False

    @property
    def size(self) -> int:
        generated = len(self.history) // _TOKEN_BYTES - self.prompt_length
        return _MATCHER_BYTES + len(self.history) + _STEP_BYTES * generated


class Rows:
    """The rows that one logits processor has been shown. One thread uses it at a time.

    `infer_new_calls` is for a host that gives no sign of a new call, shows a row once more after its end token, and
    never feeds back a forbidden token. An earlier prompt plus its output, or plus a token that no output begins with,
    is then a new prompt.
    """

    def __init__(self, tables: TokenTables, max_tokens: int | None, *, infer_new_calls: bool = False) -> None:
        self._start = tables.matcher(max_tokens=max_tokens)
        self._infer_new_calls = infer_new_calls
        self._lines: OrderedDict[_Line, None] = OrderedDict()
        # Only a hint: a line found here is compared in full, and one that is missing is found by a scan.
        self._tips: dict[_Key, _Line] = {}
        self._size = 0

    def matcher_for(self, history: npt.ArrayLike, *, batch_size: int = 1) -> Matcher | None:
        """The matcher after a row's prompt and generated tokens, good until the next call. The caller only reads it.

        None means that the row has ended or holds a forbidden token, so that only an end token may follow. Old rows
        are forgotten past a memory limit, but never those of this step or the last, given `batch_size`.
        """
        tokens = np.ascontiguousarray(history, np.int32)
        line = self._line_through(tokens)
        matcher = self._seek(line, tokens)
        if matcher is None and self._infer_new_calls:
            if line.matcher._has_ended:
                if not line.revisited:
                    self._forget(line)
                return None
            if len(tokens) == line.prompt_length + 1:
                line = self._restart(line, tokens)
                matcher = line.matcher
        while self._size > _KEPT_BYTES and len(self._lines) > 2 * batch_size:
            self._forget(next(iter(self._lines)))
        return matcher

    def _line_through(self, tokens: npt.NDArray[np.int32]) -> _Line:
        """A line that begins with `tokens`: a known one, or one extended, forked or started for them."""
        history, length = tokens.tobytes(), len(tokens)
        total = int(tokens.sum())
        key = (length, total)
        line = self._tips.get((length - 1, total - int(tokens[-1]))) if length else None
        if line is not None and history.startswith(line.history):
            self._forget(line)
            line.history, line.key = history, key
            return self._keep(line)

        line = self._tips.get(key)
        before = history[:-_TOKEN_BYTES]
        for known in (line,) if line is not None and line.history == history else reversed(self._lines):
            if known.prompt_length <= length and known.history.startswith(history):
                known.revisited = True
                self._lines.move_to_end(known)
                return known
            if known.prompt_length < length and known.history.startswith(before):
                known.revisited = True
                shared = length - 1 - known.prompt_length
                closed_at = known.closed_at if known.closed_at is not None and known.closed_at <= shared else None
                fork = _Line(history, known.prompt_length, known.matcher.fork(), key, known.position, closed_at, True)
                _rewind(fork, shared)
                return self._keep(fork)
        return self._keep(_Line(history, length, self._start.fork(), key))

    def _seek(self, line: _Line, tokens: npt.NDArray[np.int32]) -> Matcher | None:
        target = len(tokens) - line.prompt_length
        _rewind(line, target)
        while line.closed_at is None or target < line.closed_at:
            if line.position == target:
                return line.matcher
            try:
                line.matcher.advance(int(tokens[line.prompt_length + line.position]))
            except TokenError:
                line.closed_at = line.position + 1
            else:
                line.position += 1
                if line.matcher._has_ended:
                    line.closed_at = line.position
        return None

    def _restart(self, line: _Line, tokens: npt.NDArray[np.int32]) -> _Line:
        """Make `tokens` a prompt of its own, and give `line` back to the prompt that is one token shorter."""
        self._forget(line)
        for prompt in (tokens[:-1], tokens):
            line = self._keep(
                _Line(prompt.tobytes(), len(prompt), self._start.fork(), (len(prompt), int(prompt.sum())))
            )
        return line

    def _keep(self, line: _Line) -> _Line:
        self._lines[line] = None
        self._tips[line.key] = line
        self._size += line.size
        return line

    def _forget(self, line: _Line) -> None:
        del self._lines[line]
        if self._tips.get(line.key) is line:
            del self._tips[line.key]
        self._size -= line.size


def _rewind(line: _Line, position: int) -> None:
    if line.position > position:
        line.matcher.rollback(line.position - position)
        line.position = position
