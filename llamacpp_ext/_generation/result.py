"""What a generation gives back."""

from dataclasses import dataclass, field, fields
from typing import Any, Generic, Literal, TypeVar

from .._chat.reply import ToolCall, assistant_message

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
    confidence: dict[str, float] = field(default_factory=dict)
    """With `confidence=True`, the probability of each scalar, by its JSON pointer."""
    reasoning: str | None = None
    """The model's thoughts, if it was asked for any."""
    tool_calls: list[ToolCall] = field(default_factory=list)
    """If there are any, `text` holds them as the model wrote them, and `value` is None."""
    _content: str | None = field(default=None, repr=False, compare=False)
    """What the model says to the user, if that is not all of `text`."""
    _other_tokens: int = field(default=0, repr=False, compare=False)
    """How many tokens were generated besides `tokens` and the end token: thoughts and their delimiters."""
    _untold_tokens: int = field(default=0, repr=False, compare=False)
    """How many a server counted without telling which they are."""
    _prompt_tokens: int = field(default=0, repr=False, compare=False)

    @property
    def message(self) -> dict[str, Any]:
        """The assistant's turn as an OpenAI-style dict, ready to append to the messages."""
        return assistant_message(self.text if self._content is None else self._content, self.reasoning, self.tool_calls)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A result that an earlier version pickled gets the defaults of the fields that it lacks."""
        vars(self).update(vars(Result(**{each.name: state[each.name] for each in fields(self) if each.name in state})))
