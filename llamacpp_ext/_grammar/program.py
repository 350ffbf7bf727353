"""Flattens a grammar to the program that the C core reads. `native/grammar/program.h` describes the format.

Nodes are numbered in the order they are met, so one loop does the work and no depth of nesting matters.
"""

from __future__ import annotations

import json
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, count, filterfalse, groupby, islice
from typing import Any, NamedTuple

from .._errors import ConstraintError, LimitError
from . import nodes
from .automaton import Automaton
from .nodes import MAX_COUNT, Node

NextOptions = Callable[[str], Iterable[str] | None]

_NONE = 0xFFFFFFFF
_LITERALS, _LEXEME, _TOKEN, _DYNAMIC, _SEQUENCE, _ALTERNATION, _REPEAT, _SEPARATED, _DISTINCT, _GRAPH = range(10)
_LIST, _FRESH = range(10, 12)
_IS_CHECKED, _MAY_RUN_OUT, _IS_COUNTED = 1, 2, 4
_LONGEST_PLAIN_RUN = 24
"""A state has an item for each optional member that may come next, so a longer run of them becomes a list."""


class Program(NamedTuple):
    data: bytes
    callbacks: tuple[NextOptions, ...]
    names_token_ids: bool
    quoted: tuple[str | None, ...] = ()
    """The sources of its quotes. None is that of a quote which still waits for one."""
    has_preferences: bool = False


def flatten(root: Node, *, lenient: bool = False) -> Program:
    """A `lenient` program is for reading texts, and allows the repeats that are valid."""
    return _Writer(lenient).write(root)


def pack_strings(strings: Collection[str]) -> bytes:
    """UTF-8 with 0xFF, which UTF-8 never holds, between the strings."""
    if all(map(str.isascii, strings)):  # A byte a character throughout, with no error handler to call.
        return "\xff".join(strings).encode("latin-1")
    return "\udcff".join(strings).encode("utf-8", "surrogateescape")


def ask_options(next_options: NextOptions, text: str) -> tuple[str, ...]:
    """The checked answer of a `dynamic` callback, in which "" stands for the end."""
    answer = next_options(text)
    if answer is None:
        return ("",)
    options = checked_options(answer, f"next_options({text!r})")
    if not options:
        raise ConstraintError(f"next_options({text!r}) returned no options. Return None to end the text there.")
    return options


def checked_options(options: object, place: str) -> tuple[str, ...]:
    if isinstance(options, str | bytes) or not isinstance(options, Iterable):
        raise ConstraintError(f"{place}: expected a list of strings, got {options!r:.80}. Write one option as [text].")
    listed = tuple(options)
    try:
        "".join(filterfalse(str.isascii, listed)).encode()
    except (TypeError, UnicodeEncodeError):
        for index, option in enumerate(listed):
            if not isinstance(option, str):
                raise ConstraintError(f"{place}: option {index} is {option!r:.80}, not a string.") from None
            if any("\ud800" <= character <= "\udfff" for character in option):
                raise ConstraintError(f"{place}: option {index} holds a lone surrogate, which is not text.") from None
    return listed


@dataclass(eq=False, slots=True)
class _Run:
    """One or more of `members`, in order, with `separator` between."""

    members: tuple[Node, ...]
    separator: Node


def _numbering() -> defaultdict[Any, int]:
    """Numbers each key when it is first looked up."""
    return defaultdict(count().__next__)


def _as_numbered(numbers: dict[Any, int]) -> Iterator[list[Any]]:
    """The keys in batches, with those that are added meanwhile."""
    done = 0
    while new := len(numbers) - done:
        done += new
        yield [*islice(reversed(numbers), new)][::-1]


