"""What one call asks of a chat model: the messages and variables for its template, and the turn that follows them.

The state in which a template leaves the turn is read from the end of the real prompt. Whatever must come next, such as
a header or the end of open thoughts, is added to the prompt, so that it costs none of the budget.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple

from .._compose.parts import text_scanner
from .._compose.thinking import leading_thinking
from .._constraint import Constraint
from .._engine.token_roles import VISIBLE_TAGS
from .._errors import ConstraintError
from .calls.calls import CallsConstraint
from .formats import FALLBACK_THOUGHTS, Format, Thoughts
from .markup import ends_with, marker, starts_with, tags, without_end, without_start
from .messages import NO_CALLS, for_template, tool_instruction, with_instruction
from .options import ChatOptions
from .probe.format import format_of
from .template import Message, Template
from .turn import Shape, Turn


class Placement(NamedTuple):
    """The prompt loses its last `cut` characters and gains `added`. Then the model writes `constraint`."""

    cut: int
    added: str
    constraint: Constraint[Any] | None


class Plan:
    """`special` are the spellings of the vocabulary's control tokens, or None if they are not known."""

    def __init__(
        self,
        template: Template | None,
        answer: Constraint[Any] | None,
        options: ChatOptions,
        variables: Mapping[str, Any],
        special: Collection[str] | None,
    ) -> None:
        self.template, self.answer, self.options = template, answer, options
        self._variables, self._special = variables, special
        self._turn = cache(Turn)
        self._explicit = None if answer is None else leading_thinking(answer)
        if self._explicit is not None and options.thinking:
            raise ConstraintError("The spec is an lx.thinking already. Pass its answer with thinking=, or drop that.")

    @cached_property
    def format(self) -> Format:
        return format_of(self.template)

    @cached_property
    def thinks(self) -> bool:
        """Whether the turn begins with thoughts. A variable of the template may ask for them too."""
        if self.options.thinking is not None or self._explicit is not None or self.format.thoughts is None:
            return bool(self.options.thinking)
        return not self.spec_has_format and any(self._variables.get(name) is True for name in self.format.switches)

    @cached_property
    def spec_has_format(self) -> bool:
        """Whether the spec itself spells out the model's thoughts or header, so that nothing must be added."""
        if self.answer is None or self.options.thinking or self.options.callable:
            return False
        thoughts = self.format.thoughts
        if self._explicit is not None and thoughts is not None and marker(thoughts.closing) in self._explicit.end:
            return True
        return self._ends_thoughts or self._opens_format

    @cached_property
    def _opens_format(self) -> bool:
        starts = (self.format.thoughts.opening if self.format.thoughts else "", self.format.header)
        return self.answer is not None and any(_begins_with(self.answer, start) for start in starts)

    @cached_property
    def _ends_thoughts(self) -> bool:
        """Whether the spec was written to go on inside open thoughts. JSON that quotes their end is not."""
        thoughts = self.format.thoughts
        if self.answer is None or thoughts is None or self._explicit is not None or self._opens_format:
            return False
        shortest = "" if self.answer._program.callbacks else text_scanner(self.answer).shortest() or ""
        return marker(thoughts.closing) in shortest and not shortest.lstrip().startswith(("{", '["', '"'))

    @property
    def leaves_raw_prompts(self) -> bool:
        return self._explicit is None and not self.options.thinking and self.options.tools is None

    def for_template(self, messages: list[Message]) -> tuple[list[Message], dict[str, Any]]:
        """The messages as the template takes them, and its variables."""
        format, tools = self.format, self.options.tools
        switches = dict.fromkeys(format.switches, self.thinks or self.spec_has_format)
        variables: dict[str, Any] = {**dict.fromkeys(format.blanks, ""), **switches, **self._variables}
        messages = for_template(messages, format)
        instructions = []
        if tools is not None:
            listed = self._listed_tools
            variables |= {} if listed is None else {"tools": listed}
            if self.options.callable:
                several = self.options.several
                instructions.append(
                    tool_instruction(tools.definitions, format, are_listed=bool(listed), several=several)
                )
            else:
                instructions.append(NO_CALLS)
        if self.thinks:
            instructions.append(self._thoughts.instruction)
        return with_instruction(messages, "\n\n".join(filter(None, instructions)), format.habits), variables

    def place(self, ending: str, *, is_chat: bool, can_edit: bool) -> Placement:
        """`ending` is the end of the prompt. A raw prompt is left as it is, unless thinking is asked for."""
        # transformers goes on with the last message if it is told to add no generation prompt.
        is_chat = is_chat and self._variables.get("add_generation_prompt", True)
        if (not is_chat and not self.options.thinking and not self.options.tools) or self.spec_has_format:
            return self._for_own_format(ending, is_chat, can_edit)
        cut, lead = self._into_thoughts(ending, can_edit) if self.thinks else (0, self._past_thoughts(ending))
        return self._placed(cut, lead, self._shape, can_edit)

    def after_thoughts(self) -> Placement:
        """For a prompt that has been made to end in the model's finished thoughts."""
        return self._placed(0, self._shape.closing, replace(self._shape, closing=""), True)

    def thoughts_in(self, prompt: str) -> str:
        """The open or empty thoughts that a prompt ends with."""
        thoughts = self.format.thoughts
        ends = (end for end in ((thoughts.opening, thoughts.closed) if thoughts else ()) if ends_with(prompt, end))
        return next((prompt[-_length_of(end, prompt) :] for end in ends), "")

    @cached_property
    def visible_markers(self) -> tuple[str, ...]:
        """Those of the template's that llama.cpp gives as text, although no answer should hold them."""
        source = "" if self.template is None else self.template.source
        if not any(tag in source for tag in VISIBLE_TAGS) or self.spec_has_format:
            return ()
        return tuple(tag for tag in (*VISIBLE_TAGS, "<|end|>") if tag in source)

    def _placed(self, cut: int, lead: str, shape: Shape, can_edit: bool) -> Placement:
        if not shape.closing and shape.calls is None:
            lead, shape = lead + shape.header, replace(shape, header="")
        if not shape.header:
            lead = lead.rstrip(" ")  # A space belongs to the token that follows it.
        if not can_edit and lead.strip():
            shape = replace(shape, lead=lead)
        is_plain = not (shape.closing or shape.calls or shape.footer or shape.lead or self.options.tools)
        return Placement(cut, lead if can_edit else "", self.answer if is_plain else self._turn(shape))

    @property
    def _thoughts(self) -> Thoughts:
        return self.format.thoughts or FALLBACK_THOUGHTS

    @cached_property
    def _shape(self) -> Shape:
        format, options = self.format, self.options
        special = None if self._special is None else {*self._special, *self.visible_markers}
        calls = None
        if options.tools is not None and options.callable:
            tools = {name: options.tools.arguments[name] for name in options.callable}
            style = replace(format.calls, other_first=None) if options.must_call else format.calls
            calls = CallsConstraint(style, tools, special, several=options.several)
        is_native = format.thoughts is not None
        reserved = [marker(format.calls.first)] if options.tools is not None and not format.header else []
        openings = [tag[0] for tag in tags(self._thoughts.opening)[:1] if is_native and not format.header]
        if calls is None:
            # A model that wants to call and may not would spell something like the marker, if that is text to it.
            openings += ["<" for each in reserved if each.startswith("<") and each not in (special or ())]
        return Shape(
            answer=self.answer,
            calls=calls,
            must_call=options.must_call,
            closing=self._thoughts.closing if self.thinks else "",
            thought_limit=options.thought_limit,
            header=format.header,
            footer=format.footer or (self._thoughts.footer if self.thinks else ""),
            reserved=tuple(reserved),
            openings=tuple(openings),
            special=special,
        )

    @cached_property
    def _listed_tools(self) -> list[Message] | None:
        """The definitions in a form that the template can list, or None if there is none."""
        if self.template is None or self.options.tools is None or not self.format.habits.lists_tools:
            return None
        definitions = self.options.tools.definitions
        question = [{"role": "user", "content": "?"}]
        attempts = (definitions, [_filled_in(each) for each in definitions])
        return next((each for each in attempts if self.template.render(question, {"tools": each}) is not None), None)

    def _into_thoughts(self, ending: str, can_edit: bool) -> tuple[int, str]:
        thoughts = self._thoughts
        if self.format.thoughts is None:
            return 0, self.format.skipping + thoughts.opening
        if ends_with(ending, thoughts.opening):
            return 0, ""
        is_closed = can_edit and ends_with(ending, thoughts.closed)
        return _length_of(thoughts.closed, ending) if is_closed else 0, thoughts.opening

    def _past_thoughts(self, ending: str) -> str:
        thoughts, skipping = self.format.thoughts, self.format.skipping
        if thoughts is not None and ends_with(ending, thoughts.opening):
            closed = next((each for each in (skipping, thoughts.closed) if starts_with(each, thoughts.opening)), None)
            return thoughts.closing if closed is None else without_start(closed, thoughts.opening)
        if thoughts is not None and ends_with(ending, thoughts.closed):
            return without_start(skipping, thoughts.closed) if starts_with(skipping, thoughts.closed) else ""
        return "" if ends_with(ending, skipping) else skipping

    def _for_own_format(self, ending: str, is_chat: bool, can_edit: bool) -> Placement:
        """A tag that both the prompt and the spec have is taken from the prompt, and one that neither has is added."""
        explicit, thoughts = self._explicit, self.format.thoughts if is_chat else None
        if (explicit is not None and explicit.start is None) or self._ends_thoughts:
            cut, lead = self._into_thoughts(ending, can_edit) if thoughts is not None and can_edit else (0, "")
            return Placement(cut, lead, self.answer)
        starts = [
            *([explicit.start or ""] if explicit else []),
            *([thoughts.opening, thoughts.closed] if thoughts else []),
        ]
        doubled = next((start for start in starts if ends_with(ending, start)), None)
        if doubled is not None and can_edit:
            return Placement(_length_of(doubled, ending), "", self.answer)
        if doubled is not None and explicit is not None and explicit is self.answer:
            return Placement(0, "", explicit.opened())
        return Placement(0, "", self.answer)


