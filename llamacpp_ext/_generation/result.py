"""What a generation gives back."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True)
class Result(Generic[T_co]):
    """One output, or in a stream the part of it that exists so far."""

    value: T_co
    """What the text stands for. Before a stream's last result it is plain data, as far as it has been written."""
    text: str
    tokens: list[int]
    """The tokens that spell the text. The end token is not among them."""
    finish_reason: Literal["stop", "budget", "length"] | None
    """"budget" if the budget steered the ending, "length" if free text was cut, None if more is to come."""
