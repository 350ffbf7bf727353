"""Structured generation for local language models: always valid, always finished."""

from ._choice import choice, dynamic
from ._constraint import Constraint
from ._engine.matcher import Matcher
from ._engine.tables import TokenTables
from ._engine.vocabulary import Vocabulary
from ._errors import BackendError, BudgetError, ConstraintError, Error, LimitError, ParseError, TokenError

__all__ = [
    "BackendError",
    "BudgetError",
    "Constraint",
    "ConstraintError",
    "Error",
    "LimitError",
    "Matcher",
    "ParseError",
    "TokenError",
    "TokenTables",
    "Vocabulary",
    "choice",
    "dynamic",
]
