"""Holds a server's answer to the constraint.

llama-server generates free text, with status 200, when it cannot load a grammar, and other servers ignore the field.
So nothing is shown unless it can be the beginning of a match, and nothing is returned unless it is a whole one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._constraint import Constraint
from .._engine.scanner import Mismatch
from .._errors import BackendError, BudgetError
from .._generation.result import Result
from .endpoints import Piece


class Answer:
    """`spell` gives the text of tokens, control tokens included."""

    def __init__(
        self,
        constraint: Constraint[Any] | None,
        spell: Callable[[list[int]], str | None],
        server: str,
        approximate: bool,
    ) -> None:
        self._constraint = constraint
        self._spell = spell
        self._server = server
        self._approximate = approximate
        self._text = ""
        self._tokens: list[int] = []
        self._has_all_tokens = True
        self._is_viable: Callable[[str], bool] | None = None

    def results(self, pieces: Iterable[Piece]) -> Iterator[Result[Any]]:
        """A partial result for each piece that adds text, then the final one."""
        shown, fault = "", None
        read = str if self._constraint is None else self._constraint._partial_reader()
        for piece in pieces:
            # A fault waits for one more piece, since a server started with --special spells out its end token.
            if fault is not None and not piece.is_last:
                raise self._violation(fault)
            self._add(piece)
            if piece.is_last:
                yield self._final(piece.is_cut)
            elif self._text != shown and (fault := self._mend(whole=False)) is None:
                shown = self._text
                yield Result(read(shown), shown, self._known_tokens(), None)

    def _add(self, piece: Piece) -> None:
        self._text += piece.text
        self._tokens += piece.tokens
        # A stream leaves out the tokens that end inside a character.
        self._has_all_tokens = piece.token_count in (None, len(self._tokens))
        if piece.is_last and piece.is_cut:
            self._text = self._text.removesuffix("\ufffd")  # What the server makes of half a character.
        elif piece.is_last:
            del self._tokens[-1:]

    def _known_tokens(self) -> list[int]:
        return list(self._tokens) if self._has_all_tokens else []

    def _final(self, is_cut: bool) -> Result[Any]:
        constraint = self._constraint
        if constraint is None:
            return Result(self._text, self._text, self._known_tokens(), "length" if is_cut else "stop")
        if fault := self._mend(whole=not is_cut):
            raise self._violation(fault)
        if is_cut and not _is_closed(constraint, self._text):
            raise BudgetError(
                f"{self._server}: the answer was cut off by max_tokens or by the server's own limits, and a server "
                f"cannot plan ahead. Raise max_tokens or the context size. The text so far: {_excerpt(self._text)}",
                self._text,
            )
        return Result(constraint._value(self._text), self._text, self._known_tokens(), "budget" if is_cut else "stop")

    def _mend(self, *, whole: bool) -> Mismatch | None:
        """The text's fault, if any. A grammar matches a control token by its spelling, which the server then drops."""
        fault = self._fault(self._text, whole)
        if fault is not None and self._known_tokens():
            spelled = self._spell(self._tokens)
            if spelled is not None and self._fault(spelled, whole) is None:
                self._text = spelled
                return None
        return fault

    def _fault(self, text: str, whole: bool) -> Mismatch | None:
        if self._constraint is None:
            return None
        self._is_viable = self._is_viable or self._constraint._scanner.prefix_checker()
        mismatch = None if not whole and self._is_viable(text) else self._constraint._scanner.mismatch(text)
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