class _Writer:
    def __init__(self, lenient: bool) -> None:
        self.lenient = lenient
        self.has_preferences = False
        self.fresh_flags: list[int] = []
        """Their places among the words."""
        self.words: list[int] = []
        self.strings: list[str] = []
        self.numbers = _numbering()
        self.automata = _numbering()
        self.callbacks: list[NextOptions] = []
        self.names_token_ids = False
        self.quoted: dict[str | None, None] = {}
        self.tails: dict[tuple[Node, ...], Node] = {}
        self.endings: dict[tuple[str, ...], Node] = {}

    def write(self, root: Node) -> Program:
        words, strings, number = self.words, self.strings, self.numbers.__getitem__
        number(root)
        for node in chain.from_iterable(_as_numbered(self.numbers)):
            kind = type(node)
            if kind is nodes.Literal:
                words += (_LITERALS, 1)
                strings.append(node.text)
            elif kind is nodes.Sequence:
                words += (_SEQUENCE, len(node.parts))
                words += map(number, node.parts)
            elif kind is nodes.Rule:
                words += (_SEQUENCE, 1, number(node.body))
            else:
                _WRITERS[kind](self, node)
        for place in self.fresh_flags if self.quoted else ():
            words[place] |= _MAY_RUN_OUT  # A string may have become a quote since its Fresh node was made.
        header = [len(self.numbers), len(self.automata), len(strings)]
        parts = (array("I", header + words).tobytes(), *self.automata, pack_strings(strings))
        return Program(
            b"".join(parts), tuple(self.callbacks), self.names_token_ids, tuple(self.quoted), self.has_preferences
        )

    def write_children(self, children: tuple[Node | _Run, ...]) -> None:
        self.words.append(len(children))
        self.words += map(self.numbers.__getitem__, children)

    def write_literals(self, node: nodes.Literals) -> None:
        self.words += (_LITERALS, len(node.options))
        self.strings += node.options

    def write_char_set(self, node: nodes.CharSet) -> None:
        self.write_lexeme(nodes.Lexeme(_one_of(node.ranges)))

    def write_lexeme(self, node: nodes.Lexeme) -> None:
        counts_tokens = node.max_tokens is not None
        most = node.max_tokens if counts_tokens else node.max_length
        low, high = _counts(node.min_length, most) if node.min_length or most is not None else (0, _NONE)
        automaton = self.automata[node.automaton.data]
        self.words += (_LEXEME, automaton, node.spelling, counts_tokens, low, high, len(node.excluded))
        if node.quoting is not None:
            self.quoted[node.quoting.source] = None
        if node.excluded:
            self.strings += map(json.encoder.encode_basestring, node.excluded)

    def write_token(self, node: nodes.Token) -> None:
        if isinstance(node.which, str):
            self.words += (_TOKEN, node.negated, node.or_text, _NONE, _NONE)
            self.strings.append(node.which)
        else:
            self.words += (_TOKEN, node.negated, False, *(min(token, MAX_COUNT) for token in node.which))
            self.names_token_ids = True

    def write_dynamic(self, node: nodes.Dynamic) -> None:
        self.words += (_DYNAMIC, len(self.callbacks), "" in ask_options(node.next_options, ""))
        self.callbacks.append(node.next_options)

    def write_alternation(self, node: nodes.Alternation) -> None:
        self.words.append(_ALTERNATION)
        self.write_children(node.options)

    def write_repeat(self, node: nodes.Repeat) -> None:
        if type(node.body) is nodes.CharSet:
            run = _run_of(node.body.ranges)
            self.write_lexeme(nodes.Lexeme(run, min_length=node.min, max_length=node.max))
        else:
            self.words += (_REPEAT, *_counts(node.min, node.max))
            self.write_children((node.body,))

    def write_separated(self, node: nodes.Separated) -> None:
        rest = () if node.rest is None else (node.rest,)
        members, required = (node.members, node.required) if len(node.members) <= _LONGEST_PLAIN_RUN else _runs(node)
        children = map(self.numbers.__getitem__, (node.separator, *members, *rest))
        self.words += (_SEPARATED, node.nonempty, len(rest), 1 + len(members) + len(rest), *children, *required)

    def write_run(self, node: _Run) -> None:
        self.words += (_LIST, 1, _NONE, True, False)
        self.write_children((node.separator, *map(self.write_head, node.members)))
        self.words += (False,) * len(node.members)

    def write_distinct(self, node: nodes.Distinct) -> None:
        rest = node.rest if len(node.rest) < 2 else (nodes.Alternation(node.rest),)
        self.words += (_LIST, *_counts(node.min, node.max), False, len(rest))
        self.write_children((node.separator, *map(self.write_head, node.parts), *rest))
        self.words += node.required or (False,) * len(node.parts)

    def write_head(self, part: Node) -> Node:
        """Writes the literal with which every text of a list's part begins, and returns the node for the remainder."""
        first, *others = part.parts if type(part) is nodes.Sequence and part.parts else (part,)
        head = first.text if type(first) is nodes.Literal else ""
        if type(first) is nodes.Literals and (head := _common_start(first.options)):
            endings = tuple(option[len(head) :] for option in first.options)
            others.insert(0, self.endings.setdefault(endings, nodes.Literals(endings)))
        self.strings.append(head)
        if not head:
            return part
        tail = tuple(others)
        return self.tails.get(tail) or self.tails.setdefault(tail, nodes.Sequence(tail))

    def write_fresh(self, node: nodes.Fresh) -> None:
        self.has_preferences |= node.is_preference
        if node.is_preference and self.lenient:
            self.words += (_SEQUENCE, 0)
        else:
            self.fresh_flags.append(len(self.words) + 1)
            self.words += (_FRESH, _IS_CHECKED | _MAY_RUN_OUT * node.may_run_out | _IS_COUNTED * node.is_counted, 0)

    def write_graph(self, node: nodes.Graph) -> None:
        states = _numbering()
        states[0]
        ends = [states[end] for source, _, target in node.edges for end in (source, target)]
        accepting = set(node.accepting)
        self.words += (_GRAPH, len(states))
        self.write_children(nodes.children(node))
        self.words += ends
        self.words += (state in accepting for state in states)


