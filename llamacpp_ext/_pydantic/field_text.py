"""`Annotated[str, constraint]`: a constraint on the text inside a JSON string.

A regular constraint becomes a condition like a `pattern`, and so combines with the field's other conditions. A quote
narrows the lexeme that those give. Any other grammar is respelled with JSON's escapes, and stands alone.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from .._automata import determinize
from .._automata.substrings import quoting
from .._constraint import Constraint
from .._errors import ConstraintError, LimitError
from .._gbnf.fusion import fuse
from .._grammar import nodes
from .._grammar.builder import Builder
from .._grammar.export.expand import Expander
from .._grammar.nodes import IMPOSSIBLE, Lexeme, Literal, Literals, Node, Spelling
from .._grammar.program import NextOptions
from .._grammar.walk import components
from .._regex.spelling import json_string_of
from .._schema.read.keywords import STRING_SET
from .._schema.sets.strings import StringSet
from .scope import Schema, Scope

_REGULAR = (Literal, Literals, nodes.CharSet, nodes.Sequence, nodes.Alternation, nodes.Repeat, nodes.Rule, nodes.Graph)


def with_text(schema: Schema, constraint: Constraint[Any], scope: Scope, definitions: dict[str, Schema]) -> Schema:
    """`schema`, whose strings obey `constraint`. Null stays allowed."""
    name = "lx.Quote" if None in constraint._program.quoted else "a text constraint"
    if not _is_text(schema, definitions, set()):
        raise ConstraintError(
            f"{scope.path}: {name} cannot be enforced on a type that JSON does not write as a string.\n"
            "Put it on the str itself, as in list[Annotated[str, constraint]]."
        )
    try:
        return {"allOf": [schema, {STRING_SET: _strings_of(constraint)}]}
    except (ConstraintError, LimitError) as error:
        raise type(error)(f"{scope.path}: {error}") from None


def _is_text(schema: Any, definitions: dict[str, Schema], entered: set[str]) -> bool:
    """Whether each of its values is a string or null."""
    if not isinstance(schema, dict):
        return not schema
    if "$ref" in schema:
        name = schema["$ref"].removeprefix("#/$defs/")
        return name not in entered and _is_text(definitions.get(name, True), definitions, entered | {name})
    return (
        schema.get("type") in ("string", "null")
        or all(isinstance(value, str | None) for value in schema.get("enum", [0]))
        or all(_is_text(option, definitions, entered) for option in schema.get("anyOf", [True]))
        or any(_is_text(part, definitions, entered) for part in schema.get("allOf", []))
    )


def _strings_of(constraint: Constraint[Any]) -> StringSet:
    root = constraint._root
    if type(root) is Lexeme and root.quoting is not None:
        return StringSet(last_steps=frozenset({_Quoted(root.quoting.source)}))
    if None in constraint._program.quoted:
        raise ConstraintError("lx.Quote cannot stand inside another constraint on a field. Use lx.quote(source) there.")
    if type(root) is Literals:
        return StringSet.of(root.options)
    found = components((root,), nodes.children)
    for node in (member for members, _ in found for member in members):
        if type(node) is nodes.Token and (node.negated or not node.or_text):
            raise ConstraintError(f"the token {node.which!r} cannot stand inside a JSON string. Write it as text.")
        if type(node) is Lexeme and node.max_tokens is not None:
            raise ConstraintError("thinking's max_tokens cannot be enforced inside a JSON string.")
    if all(not cyclic and _is_regular(members[0]) for members, cyclic in found):
        strings = StringSet.matching((root.source if type(root) is Lexeme else None) or root)
        if not any(condition.bounded.is_too_large for condition in strings.conditions):
            return strings
    return StringSet(last_steps=frozenset({_Respelled(constraint, _respelled(root))}))


def _is_regular(node: Node) -> bool:
    return type(node) in _REGULAR or (type(node) is Lexeme and node.spelling is Spelling.TEXT)


@dataclass(frozen=True)
class _Quoted:
    source: str | None

    def accepts(self, text: str) -> bool:
        if self.source is None:
            raise ConstraintError("lx.Quote cannot be combined with a fixed list of values. Use lx.choice for it.")
        return bool(text) and text in self.source

    def narrow(self, node: Node, is_free: bool) -> Node:
        if isinstance(node, Literal | Literals):
            texts = (node.text,) if isinstance(node, Literal) else node.options
            node = Lexeme(determinize(Literals(tuple(map(json.loads, texts)))), Spelling.JSON_CANONICAL)
        if not isinstance(node, Lexeme):
            raise LimitError("a quote cannot be combined with a pattern whose automaton is too large to build.")
        return quoting(node, self.source)


@dataclass(frozen=True)
class _Respelled:
    constraint: Constraint[Any]
    node: Node

    def accepts(self, text: str) -> bool:
        return self.constraint.matches(text)

    def narrow(self, node: Node, is_free: bool) -> Node:
        if not is_free:
            raise ConstraintError(
                "a recursive, dynamic or very large constraint on a string cannot be combined with min_length, "
                "max_length, a pattern, a format or declared keys. Write those into the constraint."
            )
        return self.node


def _respelled(root: Node) -> Node:
    builder = Builder()
    plain = _DynamicKeeper(root, builder, approximate=False).run()
    return IMPOSSIBLE if plain is IMPOSSIBLE else fuse(json_string_of(plain, Spelling.JSON_CANONICAL), builder)


class _DynamicKeeper(Expander):
    """Makes a grammar plain, except that a dynamic part stays, and offers its options escaped."""

    def _dynamic(self, node: nodes.Dynamic) -> Node:
        return replace(node, next_options=partial(_escaped_options, node.next_options))


def _escaped_options(next_options: NextOptions, escaped: str) -> Iterable[str] | None:
    options = next_options(json.loads(f'"{escaped}"'))
    return options and [json.dumps(option, ensure_ascii=False)[1:-1] for option in options]
