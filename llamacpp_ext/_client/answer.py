"""Holds a server's answer to the constraint.

llama-server generates free text, with status 200, when it cannot load a grammar, and other servers ignore the field.
So nothing is shown unless it can be the beginning of a match, and nothing is returned unless it is a whole one.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal

from .._chat.turn import Turn
from .._constraint import Constraint
from .._engine.scanner import Mismatch
from .._errors import BackendError, BudgetError
from .._generation.budget.hurried import owning_up, values_between
from .._generation.options import Settings
from .._generation.result import Result
from .._generation.stops import Stops
from .._quotes import spans_of
from .._work import checkpoint
from .confidence import Step, confidence_of
from .endpoints import Piece


class Answer:
    """`spell` gives the text of tokens, control tokens included."""

    def __init__(
        self,
        constraint: Constraint[Any] | None,
        stops: Stops,
        spell: Callable[[list[int]], str | None],
        server: str,
        approximate: bool,
        settings: Settings,
    ) -> None:
        self._constraint = constraint
        # Only the plugin, which knows the vocabulary, can follow a grammar that names tokens by id.
        self._scanner = None if constraint is None or constraint._program.names_token_ids else constraint._scanner
        self._stops = stops
        self._spell = spell
        self._server = server
        self._approximate = approximate
        self._settings = settings
        self._steps: list[Step] = []
        self._text = ""
        self._tokens: list[int] = []
        self._token_starts: list[int] = []
        self._has_all_tokens = True

    def results(self, pieces: Iterable[Piece], *, partial: bool) -> Iterator[Result[Any]]:
        """The final result, and with `partial` one before it for each piece that adds text."""
        read = str if self._constraint is None else self._constraint._partial_reader()
        can_go_on = (lambda _: True) if self._scanner is None else self._scanner.prefix_checker()
        shown, searched, fault = "", 0, None
        for piece in pieces:
            checkpoint()
            # A fault waits for one more piece, since a server started with --special spells out its end token.
            if fault is not None and not piece.is_last:
                raise self._violation(fault)
            self._add(piece)
            fault = None if piece.is_last or can_go_on(self._text) else self._mend(whole=False)
            end, searched = self._stops.find(self._text, searched), len(self._text)
            if end is not None:
                text = self._text[:end]
                yield self._with_counts(self._result(text, "stop"), piece)
                return
            if piece.is_last:
                yield self._with_counts(self._owning_up(self._final(piece.is_cut), piece), piece)
            elif partial and fault is None and len(text := self._stops.settled(self._text)) > len(shown):
                shown = text
                yield Result(read(text), text, self._tokens_of(text), None)

    def _add(self, piece: Piece) -> None:
        self._token_starts += [len(self._text)] * len(piece.tokens)
        self._text += piece.text
        self._tokens += piece.tokens
        self._steps += piece.steps
        # A stream leaves out the tokens that end inside a character.
        self._has_all_tokens = piece.token_count in (None, len(self._tokens))
        if piece.is_last and piece.is_cut:
            self._text = self._text.removesuffix("\ufffd")  # What the server makes of half a character.
        elif piece.is_last:
            del self._tokens[-1:]

    def _tokens_of(self, text: str) -> list[int]:
        """Those of a beginning of the answer. The last of them may reach into a stop string."""
        count = len(self._tokens) if len(text) == len(self._text) else bisect_left(self._token_starts, len(text))
        return self._tokens[:count] if self._has_all_tokens else []

    def _final(self, is_cut: bool) -> Result[Any]:
        constraint = self._constraint
        if constraint is None:
            return self._result(self._text, "length" if is_cut else "stop")
        if fault := self._mend(whole=not is_cut):
            raise self._violation(fault)
        if self._scanner is None and (tokens := self._tokens_of(self._text)):
            self._text = self._spell(tokens) or self._text
        if is_cut and isinstance(constraint, Turn) and constraint.is_free_text(self._text):
            return self._result(self._text, "length")
        if is_cut and not (self._scanner and _is_closed(constraint, self._text)):
            raise BudgetError(
                f"{self._server}: the answer was cut off by max_tokens or by the server's own limits, and a server "
                f"cannot plan ahead. Raise max_tokens or the context size. The text so far: {_excerpt(self._text)}",
                self._text,
            )
        return self._result(self._text, "budget" if is_cut else "stop")

    def _result(self, text: str, reason: Literal["stop", "budget", "length"]) -> Result[Any]:
        constraint, tokens = self._constraint, self._tokens_of(text)
        confidence = confidence_of(constraint, text, self._steps) if self._settings.confidence else {}
        if confidence is None:
            raise BackendError(
                f"{self._server}: confidence=True needs each token's probability, and the server did not tell them."
            )
        if constraint is None:
            return Result(text, text, tokens, reason, confidence=confidence)
        value, spans = constraint._value(text), spans_of(constraint, text)
        return Result(value, text, tokens, reason, spans=spans, confidence=confidence)

    def _with_counts(self, result: Result[Any], last: Piece) -> Result[Any]:
        has_end_token = last.is_last and not last.is_cut
        untold = 0 if self._has_all_tokens else max((last.token_count or 0) - has_end_token, 0)
        return replace(result, _prompt_tokens=last.prompt_tokens or 0, _untold_tokens=untold)

    def _owning_up(self, result: Result[Any], last: Piece) -> Result[Any]:
        hurried = [""] if result.finish_reason == "length" else []
        if last.is_steered and self._constraint is not None:
            hurried = values_between(self._constraint, result.text, *last.steered_at or (0, len(result.text)))
        return owning_up(result, hurried, self._settings.on_budget)

    def _mend(self, *, whole: bool) -> Mismatch | None:
        """The text's fault, if any. A grammar matches a control token by its spelling, which the server then drops."""
        fault = self._fault(self._text, whole)
        if fault is not None and self._has_all_tokens and self._token_starts:
            spelled = self._spell(self._tokens)
            if spelled is not None and self._fault(spelled, whole) is None:
                self._text = spelled
                return None
        return fault

    def _fault(self, text: str, whole: bool) -> Mismatch | None:
        mismatch = None if self._scanner is None else self._scanner.mismatch(text)
        return mismatch if mismatch is not None and (whole or mismatch.offset < len(text)) else None

    def _violation(self, fault: Mismatch) -> BackendError:
        cause = (
            "An approximate grammar allows more than the constraint does."
            if self._approximate
            else "The server ignored the grammar or could not load it; its log says why."
        )
        return BackendError(
            f"{self._server}: the answer does not match the constraint: {fault}. {cause} "
            f"The text: {_excerpt(self._text)}"
        )


def _is_closed(constraint: Constraint[Any], text: str) -> bool:
    """Whether `text` matches and nothing can follow, so that the limit took only the end token."""
    mismatch = constraint._scanner.mismatch(text + "\ud800")  # No constraint matches a lone surrogate.
    return mismatch is not None and mismatch.may_end and not mismatch.expected


def _excerpt(text: str) -> str:
    return repr(text if len(text) <= 300 else f"{text[:150]} ... {text[-150:]}")