_WRITERS: dict[type, Callable[[_Writer, Any], None]] = {
    nodes.Literals: _Writer.write_literals,
    nodes.CharSet: _Writer.write_char_set,
    nodes.Lexeme: _Writer.write_lexeme,
    nodes.Token: _Writer.write_token,
    nodes.Dynamic: _Writer.write_dynamic,
    nodes.Alternation: _Writer.write_alternation,
    nodes.Repeat: _Writer.write_repeat,
    nodes.Separated: _Writer.write_separated,
    nodes.Distinct: _Writer.write_distinct,
    nodes.Fresh: _Writer.write_fresh,
    _Run: _Writer.write_run,
    nodes.Graph: _Writer.write_graph,
}


def _runs(node: nodes.Separated) -> tuple[tuple[Node | _Run, ...], tuple[bool, ...]]:
    """The members and whether each is required, with each long run of optional ones as a single member."""
    members: list[Node | _Run] = []
    required: list[bool] = []
    for is_required, group in groupby(zip(node.required, node.members, strict=True), lambda pair: pair[0]):
        run = tuple(member for _, member in group)
        is_long = not is_required and len(run) > _LONGEST_PLAIN_RUN and all(map(_has_head, run))
        members += (_Run(run, node.separator),) if is_long else run
        required += (is_required,) * (len(members) - len(required))
    return tuple(members), tuple(required)


def _common_start(texts: tuple[str, ...]) -> str:
    first, last = min(texts, default=""), max(texts, default="")
    return next((first[:end] for end, letter in enumerate(first) if letter != last[end]), first)


def _has_head(member: Node) -> bool:
    first = member.parts[0] if type(member) is nodes.Sequence and member.parts else member
    return type(first) is nodes.Literal and bool(first.text)


def _counts(low: int, high: int | None) -> tuple[int, int]:
    if low > MAX_COUNT:
        raise LimitError(f"A minimum count of {low} is above the limit of {MAX_COUNT}.")
    return low, _NONE if high is None else min(high, MAX_COUNT)


@lru_cache(maxsize=1024)
def _one_of(ranges: tuple[tuple[int, int], ...]) -> Automaton:
    return Automaton.from_states([(False, [(low, high, 1) for low, high in ranges]), (True, [])])


@lru_cache(maxsize=1024)
def _run_of(ranges: tuple[tuple[int, int], ...]) -> Automaton:
    return Automaton.from_states([(True, [(low, high, 0) for low, high in ranges])])
