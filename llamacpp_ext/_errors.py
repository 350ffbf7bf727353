"""Every error that the package raises on purpose."""


class Error(Exception):
    """The base of all llamacpp-ext errors."""


class ConstraintError(Error, ValueError):
    """A constraint is malformed, impossible or cannot be enforced."""


class LimitError(Error):
    """A constraint, or one step of it, needs more work or memory than the stated limits allow.

    `text` is what was generated so far, if anything.
    """

    def __init__(self, message: str, text: str = "") -> None:
        super().__init__(message)
        self.text = text


class BudgetError(Error):
    """The output cannot be completed within `max_tokens`. `text` is what was generated so far, if anything."""

    def __init__(self, message: str, text: str = "") -> None:
        super().__init__(message)
        self.text = text


class TokenError(Error, ValueError):
    """A token is not allowed here, or is not in the vocabulary."""


class ParseError(Error, ValueError):
    """A text does not satisfy the constraint, or a user's own validator refused it. `text` is that text."""

    def __init__(self, message: str, text: str = "") -> None:
        super().__init__(message)
        self.text = text


class BackendError(Error):
    """A host, model, tokenizer or server failed, or cannot do what was asked of it."""


class RefusalError(BackendError):
    """A host or server works, but not with this prompt: its template refuses the messages, or it reads no images."""
