"""Finds out whether a server has the plugin, and if so sends it a constraint's program and budget in place of rules.

The rules that go with the program allow only the empty text. So nothing needs to be exported, and a server that has
lost the plugin answers with nothing, rather than with something wrong.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from itertools import chain
from typing import Any, NamedTuple

from .._constraint import Constraint
from .._engine.status import error_for
from .._errors import BackendError, BudgetError, ConstraintError, LimitError
from .._grammar import nodes
from .._grammar.export.embedded import embed
from .._grammar.program import flatten
from .._grammar.walk import reachable
from .._native_core import lib
from .connection import Connection, NoSuchEndpointError
from .endpoints import Piece, count_prompt_tokens, prompt_text, request_pieces
from .report import LONGEST_REPORT, without_report

_EMPTY_RULES = 'root ::= ""\n'
_REFUSAL = re.compile(r"llamacpp-ext plugin, error (\d+): (.*)")
_ERRORS: dict[int, type[Exception]] = {
    lib.LX_NO_MEMORY: LimitError,
    lib.LX_LIMIT: LimitError,
    lib.LX_UNSPELLABLE: ConstraintError,
    lib.LX_OVER_BUDGET: BudgetError,
}
# A text has no more tokens than bytes, apart from the start token and the like.
_MOST_ADDED_TOKENS = 8
_MOST_PROCESSES = 32


class _Found(NamedTuple):
    context_size: int
    """Of one slot."""
    ending: str
    """How the server spells the end token: not at all, unless it was started with --special."""


class Plugin:
    """The plugin of one server, which may or may not have it. Threads may share this."""

    def __init__(self, connection: Connection, model: str | None) -> None:
        self._connection = connection
        self._model = {} if model is None else {"model": model}
        self._lock = threading.Lock()
        self._has_properties = True
        self._processes: dict[str, _Found | None] = {}

    def check(self, constraint: Constraint[Any], plain_fields: Callable[[], object]) -> None:
        """Raises unless the server can enforce the constraint. It is asked only if plain GBNF cannot."""
        if any(self._processes.values()) and not constraint._program.callbacks:
            return
        try:
            plain_fields()
        except (ConstraintError, LimitError):
            if constraint._program.callbacks or not self._find():
                raise

    def pieces(
        self,
        prompt: str | list[dict[str, Any]],
        body: dict[str, Any],
        constraint: Constraint[Any],
        plain_fields: Callable[[], dict[str, Any]],
    ) -> Generator[Piece, None, None]:
        """The pieces of the answer. `plain_fields` gives the request's grammar for a server without the plugin."""
        found = None if constraint._program.callbacks else self._find()
        if found:
            with closing(self._budgeted_pieces(prompt, body, constraint, found)) as pieces:
                opening = []
                for piece in pieces:
                    opening.append(piece)
                    if has_text := piece.text not in ("", found.ending):
                        break
                if has_text or self._find(again=True):
                    yield from chain(opening, pieces)
                    return
        yield from request_pieces(self._connection, prompt, body | plain_fields())

    def _find(self, *, again: bool = False) -> _Found | None:
        """Each process is tried once. Its properties show a restart, since their media marker is random."""
        if not self._has_properties:
            return None
        status, properties = self._connection.get("/props", self._model)
        settings = properties.get("default_generation_settings")
        context_size = settings.get("n_ctx") if isinstance(settings, dict) else None
        if not isinstance(context_size, int) or context_size < 1:
            self._has_properties = status not in (200, 404, 405)
            return None
        process = repr([context_size, *map(properties.get, ("media_marker", "build_info", "model_path"))])
        with self._lock:
            if again or process not in self._processes:
                kept = list(self._processes.items())[-_MOST_PROCESSES:]
                self._processes = dict(kept) | {process: self._try(context_size)}
            return self._processes[process]

    def _try(self, context_size: int) -> _Found | None:
        """Asks for the answer "~". It would pass for a report, so the plugin adds an empty one."""
        grammar = embed(flatten(nodes.Literal("~")).data, _EMPTY_RULES, 2, report=True)
        body = {"prompt": "a", "grammar": grammar, "n_predict": 3, "temperature": 0, "ignore_eos": False}
        with suppress(NoSuchEndpointError):
            text = self._connection.post("/completion", body | self._model).get("content")
            if isinstance(text, str) and text.startswith("~~"):
                return _Found(context_size, text[2:])
        return None

    def _budgeted_pieces(
        self, prompt: str | list[dict[str, Any]], body: dict[str, Any], constraint: Constraint[Any], found: _Found
    ) -> Generator[Piece, None, None]:
        connection, budget, shortage = self._connection, body["n_predict"], ""
        text = prompt_text(connection, prompt, body)
        prompt = prompt if text is None else text
        most_tokens = found.context_size if text is None else len(text.encode(errors="replace")) + _MOST_ADDED_TOKENS
        if budget < 0 or most_tokens + budget > found.context_size:
            size = count_prompt_tokens(connection, prompt, body)
            # A server that verifies drafts may stop one token before its context is full.
            room = found.context_size - size - 1
            if budget < 0 or budget > room:
                budget = room
                shortage = (
                    f"The prompt takes {size} of the context's {found.context_size} tokens, which leaves room for "
                    f"{max(room, 0)}. Shorten the prompt, or start the server with a larger --ctx-size."
                )
        if budget < 1:
            raise BudgetError(f"{connection.name}: {shortage}")
        fields = {
            "grammar": embed(constraint._program.data, _EMPTY_RULES, budget, report=True),
            "preserved_tokens": named_tokens(constraint._root),
            "n_predict": budget + LONGEST_REPORT,
        }
        try:
            with closing(request_pieces(connection, prompt, body | fields)) as pieces:
                yield from without_report(pieces, found.ending, lambda status: self._error(status, None))
        except BackendError as error:
            if not (refusal := _REFUSAL.search(str(error))):
                raise
            status = int(refusal[1])
            raise self._error(status, f"{refusal[2]} {shortage * (status == lib.LX_OVER_BUDGET)}".strip()) from None

    def _error(self, status: int, text: str | None) -> Exception:
        if text is None:
            text = f"the answer broke off: {error_for(status)}. The server's log says more."
        if status in (lib.LX_BAD_PROGRAM, lib.LX_NEWER_FILE):
            text += " Is the server's plugin from an older llamacpp-ext than this one?"
        return _ERRORS.get(status, BackendError)(f"{self._connection.name}: {text}")


def named_tokens(root: nodes.Node) -> list[str]:
    """The server drops a control token from the text unless the request lists it."""
    tokens = (node for node in reachable((root,), nodes.children) if isinstance(node, nodes.Token))
    return sorted({token.which for token in tokens if isinstance(token.which, str)})
