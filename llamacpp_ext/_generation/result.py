"""What a generation gives back."""

from dataclasses import dataclass, field, fields
from typing import Any, Generic, Literal, TypeVar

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
    spans: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For the JSON pointer of each quote, where it starts and ends in its source."""
    hurried: list[str] = field(default_factory=list)
    """The JSON pointers of the values that the budget shaped. "" is the whole value."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A result that an earlier version pickled gets the defaults of the fields that it lacks."""
        vars(self).update(vars(Result(**{each.name: state[each.name] for each in fields(self) if each.name in state})))