def _length_of(end: str, text: str) -> int:
    """How many characters at the end of `text` spell `end`, in whatever whitespace."""
    return len(text) - len(without_end(text, end))


def _begins_with(constraint: Constraint[Any], start: str) -> bool:
    """Whether `constraint` names `start` as a beginning, and does not just allow it among any text."""
    start = start.strip()
    with suppress(ConstraintError):  # A grammar that names tokens by id has no texts to look at.
        faults = [constraint._scanner.mismatch(text) for text in (start, start[:-1] + "~") if start]
        return [fault is None or fault.offset == len(start) for fault in faults] == [True, False]
    return False


def _filled_in(definition: Message) -> Message:
    """With the type and the description that some templates expect of every parameter."""
    function = definition["function"]
    parameters = function["parameters"]

    def filled(schema: Any) -> Any:
        schema = schema if isinstance(schema, Mapping) else {}
        options = [schema, *schema.get("anyOf", ())]
        kinds = [kind for each in options if isinstance(each, Mapping) for kind in _as_list(each.get("type"))]
        kind = next((kind for kind in kinds if kind != "null"), "object" if "$ref" in schema else "string")
        inner = {"items": filled(schema.get("items"))} if kind == "array" else {}
        return {"description": "", **schema, "type": kind, **inner}

    properties = {name: filled(schema) for name, schema in parameters.get("properties", {}).items()}
    parameters = {"required": [], **parameters, "properties": properties}
    return definition | {"function": function | {"parameters": parameters}}


def _as_list(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]
