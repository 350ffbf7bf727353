"""A call of one of several tools.

Each tool's arguments are a JSON constraint of their own, so that its `$defs` and its errors stay apart from those of
the others. The object around them is written directly, with `{"name":` shared by all tools.
"""

from __future__ import annotations

import json
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any

from .._constraint import Constraint, pickled_as, restores
from .._errors import ConstraintError, LimitError
from .._framework_tools import framework_definition
from .._grammar import nodes
from .._partial_json import partial_value
from .._places import Place, json_places
from .._schema.lower.syntax import syntax_for
from .._schema.options import Options, checked_options
from .._spec import json_schema
from .._words import bullet
from .definitions import function_definition, function_name, read_definition
from .loose_schemas import unusable_arguments
from .parts import checked_text, first_valid

Tool = Callable[..., Any] | Mapping[str, Any]

_CALL = re.compile(r'\s*\{\s*"name"\s*:\s*("(?:[^"\\]|\\.)*")\s*,\s*"arguments"\s*:')


def tools(functions: Iterable[Tool], **options: Any) -> Constraint[dict[str, Any]]:
    """A call of one of `functions`, written as {"name": ..., "arguments": {...}}. That dict is also the value.

    Each is a Python function, an OpenAI tool definition, or a tool of LangChain or LlamaIndex. A function's arguments
    are converted to their annotated types, and those that the model leaves out stay out, so the call is
    `function(**value["arguments"])`.
    `options` are those of `json_schema`, and apply to every tool's arguments.
    """
    for option in options.keys() - Options._fields:
        raise TypeError(f"tools() got an unexpected keyword argument {option!r}")
    options = checked_options(**options)._asdict()
    is_one = isinstance(functions, str | bytes | Mapping) or framework_definition(functions)
    if is_one or not isinstance(functions, Iterable):
        raise ConstraintError(f"tools: expected a list of tools, got {functions!r:.80}. Write one tool as [tool].")
    named: dict[str, Callable[..., Any] | Constraint[Any]] = {}
    definitions = {}
    for index, tool in enumerate(functions):
        place = f"tools: tool {index}"
        written = tool if isinstance(tool, Mapping) else framework_definition(tool)
        definition = None if written is None else read_definition(written, place)
        name = checked_text(definition["name"] if definition else function_name(tool, place), place)
        if name in named:
            raise ConstraintError(f"{place}: two tools are named {name!r}.")
        if definition is not None:
            named[name], definitions[name] = _defined_arguments(name, definition["parameters"], options), definition
        elif callable(tool):
            named[name] = tool
    if not named:
        raise ConstraintError("tools: there are no tools, so nothing could be called.")
    return Tools(named, options, definitions)


def _defined_arguments(name: str, schema: dict[str, Any], options: dict[str, Any]) -> Constraint[Any]:
    arguments = _arguments(name, lambda: schema, options)
    for path in unusable_arguments(schema, arguments._root):
        warnings.warn(f"tools: {name}: {path}: no value satisfies this argument, so it is never written.", stacklevel=3)
    return arguments


def _arguments(name: str, describe: Callable[[], Any], options: dict[str, Any]) -> Constraint[Any]:
    try:
        return json_schema(describe(), **options)
    except (ConstraintError, LimitError) as error:
        raise type(error)(f"tools: {name}: {error}") from None


@restores("tools")
class Tools(Constraint[dict[str, Any]]):
    def __init__(
        self,
        named: dict[str, Callable[..., Any] | Constraint[Any]],
        options: dict[str, Any] | None = None,
        definitions: dict[str, dict[str, Any]] | None = None,
    ) -> None:
        from .signatures import arguments_type  # It imports Pydantic, which is slow to load.

        self._named = named
        self._definitions = definitions or {}
        self.options = options = options or {}
        checked = checked_options(**options)
        syntax = syntax_for(checked.whitespace, checked.max_digits)
        self.arguments = {
            name: source
            if isinstance(source, Constraint)
            else _arguments(name, partial(arguments_type, source), options)
            for name, source in named.items()
        }
        # The arguments' own grammar allows any flexible whitespace after the colon.
        colon = nodes.Sequence((*syntax.gap, nodes.Literal(":"))) if syntax.gap else syntax.colon
        key = nodes.Sequence((*syntax.gap, syntax.comma, nodes.Literal('"arguments"'), colon))
        calls = (
            nodes.Rule(f"call-{name}", nodes.Sequence((nodes.Literal(_quoted(name)), key, arguments._root)))
            for name, arguments in self.arguments.items()
        )
        call = syntax.member(nodes.Literal('"name"'), nodes.Alternation(tuple(calls)))
        super().__init__(syntax.document(syntax.object(call)))

    @cached_property
    def definitions(self) -> list[dict[str, Any]]:
        """In the form that chat templates take."""
        return [{"type": "function", "function": self._definition(name)} for name in self._named]

    def _definition(self, name: str) -> dict[str, Any]:
        source = self._named[name]
        if not isinstance(source, Constraint):
            return function_definition(name, source)
        # Pickles of version 0.1.0 kept no definitions.
        return self._definitions.get(name) or {"name": name, "description": source.describe(), "parameters": {}}

    def with_options(self, **changes: Any) -> Tools:
        options, named = self.options | changes, dict(self._named)
        for name, definition in self._definitions.items():
            named[name] = _arguments(name, partial(dict, definition["parameters"]), options)
        return Tools(named, options, self._definitions)

    def describe(self) -> str:
        heading = 'A JSON object {"name": ..., "arguments": ...} that calls one of these tools, with its arguments:'
        return "\n".join([heading, *(bullet(f"- {name}:", each.describe()) for name, each in self.arguments.items())])

    def _value(self, text: str) -> dict[str, Any]:
        _, quoted_name, arguments = _CALL.split(text, maxsplit=1)
        name = json.loads(quoted_name)
        return {"name": name, "arguments": first_valid([arguments[:-1].rstrip()], self.arguments[name]._value, text)}

    def _partial_reader(self) -> Callable[[str], Any]:
        return partial_value

    @property
    def _holds_json(self) -> bool:
        return True

    def _places(self, text: str) -> list[Place]:
        return json_places(text)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_as("tools", self._named, self.options, self._definitions)


_Tools = Tools  # Pickles written by version 0.1.0 look for this name.


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
