"""The punctuation of JSON in each whitespace style, and the nodes that every schema shares."""

from __future__ import annotations

from functools import lru_cache

from ..._grammar.automaton import Automaton
from ..._grammar.nodes import (
    EMPTY,
    IMPOSSIBLE,
    Alternation,
    CharSet,
    Fresh,
    Lexeme,
    Literal,
    Literals,
    Node,
    Repeat,
    Rule,
    Separated,
    Sequence,
)
from ..forms import ANY, FALSE, NOTHING, NULL, TRUE, Term
from ..read.subschemas import PRIMITIVES
from ..sets.numbers import NumberSet
from ..sets.strings import StringSet
from .repeats import NEW_KEY, NEW_LIMITED_KEY

MAX_INDENT = 40


def _whitespace() -> Lexeme:
    """Nothing, one space, or one newline and an indent. State 1 follows the newline, and state 2 is the end."""
    tab, newline, space = map(ord, "\t\n ")
    following = [*range(3, MAX_INDENT + 2), 2]
    indented = [(True, [(tab, tab, state), (space, space, state)]) for state in following]
    states = [(True, [(newline, newline, 1), (space, space, 2)]), indented[0], (True, []), *indented[1:]]
    indent = Repeat(CharSet(((tab, tab), (space, space))), 0, MAX_INDENT)
    source = Repeat(Alternation((Literal(" "), Sequence((Literal("\n"), indent)))), 0, 1)
    return Lexeme(Automaton.from_states(states), name="ws", source=source)


WHITESPACE = _whitespace()
CONSTANT_TEXTS = {TRUE: "true", FALSE: "false", NULL: "null"}


class Syntax:
    """Whitespace is attached to the JSON token before it, which keeps the grammar unambiguous."""

    def __init__(self, style: str, max_digits: int) -> None:
        self.max_digits = max_digits
        self.gap: tuple[Node, ...] = (WHITESPACE,) if style == "flexible" else ()
        space = " " if style == "spaced" else ""
        self.comma = self._token("," + space)
        self.colon: Node = Sequence((WHITESPACE, Literal(":"), WHITESPACE)) if self.gap else Literal(":" + space)
        self._open_object, self._close_object = self._token("{"), Literal("}")
        self._open_array, self._close_array = self._token("["), Literal("]")
        self._colons = {fresh: self._colon_after(fresh) for fresh in (NEW_KEY, NEW_LIMITED_KEY)}

        value = Rule("value", IMPOSSIBLE)
        member = self.member(StringSet.ANY.lower(key=True), value, NEW_KEY)
        self.any_object = Rule("object", self.object(Separated((), (), self.comma, member)))
        self.any_array = Rule("array", self.array(Separated((), (), self.comma, self.item(value))))
        string, number = StringSet.ANY.lower(), NumberSet.ANY.lower(max_digits=max_digits)
        value.body = Alternation(
            (self.any_object, self.any_array, string, number, Literals(tuple(CONSTANT_TEXTS.values())))
        )
        self.prebuilt: dict[Term, Node] = {
            ANY: value,
            NOTHING: IMPOSSIBLE,
            PRIMITIVES["null"]: Literal("null"),
            PRIMITIVES["boolean"]: Rule("boolean", Literals(("true", "false"))),
            PRIMITIVES["integer"]: NumberSet.INTEGER.lower(max_digits=max_digits),
            PRIMITIVES["number"]: number,
            PRIMITIVES["string"]: string,
            PRIMITIVES["array"]: self.any_array,
            PRIMITIVES["object"]: self.any_object,
        }

    def document(self, value: Node) -> Node:
        return Sequence((*self.gap, value)) if self.gap else value

    def member(self, key: Node, value: Node, fresh: Fresh | None = None) -> Node:
        if key is IMPOSSIBLE or value is IMPOSSIBLE:
            return IMPOSSIBLE
        colon = self.colon if fresh is None else self._colons.get(fresh) or self._colon_after(fresh)
        return Sequence((key, colon, value, *self.gap))

    def item(self, value: Node, fresh: Fresh | None = None) -> Node:
        after = self.gap if fresh is None else (fresh, *self.gap)
        return Sequence((value, *after)) if after and value is not IMPOSSIBLE else value

    def object(self, members: Node) -> Node:
        return members if members is IMPOSSIBLE else Sequence((self._open_object, members, self._close_object))

    def array(self, items: Node) -> Node:
        return items if items is IMPOSSIBLE else Sequence((self._open_array, items, self._close_array))

    def more(self, element: Node, low: int, high: int | None) -> Node:
        """Further members or items, each after a comma."""
        return EMPTY if high == 0 else Repeat(Sequence((self.comma, element)), low, high)

    def _colon_after(self, fresh: Fresh) -> Node:
        return Sequence((fresh, *(self.colon.parts if type(self.colon) is Sequence else (self.colon,))))

    def _token(self, text: str) -> Node:
        return Sequence((Literal(text), *self.gap)) if self.gap else Literal(text)


@lru_cache(maxsize=32)
def syntax_for(style: str, max_digits: int) -> Syntax:
    return Syntax(style, max_digits)
