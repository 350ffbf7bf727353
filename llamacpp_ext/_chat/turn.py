"""The assistant's whole turn as one constraint: thoughts, then an answer or calls, with the model's own delimiters."""

from __future__ import annotations

import random
import string
import weakref
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

from .._automata import ANY_TEXT, determinize, difference, intersect
from .._automata.expression import ANY_CHARACTERS
from .._compose.parts import first_valid, text_scanner
from .._compose.tags import before_partial, delimiter, gap, text_before
from .._constraint import Constraint
from .._engine.scanner import Scanner
from .._errors import ParseError
from .._grammar import nodes
from .._grammar.constructors import alternation, optional, sequence
from .._partial_json import partial_value
from .._places import Place, json_places, text_places
from .calls.calls import ID_LENGTH, CallsConstraint, WrittenCall
from .markup import tags, without_start
from .reply import ToolCall

_LONGEST_GAP = 4


@dataclass(frozen=True)
class Shape:
    """What is left for the model to write after its prompt."""

    answer: Constraint[Any] | None = None
    """None is free text."""
    calls: CallsConstraint | None = None
    must_call: bool = False
    lead: str = ""
    """Text that comes first, because it could not be added to the prompt."""
    closing: str = ""
    """What ends the thoughts. Empty if there are none."""
    thought_limit: int | None = None
    header: str = ""
    footer: str = ""
    reserved: tuple[str, ...] = ()
    """Markers that free text does not hold."""
    openings: tuple[str, ...] = ()
    """Markers that free text does not begin with."""
    special: Collection[str] | None = field(default=None, compare=False)


class Parts(NamedTuple):
    """A turn's text, or a beginning of it, taken apart. The answer, or the content and calls, are `text[start:end]`."""

    reasoning: str | None
    start: int
    end: int
    content: str = ""
    calls: tuple[WrittenCall, ...] = ()


