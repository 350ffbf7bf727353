"""A call of one of several tools.

Each tool's arguments are a JSON constraint of their own, so that its `$defs` and its errors stay apart from those of
the others. The object around them is written directly, with `{"name":` shared by all tools.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from .._constraint import Constraint, pickled_as, restores
from .._errors import ConstraintError, LimitError
from .._grammar import nodes
from .._partial_json import partial_value
from .._places import Place, json_places
from .._schema.lower.syntax import syntax_for
from .._schema.options import Options, checked_options
from .._schema.read.loading import lack_of_keywords
from .._spec import json_schema
from .._words import bullet
from .parts import checked_text, first_valid

Tool = Callable[..., Any] | Mapping[str, Any]

_NO_ARGUMENTS = {"type": "object", "additionalProperties": False}
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_RESULT_KEYS = ("output_schema", "outputSchema", "response", "returns")
_CALL = re.compile(r'\s*\{\s*"name"\s*:\s*("(?:[^"\\]|\\.)*")\s*,\s*"arguments"\s*:')


def tools(functions: Iterable[Tool], **options: Any) -> Constraint[dict[str, Any]]:
    """A call of one of `functions`, written as {"name": ..., "arguments": {...}}. That dict is also the value.

    Each is a Python function or an OpenAI tool definition. A function's arguments are converted to their annotated
    types, and those that the model leaves out stay out, so the call is `function(**value["arguments"])`.
    `options` are those of `json_schema`, and apply to every tool's arguments.
    """
    for option in options.keys() - Options._fields:
        raise TypeError(f"tools() got an unexpected keyword argument {option!r}")
    options = checked_options(**options)._asdict()
    if isinstance(functions, str | bytes | Mapping) or not isinstance(functions, Iterable):
        raise ConstraintError(f"tools: expected a list of tools, got {functions!r:.80}. Write one tool as [tool].")
    named: dict[str, Callable[..., Any] | Constraint[Any]] = {}
    for index, tool in enumerate(functions):
        place = f"tools: tool {index}"
        name, source = (
            _read_definition(tool, place, options) if isinstance(tool, Mapping) else _read_function(tool, place)
        )
        if checked_text(name, place) in named:
            raise ConstraintError(f"{place}: two tools are named {name!r}.")
        named[name] = source
    if not named:
        raise ConstraintError("tools: there are no tools, so nothing could be called.")
    return _Tools(named, options)


def _read_function(function: object, place: str) -> tuple[str, Callable[..., Any]]:
    if not callable(function):
        raise ConstraintError(f"{place} is {function!r:.80}, not a function or a tool definition.")
    original = getattr(function, "func", function)  # A partial has no name of its own.
    name = getattr(function, "__name__", None) or getattr(original, "__name__", type(original).__name__)
    if name == "<lambda>":
        raise ConstraintError(f"{place} is a lambda, which has no name to be called by. Define it with def.")
    return name, function


def _read_definition(tool: Mapping[str, Any], place: str, options: dict[str, Any]) -> tuple[str, Constraint[Any]]:
    """Takes the nested form of Chat Completions and the flat one of Responses, with any usual key for the schema."""
    if tool.get("type", "function") != "function":
        raise ConstraintError(f"{place} has the type {tool['type']!r:.80}. Only a 'function' can be called.")
    function = tool.get("function", tool)
    name = function.get("name") if isinstance(function, Mapping) else None
    if not isinstance(name, str) or not name:
        raise ConstraintError(f'{place} has no name. Write {{"name": ..., "parameters": {{...}}}}.')
    schema: Any = next((function[key] for key in _SCHEMA_KEYS if function.get(key) is not None), {})
    for key, value in () if schema else function.items():
        # A schema under a wrong key would otherwise mean a tool without arguments.
        if key not in _RESULT_KEYS and isinstance(value, Mapping) and "properties" in (key, *value):
            raise ConstraintError(f"tools: {name}: the arguments' schema belongs under 'parameters', not {key!r}.")
    if not isinstance(schema, Mapping) or "object" not in _types_of(schema):
        raise ConstraintError(f"tools: {name}: the parameters must be the schema of an object, not {schema!r:.80}.")
    if lack_of_keywords(dict(schema)):
        raise ConstraintError(f"tools: {name}: the parameters have no JSON Schema keyword. Put them in 'properties'.")
    always_an_object = {key: value for key, value in schema.items() if key != "nullable"} | {"type": "object"}
    return name, _arguments(name, lambda: always_an_object if schema else _NO_ARGUMENTS, options)


def _types_of(schema: Mapping[str, Any]) -> list[Any]:
    types = schema.get("type", "object")
    return types if isinstance(types, list) else [types]


def _arguments(name: str, describe: Callable[[], Any], options: dict[str, Any]) -> Constraint[Any]:
    try:
        return json_schema(describe(), **options)
    except (ConstraintError, LimitError) as error:
        raise type(error)(f"tools: {name}: {error}") from None


@restores("tools")
class _Tools(Constraint[dict[str, Any]]):
    def __init__(
        self, named: dict[str, Callable[..., Any] | Constraint[Any]], options: dict[str, Any] | None = None
    ) -> None:
        from .signatures import arguments_type  # It imports Pydantic, which is slow to load.

        self._named = named
        self._options = options = options or {}
        checked = checked_options(**options)
        syntax = syntax_for(checked.whitespace, checked.max_digits)
        self._arguments = {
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
            for name, arguments in self._arguments.items()
        )
        call = syntax.member(nodes.Literal('"name"'), nodes.Alternation(tuple(calls)))
        super().__init__(syntax.document(syntax.object(call)))

    def describe(self) -> str:
        heading = 'A JSON object {"name": ..., "arguments": ...} that calls one of these tools, with its arguments:'
        return "\n".join([heading, *(bullet(f"- {name}:", each.describe()) for name, each in self._arguments.items())])

    def _value(self, text: str) -> dict[str, Any]:
        _, quoted_name, arguments = _CALL.split(text, maxsplit=1)
        name = json.loads(quoted_name)
        return {"name": name, "arguments": first_valid([arguments[:-1].rstrip()], self._arguments[name]._value, text)}

    def _partial_reader(self) -> Callable[[str], Any]:
        return partial_value

    def _places(self, text: str) -> list[Place]:
        return json_places(text)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_as("tools", self._named, self._options)


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
