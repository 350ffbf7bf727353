"""Rewrites the nodes that GBNF lacks as plain sequences, alternations, repeats and rules.

Most grow by a constant factor. A few can explode: an automaton, above all with a length limit, parts that may each
appear once, and ranges of token ids. Past a size limit they are refused, or with `approximate` replaced by a superset.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property, partial
from itertools import islice

from ..._errors import ConstraintError, LimitError
from .. import nodes
from ..builder import Builder, rewrite
from ..constructors import gather_literals
from ..json_spelling import Speller
from ..nodes import EMPTY, IMPOSSIBLE, Node, Spelling
from ..passes.elimination import END, START, Edge, as_rules
from ..passes.trie import trie
from ..walk import reachable
from .distinct import any_elements, most_elements, subset_edges
from .lexemes import AutomatonWriter

_MOST_EDGES_IN_A_PART = 100_000
_MOST_EDGES = 200_000
_MOST_TOKEN_IDS = 2_000
_FEWEST_IN_A_TRIE = 8
_TOKEN_TERMINAL = re.compile(r"<(?!\[)[^>\0]*>")


class Expander:
    def __init__(self, root: Node, builder: Builder, *, approximate: bool) -> None:
        self.root = root
        self.builder = builder
        self.approximate = approximate
        self.loosened: list[str] = []
        self._edges_left = _MOST_EDGES
        self._spellers = {spelling: Speller(builder, spelling) for spelling in Spelling}
        self._writers: dict[Hashable, AutomatonWriter] = {}
        self._automata: dict[Hashable, Node | None] = {}

    def run(self) -> Node:
        """A plain grammar whose leaves are Literal, CharSet, Token, and Literals without the empty text."""
        return self._expand(self.root, Spelling.TEXT)

    def _expand(self, root: Node, spelling: Spelling) -> Node:
        return rewrite(root, partial(self._rebuild, self._spellers[spelling]), _parts_of)

    def _rebuild(self, speller: Speller, node: Node, parts: list[Node]) -> Node:
        builder = self.builder
        match node:
            case nodes.Literal():
                return speller.text(node.text)
            case nodes.CharSet():
                return speller.characters(node.ranges)
            case nodes.Literals() if speller.spelling is not Spelling.TEXT or len(node.options) < 2:
                return trie(builder, node.options, speller.text)
            case nodes.Literals():
                texts = tuple(filter(None, node.options))
                return builder.repeat(nodes.Literals(texts) if texts else IMPOSSIBLE, int("" not in node.options), 1)
            case nodes.Alternation():
                return builder.alternation(*gather_literals(parts, _FEWEST_IN_A_TRIE))
            case nodes.Rule(name="root"):
                return parts[0]
            case nodes.Lexeme():
                return self._lexeme(node, parts[0] if parts else None, speller)
            case nodes.Token():
                return self._token(node)
            case nodes.Separated():
                count = len(node.members)
                return self._separated(node, parts[:count], parts[count], parts[-1] if node.rest else IMPOSSIBLE)
            case nodes.Distinct():
                count = len(node.parts)
                return self._distinct(node, parts[:count], parts[count], builder.alternation(*parts[count + 1 :]))
            case nodes.Fresh():
                if not node.is_preference:
                    self._loosen(node, "free-form values with none repeated", "repeated values")
                return EMPTY
            case nodes.Graph():
                edges: list[Edge] = [(START, EMPTY, 0)]
                edges += [(source, label, to) for (source, _, to), label in zip(node.edges, parts, strict=True)]
                return as_rules(builder, edges + [(state, EMPTY, END) for state in node.accepting], "")
            case nodes.Dynamic():
                return self._dynamic(node)
        return builder.rebuild(node, parts)

    def _dynamic(self, node: nodes.Dynamic) -> Node:
        raise ConstraintError(
            "A dynamic constraint has no GBNF: its options come from a Python function. "
            "Use choice for a fixed list, or generate on a local model."
        )

    def _lexeme(self, node: nodes.Lexeme, source: Node | None, outer: Speller) -> Node:
        builder = self.builder
        if node.spelling is Spelling.TEXT:
            return self._named(node.name, source or self._automaton(node, outer))
        if node.source is None or node.excluded:
            content = self._automaton(node, self._spellers[node.spelling])
        else:
            content = self._expand(node.source, node.spelling)
        quote = builder.literal('"')
        return self._named(node.name, builder.sequence(quote, content, quote))

    def _named(self, name: str, body: Node) -> Node:
        return self.builder.rule(name, body) if name else body

    def _automaton(self, node: nodes.Lexeme, speller: Speller) -> Node:
        key = (node.automaton, speller.spelling)
        if key not in self._writers:
            self._writers[key] = AutomatonWriter(node.automaton, speller)
        writer = self._writers[key]
        if writer.size > _MOST_EDGES:
            self._loosen(node, f"an automaton of {node.automaton.state_count:,} states", "any run of its characters")
            return self.builder.repeat(writer.any_character(), node.min_length, node.max_length)
        exact = self._rules_for(writer, node.min_length, node.max_length, node.excluded)
        if exact is None:
            self._loosen(node, f"a limit of {node.max_length} characters on a pattern or format", "any length")
        return exact or self._rules_for(writer, 0, None, ()) or IMPOSSIBLE

    def _rules_for(self, writer: AutomatonWriter, low: int, high: int | None, excluded: tuple[str, ...]) -> Node | None:
        key = (writer, low, high, excluded)
        if key not in self._automata:
            edges: Iterable[Edge] | None
            if excluded:
                edges = writer.without(excluded)
            elif len(writer.rows) == 1:
                edges = writer.counted(low, high)
            else:
                edges = writer.whole() if high is None else self._within_limit(writer.within(high), writer.size)
            self._automata[key] = None if edges is None else as_rules(self.builder, edges, "")
        return self._automata[key]

    def _token(self, node: nodes.Token) -> Node:
        if isinstance(node.which, str):
            if _TOKEN_TERMINAL.fullmatch(node.which) and (node.negated or not node.or_text):
                return node
            if not node.negated:
                return self.builder.literal(node.which)  # llama.cpp matches a special token by its text.
            what = f"any token but {node.which!r}"
        else:
            # Older versions of llama.cpp read no ranges.
            first, last = node.which
            if first == last:
                return node
            if not node.negated and last - first < _MOST_TOKEN_IDS:
                return self.builder.alternation(*(nodes.Token((token, token)) for token in range(first, last + 1)))
            what = f"the tokens {'outside' if node.negated else 'in'} the range {first} to {last}"
        self._loosen(node, what, "any token")
        return self.builder.alternation(nodes.Token((0, 0)), nodes.Token((0, 0), negated=True))

    def _separated(self, node: nodes.Separated, members: list[Node], separator: Node, rest: Node) -> Node:
        builder = self.builder
        more = builder.repeat(builder.sequence(separator, rest), 0, None)
        if any(node.required):
            # A separator follows each member before the first required one, and precedes each member after it.
            first = node.required.index(True)
            before = (builder.optional(builder.sequence(member, separator)) for member in members[:first])
            after = (
                builder.repeat(builder.sequence(separator, member), int(required), 1)
                for member, required in zip(members[first + 1 :], node.required[first + 1 :], strict=True)
            )
            return builder.sequence(*before, members[first], *after, more)
        # With no required member, `onward` matches a nonempty selection of the members after the current one.
        onward = builder.sequence(rest, more)
        for member in reversed(members):
            if type(onward) is not nodes.Rule:
                onward = builder.rule("", onward)
            with_member = builder.sequence(member, builder.optional(builder.sequence(separator, onward)))
            onward = builder.alternation(with_member, onward)
        return onward if node.nonempty else builder.optional(onward)

    def _distinct(self, node: nodes.Distinct, parts: list[Node], separator: Node, rest: Node) -> Node:
        low, high = max(node.min, sum(node.required)), most_elements(node, parts, rest)
        if high is not None and high < low:
            return IMPOSSIBLE
        edges = self._within_limit(subset_edges(node, parts, separator, rest))
        if edges is not None:
            return as_rules(self.builder, edges, "")
        if any(node.required) or node.rest:
            self._loosen(node, f"{len(parts)} members in any order", "repeated and missing members")
        else:
            self._loosen(node, f"up to {high} of {len(parts)} items with none repeated", "repeated items")
        return any_elements(self.builder, self.builder.alternation(*parts, rest), separator, low, high)

    def _within_limit(self, edges: Iterator[Edge], free: int = 0) -> list[Edge] | None:
        """The edges, or None if they exceed what is left of the limit. Twice `free` edges are always allowed.

        A failed attempt uses up a little of the limit too, which bounds the work when many parts are too large.
        """
        allowed = max(min(_MOST_EDGES_IN_A_PART, self._edges_left), 2 * free, 1_000)
        taken = list(islice(edges, allowed + 1))
        self._edges_left -= len(taken) if len(taken) <= allowed else allowed // 16
        return taken if len(taken) <= allowed else None

    def _loosen(self, node: Node, what: str, allowed: str) -> None:
        place = self._places.get(node) or "The constraint"
        if not self.approximate:
            raise LimitError(
                f"{place}: GBNF cannot express {what} at a sane size. "
                f"Pass approximate=True for a grammar that allows {allowed} there, and validate the result."
            )
        self.loosened.append(f"{place}: allows {allowed}, in place of {what}.")

    @cached_property
    def _places(self) -> dict[Node, str]:
        """For each node, the path of the nearest rule around it that has one."""

        def parts_of(node: Node) -> tuple[Node, ...]:
            return (node.source,) if type(node) is nodes.Lexeme and node.source else nodes.children(node)

        places = {self.root: ""}
        for node in reachable((self.root,), parts_of):
            for part in parts_of(node):
                places.setdefault(part, (node.path if type(node) is nodes.Rule else "") or places[node])
        return places


def _parts_of(node: Node) -> tuple[Node, ...]:
    if type(node) is nodes.Lexeme and node.spelling is Spelling.TEXT and node.source is not None:
        return (node.source,)
    return nodes.children(node)
