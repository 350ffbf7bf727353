"""Types for argparse. What they raise becomes a usage message that names the option."""

import math
import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from json import loads
from typing import Any, TypeVar

N = TypeVar("N", int, float)


def text(argument: str) -> str:
    """Under an ASCII locale Python hands over the bytes of other characters as surrogates."""
    if not any("\ud800" <= character <= "\udfff" for character in argument):
        return argument
    try:
        return os.fsencode(argument).decode()
    except UnicodeError:
        raise ArgumentTypeError("is not valid UTF-8") from None


def json(argument: str) -> Any:
    try:
        return loads(text(argument))
    except ValueError as error:
        raise ArgumentTypeError(f"is not JSON: {error}") from None


def bias(argument: str) -> tuple[str, float]:
    """A token id, kept as the string that JSON would make of it, and its bias."""
    if not (parts := re.fullmatch(r"(\d+)([+-].+)", argument)):
        raise ArgumentTypeError(f"expected a token id and a signed number, such as 15043+1, not {argument!r}")
    return parts[1], float(parts[2])


def number(kind: Callable[[str], N], low: float, high: float = math.inf) -> Callable[[str], N]:
    def convert(argument: str) -> N:
        try:
            value = kind(argument)
            if low <= value <= high and value != math.inf:
                return value
        except ValueError:
            pass
        noun = "an integer" if kind is int else "a number"
        bounds = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ArgumentTypeError(f"expected {noun} {bounds}, not {argument!r}")

    return convert


count = number(int, 1)
