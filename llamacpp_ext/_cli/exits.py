"""How the command ends."""

from enum import IntEnum

from .._errors import Error


class Exit(IntEnum):
    OK = 0
    REJECTED = 1
    BAD_INPUT = 2
    BACKEND = 3
    BUDGET = 4
    BUG = 70
    INTERRUPTED = 130
    CLOSED_PIPE = 141


class UsageError(Error):
    """The arguments, or a file that they name, make no sense."""
