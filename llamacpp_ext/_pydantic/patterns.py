"""Regular expressions for numbers that stand inside strings, such as keys and decimals."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from .._grammar.constructors import alternation, optional, sequence
from .._grammar.nodes import IMPOSSIBLE, Alternation, CharSet, Literal, Node, Repeat, Sequence
from .._schema.sets.numbers import ranges
from .._schema.sets.numbers.values import Exact, places_of

NOTHING = r"[^\s\S]"
MAX_LISTED = 1_000


def one_of(patterns: Iterable[str]) -> str:
    options = list(dict.fromkeys(pattern for pattern in patterns if pattern != NOTHING))
    return options[0] if len(options) == 1 else f"(?:{'|'.join(options)})" if options else NOTHING


def integers(low: int, high: int) -> str:
    """Signed, and each value in one spelling."""
    negative = sequence(Literal("-"), ranges.integers(max(1, -high), -low))
    return _pattern(alternation(negative, ranges.integers(max(0, low), high)))


def decimals(low: Exact, high: Exact, places: int, *, scientific: bool = False) -> str:
    """Signed, with up to `places` digits after the point, and with `scientific` also as in 1.5E-7."""
    if not places:
        return integers(math.ceil(low), math.floor(high))

    def unsigned(least: Exact, most: Exact) -> Node:
        plain = ranges.decimals(least, most, places, bare=True)
        return alternation(plain, ranges.scientific(least, most, places, 2)) if scientific else plain

    if low == -high:
        return _pattern(sequence(optional(Literal("-")), unsigned(0, high)))
    negative = sequence(Literal("-"), unsigned(max(0, -high), -low)) if low < 0 else IMPOSSIBLE
    return _pattern(alternation(negative, unsigned(max(0, low), high)))


def multiples(step: Exact) -> str | None:
    """For plain numerals, or None unless the last few digits tell whether one is a multiple."""
    places = places_of(step)
    scaled = int(step * 10**places)
    significant = int(str(scaled).rstrip("0"))
    zeros = len(str(scaled)) - len(str(significant))
    if step.numerator == 1 and scaled == 1:
        return rf"-?[0-9]+(?:\.[0-9]{{0,{places}}}0*)?"
    if step.numerator == 1 and step.denominator <= MAX_LISTED:
        fractions = (f"{scaled * factor:0{places}}".rstrip("0") for factor in range(step.denominator))
        return rf"-?[0-9]+(?:\.{one_of(fractions)}0*)?"
    telling = next((count for count in range(4) if 10**count % significant == 0), None)
    if places or telling is None:
        return None
    endings = range(0, 10**telling, significant)
    whole = [
        f"[0-9]*{one_of(f'{ending:0{telling}}' for ending in endings)}" if telling else "[0-9]+",
        *map(str, endings),
    ]
    return rf"-?(?:0|{one_of(whole)}0{{{zeros}}})(?:\.0+)?"


def _pattern(node: Node) -> str:
    return _WRITERS[type(node)](node)


def _repeat(node: Repeat) -> str:
    body = _pattern(node.body)
    count = "?" if (node.min, node.max) == (0, 1) else f"{{{node.min},{node.max}}}"
    return f"{body}{count}" if type(node.body) is CharSet else f"(?:{body}){count}"


_WRITERS: dict[type, Callable[..., str]] = {
    Literal: lambda node: node.text.replace(".", r"\.").replace("+", r"\+"),
    CharSet: lambda node: "[" + "".join(f"{chr(low)}-{chr(high)}" for low, high in node.ranges) + "]",
    Sequence: lambda node: "".join(map(_pattern, node.parts)),
    Alternation: lambda node: one_of(map(_pattern, node.options)),
    Repeat: _repeat,
}