class Turn(Constraint[Any]):
    """Its value is the answer's, or None if the model calls tools. It lives for one call, and is never pickled."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        calls = shape.calls
        self.end_of_thoughts = _first_tag(shape.closing)
        self._marker = calls.marker if calls and shape.answer is None and not shape.header else ""
        """What ends free text and begins the calls, in a format where they can follow it."""
        self.answer = shape.answer or self._free_text()
        # Through a proxy, since a cycle would keep the turn's tables until the next full collection.
        self.parts = lru_cache(2)(partial(Turn._parts, weakref.proxy(self)))

        footer = optional(sequence(gap(2), self._text(shape.footer.strip()))) if shape.footer else nodes.EMPTY
        if calls is not None and shape.must_call:
            body = calls._root
        elif calls is not None and self._marker:
            body = sequence(self.answer._root, alternation(footer, calls._root))
        else:
            answering = sequence(self._text(shape.header), self.answer._root, footer)
            body = alternation(answering, *([calls._root] if calls else []))
        super().__init__(sequence(self._text(shape.lead), self._thoughts(), body))

    def is_free_text(self, text: str) -> bool:
        """Whether `text` ends in an answer that is free, and so is a result wherever a host cuts it."""
        return self.shape.answer is None and self.matches(text) and not self.parts(text, True).calls

    def _text(self, text: str) -> nodes.Node:
        return delimiter(text, self.shape.special)

    def _thoughts(self) -> nodes.Node:
        shape, end = self.shape, self.end_of_thoughts
        if not shape.closing:
            return nodes.EMPTY
        thoughts = nodes.Lexeme(text_before(end), max_tokens=shape.thought_limit, name="thoughts")
        return sequence(
            nodes.EMPTY if shape.thought_limit == 0 else thoughts,
            # A model whose tag is a control token may still spell it out, and must then go on to the answer.
            alternation(self._text(end), nodes.Literal(end)),
            self._text(without_start(shape.closing, end).rstrip()),
            nodes.EMPTY if shape.header else gap(_LONGEST_GAP),
        )

    def _free_text(self) -> Constraint[Any]:
        shape, texts = self.shape, ANY_TEXT
        for end in filter(None, {*shape.reserved, self._marker, _first_tag(shape.footer)}):
            texts = intersect(texts, text_before(end))
        starts: list[nodes.Node] = list(map(nodes.Literal, shape.openings))
        if shape.calls and not shape.header and not self._marker:
            starts.append(shape.calls.beginning)
        beginnings = sequence(gap(_LONGEST_GAP), alternation(*starts), ANY_CHARACTERS)
        return _Text(nodes.Lexeme(difference(texts, determinize(beginnings)) if starts else texts, name="text"))

    def _parts(self, text: str, is_whole: bool) -> Parts:
        shape = self.shape
        start, reasoning = min(len(shape.lead), len(text)), None
        if shape.closing:
            thoughts, is_closed, _ = text[start:].partition(self.end_of_thoughts)
            reasoning = (thoughts if is_closed else before_partial(thoughts, self.end_of_thoughts)).strip()
            closing = shape.closing.strip()
            start += len(thoughts) + len(closing)
            if not is_closed or start > len(text):
                return Parts(reasoning, len(text), len(text))
            if not shape.header:
                start += self._gap_at(text[start:], is_whole)
        return self._body(text, start, is_whole)._replace(reasoning=reasoning)

    def _gap_at(self, text: str, is_whole: bool) -> int:
        """How much of the whitespace that `text` begins with is no part of the answer."""
        space = len(text) - len(text.lstrip())
        if self.shape.answer is None or not text.strip():
            return space
        fitting = (size for size in range(space, -1, -1) if self._may_be_answer(text[size:], is_whole))
        return next(fitting, space)

    def _body(self, text: str, start: int, is_whole: bool) -> Parts:
        shape, body = self.shape, text[start:]
        if self._marker and not shape.must_call:
            content, found, rest = body.partition(self._marker)
            if not found or shape.footer.strip().startswith(found + rest):
                return self._answer(text, start, is_whole)
            calls = self._read_calls(found + rest, is_whole)
            return Parts(None, start + (0 if content.strip() else len(content)), len(text), content.rstrip(), calls)
        is_calling = shape.calls is not None and _fits(shape.calls._scanner, body, is_whole)
        if shape.must_call or (is_calling and is_whole) or (is_calling and not self._may_be_answer(body, False)):
            return Parts(None, len(text) - len(body.lstrip()), len(text), "", self._read_calls(body, is_whole))
        if is_calling or len(body) < len(shape.header):
            return Parts(None, len(text), len(text))
        return self._answer(text, start + len(shape.header), is_whole)

    def _answer(self, text: str, start: int, is_whole: bool) -> Parts:
        answer = self._without_footer(text[start:], is_whole)
        content = answer
        if not is_whole and self._marker:
            # Whitespace before a call is no content, and is held back until it is clear that none follows.
            answer = before_partial(answer, self._marker)
            content = answer.rstrip()
        return Parts(None, start, start + len(answer), content)

    def _without_footer(self, text: str, is_whole: bool) -> str:
        footer = self.shape.footer.strip()
        shorter = text.removesuffix(footer)
        if not footer or (shorter == text and is_whole):
            return text
        if not is_whole:
            return before_partial(shorter, footer).rstrip()
        options = (shorter.rstrip(), shorter[:-1], shorter)
        return next(
            (option for option in options if shorter.startswith(option) and self._is_answer(option, shorter)), text
        )

    def _is_answer(self, text: str, with_gap: str) -> bool:
        return not with_gap[len(text) :].strip() and self._answer_scanner.mismatch(text) is None

    def _may_be_answer(self, text: str, is_whole: bool) -> bool:
        header = self.shape.header
        if not text.startswith(header):
            return not is_whole and header.startswith(text)
        return _fits(self._answer_scanner, self._without_footer(text[len(header) :], is_whole), is_whole)

    @cached_property
    def _answer_scanner(self) -> Scanner:
        return text_scanner(self.answer)

    @cached_property
    def _text_scanner(self) -> Scanner:
        return text_scanner(self)

    def _read_calls(self, text: str, is_whole: bool) -> tuple[WrittenCall, ...]:
        return () if self.shape.calls is None else tuple(self.shape.calls.read(text, is_whole=is_whole))

    def _value(self, text: str) -> Any:
        parts = self.parts(text, True)
        return None if parts.calls else first_valid([parts.content], self.answer._value, text)

    def _partial_reader(self) -> Callable[[str], Any]:
        """Its value is None until the answer begins."""
        read = self.answer._partial_reader()
        return lambda text: (
            read(parts.content) if (parts := self.parts(text, False)).content and not parts.calls else None
        )

    @property
    def _holds_json(self) -> bool:
        return self.answer._holds_json or (self.shape.calls is not None and self.shape.calls._holds_json)

    def _places(self, text: str) -> list[Place]:
        """Those of a call's arguments begin with the call's index, where the arguments are JSON."""
        is_whole = _fits(self._text_scanner, text, True)
        parts = self.parts(text, is_whole)
        if parts.calls and self.shape.calls is not None and self.shape.calls._holds_json:
            places = [Place("", "parts", parts.start, parts.end, parts.start, is_whole)]
            for index, call in enumerate(parts.calls):
                places += (each.inside(f"/{index}", len(text) - call.distance) for each in json_places(call.arguments))
            return places
        shown = text[parts.start : parts.end]
        places = text_places(shown) if parts.calls else self.answer._places(shown) if shown else []
        return [place.inside("", parts.start) for place in places]


class CallReader:
    """Makes the `ToolCall`s of one output. Each keeps its id while a stream grows."""

    def __init__(self, tools: Mapping[str, Constraint[Any]]) -> None:
        self._tools = tools
        self._ids: list[str] = []

    def __call__(self, written: tuple[WrittenCall, ...], *, is_whole: bool) -> list[ToolCall]:
        calls = []
        for index, (name, own_id, text, _) in enumerate(written):
            if index == len(self._ids):
                self._ids.append(own_id if own_id and own_id not in self._ids else _new_id())
            arguments = self._whole_arguments(name, text) if is_whole else partial_value(text) or {}
            calls.append(ToolCall(self._ids[index], name, arguments, text))
        return calls

    def _whole_arguments(self, name: str, text: str) -> Any:
        try:
            return self._tools[name].parse(text)
        except ParseError as error:
            raise ParseError(f"The arguments of {name}: {error}", text) from error.__cause__


class _Text(Constraint[str]):
    def _value(self, text: str) -> str:
        return text


def _new_id() -> str:
    return "".join(random.SystemRandom().choices(string.ascii_letters + string.digits, k=ID_LENGTH))


def _first_tag(text: str) -> str:
    """A delimiter up to the end of its first tag, or all of it if it has none."""
    return next((text[: tag.end()] for tag in tags(text)), text).strip()


def _fits(scanner: Scanner, text: str, is_whole: bool) -> bool:
    fault = scanner.mismatch(text)
    return fault is None or (not is_whole and fault.offset == len(text))
