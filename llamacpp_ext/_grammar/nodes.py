"""The nodes of a grammar.

A grammar is the graph below one root node. Nodes compare by identity, may be shared freely and are never changed,
except that a `Rule` gets its body late so that it can be recursive. Text is `str` without lone surrogates. The core
copes with ambiguity, nullable loops and parts that can never complete, but not with left recursion.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from .automaton import Automaton

MAX_CODE_POINT = 0x10FFFF
MAX_COUNT = 2**31 - 2
"""The largest counter. A lower bound above it is a LimitError, and an upper bound above it is lowered to it."""


@dataclass(eq=False, slots=True)
class Literal:
    text: str


@dataclass(eq=False, slots=True)
class Literals:
    """One of many texts, in any order and perhaps repeated. C builds the trie."""

    options: tuple[str, ...]


@dataclass(eq=False, slots=True)
class CharSet:
    """One code point from sorted, disjoint, inclusive ranges. Surrogates never match."""

    ranges: tuple[tuple[int, int], ...]


@dataclass(eq=False, slots=True)
class Sequence:
    parts: tuple[Node, ...]


@dataclass(eq=False, slots=True)
class Alternation:
    options: tuple[Node, ...]


@dataclass(eq=False, slots=True)
class Repeat:
    """`body` from `min` to `max` times. Counts are never unrolled."""

    body: Node
    min: int
    max: int | None


@dataclass(eq=False, slots=True)
class Rule:
    """A name for `body`, and the only way to recursion. Names need not be unique or legal in GBNF.

    `path` is the place in the user's source, for errors.
    """

    name: str
    body: Node
    path: str = ""


class Spelling(IntEnum):
    """How a lexeme's characters are written. All but TEXT are a JSON string, with both of its quotes."""

    TEXT = 0
    JSON_CANONICAL = 1
    """Only as `json.dumps(..., ensure_ascii=False)` writes them."""
    JSON_PLAIN = 2
    """U+0020 to U+007E only canonically; every other character in any way that JSON allows."""
    JSON_ANY = 3
    """In any way that JSON allows, lone surrogate escapes aside."""


@dataclass(eq=False, slots=True)
class Lexeme:
    """A regular language whose token tables are computed once per vocabulary and shared by all grammars.

    Whatever admits many tokens (strings, numbers, whitespace, patterns) should be one lexeme. Lengths count code
    points, before JSON escaping. The core keeps them in a counter, so they need no tables of their own.
    """

    automaton: Automaton
    spelling: Spelling = Spelling.TEXT
    min_length: int = 0
    """Above 0 only if the automaton is one accepting state. Any other minimum belongs in the automaton."""
    max_length: int | None = None
    excluded: tuple[str, ...] = ()
    """Values left out. Only with JSON_CANONICAL, no lengths, and infinitely many completions from every state."""
    max_tokens: int | None = None
    """The most tokens that may overlap the lexeme. Only with TEXT and no lengths; text matching and GBNF ignore it."""
    name: str = ""
    source: Node | None = None
    """An expression for `automaton` with the lengths, before escaping and `excluded`. It makes the export readable."""
    quoting: Quoting | None = None


class Quoting(NamedTuple):
    """Marks a lexeme as a quote: the texts of `within` that stand in `source`."""

    source: str | None
    """None until the constraint is bound to a text. The lexeme is then still `within`, and must not be generated."""
    within: Lexeme


@dataclass(eq=False, slots=True)
class Token:
    """One whole token, named by its spelling or by an inclusive range of ids. Never an end token.

    A spelling names a special token, or else a text token with exactly those bytes. If the vocabulary has neither,
    or only the text token and `or_text` is set, the node stands for the spelling as ordinary text. A negated node is
    any one text token but the named ones; where there is no vocabulary, any one byte.
    """

    which: str | tuple[int, int]
    negated: bool = False
    or_text: bool = False


@dataclass(eq=False, slots=True)
class Separated:
    """`members` in order, those not `required` optional, then any number of `rest`, with `separator` between."""

    members: tuple[Node, ...]
    required: tuple[bool, ...]
    separator: Node
    rest: Node | None = None
    nonempty: bool = False


@dataclass(eq=False, slots=True)
class Distinct:
    """From `min` to `max` elements in any order, with `separator` between. No element matches "".

    The elements are `parts`, each at most once, and any number of `rest`. The core puts the literals that begin the
    parts in one trie, so a step costs the same however many parts there are.
    """

    parts: tuple[Node, ...]
    separator: Node
    min: int = 0
    max: int | None = None
    required: tuple[bool, ...] = ()
    """For each part, whether it must occur. Empty if none must."""
    rest: tuple[Node, ...] = ()


@dataclass(eq=False, slots=True)
class Fresh:
    """Reads nothing, and holds if the JSON value just read differs from the earlier ones of its array or object.

    It follows each item of an array, or each key of an object, that is to be compared. Values are compared as a parser
    reads them. All such nodes of one container have the same fields.
    """

    may_run_out: bool
    """False only if the values are strings that can end in infinitely many ways, however they begin."""
    is_counted: bool = False
    """The container needs two or more of the values. Enough different ones must exist."""
    is_preference: bool = False
    """A repeat is valid, but loses a value. It is never generated, though `parse` and GBNF allow it."""


@dataclass(eq=False, slots=True)
class Graph:
    """A nondeterministic automaton whose edges (source, label, target) are labelled with nodes. State 0 starts."""

    edges: tuple[tuple[int, Node, int], ...]
    accepting: tuple[int, ...]


@dataclass(eq=False, slots=True)
class Dynamic:
    """Segments that a callback offers as the text grows."""

    next_options: Callable[[str], Iterable[str] | None]


Node = (
    Literal
    | Literals
    | CharSet
    | Sequence
    | Alternation
    | Repeat
    | Rule
    | Lexeme
    | Token
    | Separated
    | Distinct
    | Fresh
    | Graph
    | Dynamic
)

EMPTY = Sequence(())
IMPOSSIBLE = Alternation(())


def children(node: Node) -> tuple[Node, ...]:
    # Every pass calls this for every node, and a `match` on classes is several times slower.
    if type(node) is Sequence:
        return node.parts
    if type(node) is Alternation:
        return node.options
    if type(node) is Repeat or isinstance(node, Rule):
        return (node.body,)
    if type(node) is Separated:
        return (*node.members, node.separator, *(() if node.rest is None else (node.rest,)))
    if type(node) is Distinct:
        return (*node.parts, node.separator, *node.rest)
    if type(node) is Graph:
        return tuple(label for _, label, _ in node.edges)
    return ()
