"""Structured generation for local language models: always valid, always finished."""

import typing as _typing

from ._chat.reply import ToolCall
from ._choice import choice, dynamic
from ._client.server import Server
from ._compose.combinators import any_of, sequence
from ._compose.repeat import repeat
from ._compose.thinking import thinking
from ._compose.tools import tools
from ._constraint import Constraint
from ._engine.matcher import Matcher
from ._engine.tables import TokenTables
from ._engine.vocabulary import Vocabulary
from ._errors import BackendError, BudgetError, ConstraintError, Error, LimitError, ParseError, TokenError
from ._gbnf import gbnf
from ._generation.result import Result
from ._lark import lark
from ._llama.api import extract, generate, logits_processor, rank, sampler, stream, vocabulary
from ._quotes import Quote, quote
from ._regex.fsm import fsm
from ._regex.regex import regex
from ._spec import json_schema

__all__ = [
    "BackendError",
    "BudgetError",
    "Constraint",
    "ConstraintError",
    "Error",
    "LimitError",
    "Matcher",
    "ParseError",
    "Quote",
    "Result",
    "Server",
    "TokenError",
    "TokenTables",
    "ToolCall",
    "Vocabulary",
    "any_of",
    "choice",
    "dynamic",
    "extract",
    "fsm",
    "gbnf",
    "generate",
    "json_schema",
    "lark",
    "logits_processor",
    "quote",
    "rank",
    "regex",
    "repeat",
    "sampler",
    "sequence",
    "stream",
    "thinking",
    "tools",
    "vocabulary",
]

# A pickle names a class by its `__module__`, and must still open after private modules have moved.
for _class in (Constraint, Result, ToolCall, Vocabulary, Error, *Error.__subclasses__()):
    _class.__module__ = __name__

if _typing.TYPE_CHECKING:
    from ._llama.dropin.model import Llama as Llama
else:

    def __getattr__(name: str) -> object:
        """`Llama` subclasses llama-cpp-python's, so it is imported on first use and is not in `__all__`."""
        if name == "Llama":
            from ._llama.dropin.model import Llama

            return Llama
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
