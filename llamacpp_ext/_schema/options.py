"""The options of `json_schema`."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import NamedTuple

from .._errors import ConstraintError, LimitError
from .read.keywords import ANNOTATIONS, ENFORCED, STRUCTURAL

STYLES = ("flexible", "compact", "spaced")
KEY_ORDERS = ("declared", "any")
MAX_DIGITS = 1000


class Options(NamedTuple):
    whitespace: str
    extra_keys: bool
    max_digits: int
    ignore: frozenset[str]
    key_order: str = "declared"


def checked_options(
    whitespace: str = "flexible",
    extra_keys: bool = False,
    max_digits: int = 20,
    ignore: Iterable[str] = (),
    key_order: str = "declared",
) -> Options:
    if key_order not in KEY_ORDERS:
        raise ConstraintError(f"key_order must be 'declared' or 'any', not {key_order!r:.80}.")
    if whitespace not in STYLES:
        raise ConstraintError(f"whitespace must be one of {', '.join(map(repr, STYLES))}, not {whitespace!r:.80}.")
    if type(max_digits) is not int or max_digits < 1:
        raise ConstraintError(f"max_digits must be a whole number above zero, not {max_digits!r:.80}.")
    if max_digits > MAX_DIGITS:
        raise LimitError(f"max_digits is above the limit of {MAX_DIGITS:,}.")
    return Options(
        whitespace, bool(extra_keys), max_digits, _checked_keywords(ignore) if ignore else frozenset(), key_order
    )


def _checked_keywords(ignore: Iterable[str]) -> frozenset[str]:
    keywords = [ignore] if isinstance(ignore, str) or not isinstance(ignore, Iterable) else list(ignore)
    for keyword in keywords:
        if not isinstance(keyword, str):
            raise ConstraintError(f"ignore: expected the names of keywords, got {keyword!r:.80}.")
        if keyword not in ENFORCED | ANNOTATIONS | STRUCTURAL:
            for guess in difflib.get_close_matches(keyword, ENFORCED, 1, 0.8):
                raise ConstraintError(f"ignore: {keyword!r} is not a keyword. Did you mean {guess!r}?")
    return frozenset(keywords)
