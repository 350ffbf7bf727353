"""Free thoughts between two tags, then an answer.

The thoughts are a lexeme for any text that does not contain the end tag.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, overload

from .._constraint import Constraint, pickled_as, restores
from .._errors import ConstraintError, LimitError
from .._grammar import nodes
from .._places import Place
from .._spec import as_constraint
from .parts import Composition, as_part, checked_text, first_valid
from .streaming import PartsReader
from .tags import before_partial, delimiter, gap, text_before

T = TypeVar("T")

_LONGEST_TAG = 200
_GAP = gap(4)
"""Models leave a blank line after the end tag."""


@overload
def thinking(
    answer: Constraint[T] | type[T], *, start: str | None = ..., end: str = ..., max_tokens: int | None = ...
) -> Constraint[T]: ...
@overload
def thinking(
    answer: object, *, start: str | None = ..., end: str = ..., max_tokens: int | None = ...
) -> Constraint[Any]: ...
def thinking(
    answer: object, *, start: str | None = "<think>", end: str = "</think>", max_tokens: int | None = None
) -> Constraint[Any]:
    """`start`, free text up to the first `end`, and then `answer`, whose value is the value of the whole.

    `answer` is a Constraint, literal text, or a model or schema. Each tag may be a special token, plain text or a run
    of both. Pass `start=None` where the prompt has opened the thoughts. `max_tokens` limits the thoughts alone; the
    budget of the whole output always leaves room for the answer.
    """
    if start is not None:
        _check_tag(start, "start")
    _check_tag(end, "end")
    if max_tokens is not None and (type(max_tokens) is not int or max_tokens < 0):
        raise ConstraintError(f"thinking: max_tokens must be None or a whole number from 0, not {max_tokens!r:.80}.")
    part = as_part(answer, "thinking: the answer") if isinstance(answer, str) else as_constraint(answer)
    return Thinking(part, start, end, max_tokens)


def _check_tag(tag: object, name: str) -> None:
    if not isinstance(tag, str) or not tag:
        hint = " Pass start=None if the chat template opens the thoughts." if name == "start" else ""
        raise ConstraintError(f"thinking: {name} must be a tag's text, not {tag!r:.80}.{hint}")
    if len(checked_text(tag, f"thinking: {name}")) > _LONGEST_TAG:
        raise LimitError(f"thinking: {name} is longer than {_LONGEST_TAG} characters.")


@restores("thinking")
class Thinking(Composition[Any]):
    def __init__(self, answer: Constraint[Any], start: str | None, end: str, max_tokens: int | None) -> None:
        self._arguments = answer, start, end, max_tokens
        self.start, self.end = start, end
        opening = nodes.EMPTY if start is None else delimiter(start)
        thoughts = nodes.Lexeme(text_before(end), max_tokens=max_tokens, name="thoughts")
        # A model whose tag is a special token may still spell it out, and must then go on to the answer.
        closing = nodes.Alternation((delimiter(end), nodes.Literal(end)))
        root = nodes.Sequence((opening, nodes.EMPTY if max_tokens == 0 else thoughts, closing, _GAP, answer._root))
        super().__init__(root, (Constraint(_GAP), answer))

    def describe(self) -> str:
        answer, start, end, _ = self._arguments
        opening = "" if start is None else f" after {start}"
        return f"Your thoughts{opening}, then {end}, and then the answer:\n{answer.describe()}"

    def opened(self) -> Thinking:
        """The same after its start tag."""
        answer, _, end, max_tokens = self._arguments
        return Thinking(answer, None, end, max_tokens)

    def split(self, text: str) -> tuple[str, str]:
        """The thoughts and the answer, as far as `text` has them."""
        thoughts, is_closed, rest = text[len(self.start or "") :].partition(self.end)
        return (thoughts if is_closed else before_partial(thoughts, self.end)).strip(), rest.lstrip()

    def _value(self, text: str) -> Any:
        readings = self._finished_pieces(self._after_thoughts(text))
        return first_valid(readings, lambda pieces: self._parts[1]._value(pieces[1]), text)

    def _partial_reader(self) -> Callable[[str], Any]:
        """Its value is None until the answer begins."""
        read = PartsReader(self)
        return lambda text: next(iter(read(self._after_thoughts(text))[1:]), None)

    def _places(self, text: str) -> list[Place]:
        """The thoughts are no value, so there is none until the answer begins."""
        rest = self._after_thoughts(text)
        pieces = next(self._finished_pieces(rest), None) or [piece for _, piece in PartsReader(self).pieces(rest)]
        if len(pieces) < 2:
            return []
        return [place.inside("", len(text) - len(pieces[1])) for place in self._parts[1]._places(pieces[1])]

    def _after_thoughts(self, text: str) -> str:
        return text[len(self.start or "") :].partition(self.end)[2]

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_as("thinking", *self._arguments)


_Thinking = Thinking  # Pickles written by version 0.1.0 look for this name.


def leading_thinking(constraint: Constraint[Any]) -> Thinking | None:
    """The thoughts that a text of `constraint` may begin with."""
    if isinstance(constraint, Thinking):
        return constraint
    parts = constraint._leading_parts if isinstance(constraint, Composition) else ()
    return next(filter(None, map(leading_thinking, parts)), None)
