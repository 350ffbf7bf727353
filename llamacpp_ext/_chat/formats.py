"""What is known about a template's format. Delimiters are text, in which the slots of `markup` may stand.

A turn is `skipping` or else `opening` thoughts `closing`; then `header` answer `footer`, or else the calls.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from .markup import NAME


@dataclass(frozen=True)
class Thoughts:
    opening: str
    closing: str
    closed: str = ""
    """What the template adds to its prompt when thinking is switched off."""
    instruction: str = ""
    """What a model is told if the format is not its own."""
    footer: str = ""
    """What follows an answer only when thoughts precede it."""


@dataclass(frozen=True)
class Notation:
    """How arrays and objects are written. The default is JSON."""

    quotes: tuple[str, str] = ('"', '"')
    has_bare_keys: bool = False
    constants: tuple[str, str, str] = ("true", "false", "null")


@dataclass(frozen=True)
class Tagged:
    """Arguments that are written one by one: before, key, middle, value, after."""

    before: str
    middles: tuple[tuple[str, str], ...]
    """For each kind of JSON value. Some formats state the kind there."""
    after: str
    after_string: str
    has_raw_strings: bool
    """Whether a string stands as it is, up to `after_string`. Otherwise it is quoted as in `notation`."""
    separator: str
    constants: tuple[str, str, str]
    notation: Notation


@dataclass(frozen=True)
class Calls:
    """`first` arguments `tail`, then any number of `following` arguments `tail`, then `end`."""

    first: str
    tail: str
    following: str | None
    """None if a turn has one call at most."""
    end: str = ""
    first_index: int = 0
    tagged: Tagged | None = None
    """None if the arguments are a JSON object."""
    other_first: str | None = None
    """A second way to write `first`, which begins like an answer's header."""


@dataclass(frozen=True)
class Habits:
    """What a template wants of the messages."""

    has_system_role: bool = True
    lists_tools: bool = False
    explains_calls: bool = False
    renders_calls: bool = False
    renders_results: bool = False
    arguments_as_text: bool = False
    no_content: str | None = ""
    reasoning_field: str | None = None
    needs_reasoning: bool = False
    refuses_full_turn: bool = False
    """It fails on a turn that has thoughts, content and calls."""


def json_calls(opening: str, closing: str, name_key: str = "name", arguments_key: str = "arguments") -> Calls:
    head = f'{opening}{{"{name_key}": "{NAME}", "{arguments_key}": '
    return Calls(head, "}" + closing, "\n" + head)


FALLBACK_CALLS = json_calls("<tool_call>\n", "\n</tool_call>")
FALLBACK_THOUGHTS = Thoughts(
    opening="Let me think step by step.\n",
    closing="\n\nFinal answer:\n",
    instruction='First think step by step. Then write "Final answer:" and give your answer.',
)


@dataclass(frozen=True)
class Format:
    """The default is that of a model whose template is unknown."""

    switches: tuple[str, ...] = ()
    """The template's variables that turn thinking on and off."""
    thoughts: Thoughts | None = None
    skipping: str = ""
    header: str = ""
    footer: str = ""
    calls: Calls = FALLBACK_CALLS
    habits: Habits = field(default_factory=Habits)
    blanks: tuple[str, ...] = ()
    """The variables of a template that fails unless it is given them. They are empty unless the caller sets them."""
