"""Smart constructors, which simplify a node as they make it.

They fold away EMPTY and IMPOSSIBLE, flatten nested sequences, alternations and repeats, and join adjacent literals.
They never look inside a rule, so a rule may get its body afterwards.
"""

from __future__ import annotations

from collections.abc import Callable

from .._errors import LimitError
from .nodes import EMPTY, IMPOSSIBLE, MAX_COUNT, Alternation, Literal, Literals, Node, Repeat, Sequence

# Only short children are copied into their parent. Otherwise a chain of rules that each use the previous one twice
# would grow exponentially.
_MOST_FLATTENED = 64
_LONGEST_JOINED = 200


def literals(texts: tuple[str, ...]) -> Node:
    return Literal(texts[0]) if len(texts) == 1 else Literals(texts) if texts else IMPOSSIBLE


def sequence(*parts: Node, make_literal: Callable[[str], Node] = Literal) -> Node:
    flat: list[Node] = []
    for part in parts:
        if part is IMPOSSIBLE:
            return IMPOSSIBLE
        for piece in part.parts if type(part) is Sequence and len(part.parts) <= _MOST_FLATTENED else (part,):
            last = flat[-1] if flat else None
            if type(piece) is Literal and type(last) is Literal and len(last.text + piece.text) <= _LONGEST_JOINED:
                flat[-1] = make_literal(last.text + piece.text)
            else:
                flat.append(piece)
    return Sequence(tuple(flat)) if len(flat) > 1 else flat[0] if flat else EMPTY


def alternation(*options: Node) -> Node:
    if len(options) == 1:
        return options[0]
    flat = flat_options(options)
    return Alternation(tuple(flat)) if len(flat) > 1 else flat[0] if flat else IMPOSSIBLE


def flat_options(options: tuple[Node, ...]) -> list[Node]:
    """`options`, with each short alternation among them replaced by its own options. IMPOSSIBLE has none."""
    flat: list[Node] = []
    for option in options:
        flat += option.options if type(option) is Alternation and len(option.options) <= _MOST_FLATTENED else (option,)
    return flat


def gather_literals(options: list[Node], fewest: int = 2) -> list[Node]:
    """The options of an alternation, with its literals as one Literals node if there are at least `fewest`."""
    texts = tuple(option.text for option in options if type(option) is Literal)
    if len(texts) < fewest:
        return options
    return [Literals(texts), *(option for option in options if type(option) is not Literal)]


def repeat(body: Node, low: int, high: int | None) -> Node:
    if (high is not None and high < low) or (body is IMPOSSIBLE and low):
        return IMPOSSIBLE
    if high == 0 or body is EMPTY or body is IMPOSSIBLE:
        return EMPTY
    if low > MAX_COUNT:
        raise LimitError(f"A minimum count of {low} is above the limit of {MAX_COUNT}.")
    if low == high == 1:
        return body
    # (x{1,3}){2,4} is x{2,12}. With a higher inner minimum, some counts in between could be impossible.
    if type(body) is Repeat and body.min <= 1:
        return repeat(body.body, low * body.min, None if high is None or body.max is None else high * body.max)
    return Repeat(body, low, high and min(high, MAX_COUNT))


def optional(body: Node) -> Node:
    return repeat(body, 0, 1)
