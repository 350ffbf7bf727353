"""`lx.Llama`: llama-cpp-python's class, with every way of constraining a call running on this engine."""

from __future__ import annotations

import os
import typing
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ..._chat.messages import has_calls
from ..._chat.options import ChatOptions
from ..._chat.response_format import response_constraint
from ..._compose.loose_schemas import repaired
from ..._constraint import Constraint
from ..._errors import BackendError, ConstraintError
from ..._gbnf import gbnf
from ..._generation.arguments import checked_messages
from ..._generation.options import checked_template_options
from ..._generation.turns import turn
from ..._spec import as_constraint
from ..host import LlamaGrammar
from ..prompts import has_plain_handler
from .chat import Chat
from .guard import Guard, as_list, guard, named_arguments
from .hooks import Hook, Processor, ProcessorList, Sampler, hook_of
from .hurried import report, with_reports
from .watch import Watch

_read_grammar = lru_cache(maxsize=16)(gbnf)


@dataclass(frozen=True)
class _ToolArguments:
    """Travels among the processors, to take the place of the grammar that a chat handler makes for a named tool."""

    constraint: Constraint[Any]


class Llama(Guard):
    """A drop-in `llama_cpp.Llama`, whose constrained outputs are always complete within `max_tokens`.

    `logits_processor=`, here or on a call, takes a constraint or whatever `json_schema` takes, as well as ordinary
    processors. `grammar=`, `response_format=` and `tools=` run on this engine too. A constraint on a call
    replaces the constructor's. A finished choice has `hurried`, the JSON pointers of the values that the budget shaped.
    """

    _always_budget = True

    def __init__(self, model_path: Any, *, logits_processor: Any = None, **options: Any) -> None:
        # The host closes a model when it is collected, even one whose constructor has raised.
        self._stack = ExitStack()
        self._default_constraint, self._default_processors = _split(logits_processor)
        super().__init__(os.fspath(model_path), **options)

    if TYPE_CHECKING:
        # The host's annotations would refuse a constraint.
        def __call__(self, *positional: Any, **named: Any) -> Any: ...
        def create_completion(self, *positional: Any, **named: Any) -> Any: ...

    @with_reports
    def create_chat_completion(
        self,
        *positional: Any,
        thinking: bool | int | None = None,
        parallel_tool_calls: bool | None = None,
        chat_template_kwargs: Mapping[str, Any] | None = None,
        **named: Any,
    ) -> Any:
        """Calls are written in the model's own format, and come back as `tool_calls`.

        The three added arguments are those of `lx.generate`. Thoughts come back as `reasoning_content`.
        """
        arguments = named_arguments("create_chat_completion", positional, named)
        constraint, processors = _split(arguments.get("logits_processor"))
        formatted = response_constraint(arguments.pop("response_format", None))
        grammar = arguments.get("grammar")
        arguments.update(logits_processor=processors or None, grammar=None)
        has_added = any(each is not None for each in (thinking, parallel_tool_calls, chat_template_kwargs))
        if not has_plain_handler(self):
            if has_added:
                raise BackendError(
                    "This chat handler has its own way of calling tools, so it takes no thinking, parallel_tool_calls "
                    "or chat_template_kwargs. Load the model without chat_format and chat_handler."
                )
            return self._by_handler(arguments, _only_one(constraint, grammar), formatted)

        functions, tools = arguments.pop("functions", None), arguments.pop("tools", None)
        older_choice, choice = arguments.pop("function_call", None), arguments.pop("tool_choice", None)
        choice = older_choice or choice
        options = ChatOptions.of(thinking, functions or tools, choice, False if functions else parallel_tool_calls)
        is_named = options.must_call and choice != "required"
        # As on the host, a named tool wins over a response_format.
        source = _only_one(constraint, grammar, options.tools if is_named else formatted)
        source = None if is_named else self._default_constraint if source is None else source
        if source is None and options.tools is None and not has_added and not has_calls(arguments.get("messages")):
            return super().create_chat_completion(**arguments)
        arguments["messages"] = checked_messages(arguments.get("messages"))
        hook = None if source is None else self._hook_for(source)
        variables = checked_template_options(chat_template_kwargs)
        with self._chat_turn():
            return Chat(self, hook, options, variables, is_legacy=is_named or bool(functions)).reply(arguments)

    def _by_handler(self, arguments: dict[str, Any], constraint: Any, formatted: Constraint[Any] | None) -> Any:
        """For a chat handler that makes its own prompts and grammars for tools."""
        tool, processors = _tool_constraint(arguments), as_list(arguments["logits_processor"])
        constraint = _only_one(constraint, tool or formatted)
        if tool is not None:
            processors.append(_ToolArguments(tool))
            if arguments.get("tools") and isinstance(arguments.get("tool_choice"), Mapping):
                arguments["tools"] = [_nested(tool) for tool in arguments["tools"]]
                arguments["tool_choice"] = _nested(arguments["tool_choice"])
        elif constraint is not None:
            processors.append(self._hook_for(constraint))
        return super().create_chat_completion(**arguments | {"logits_processor": processors or None})

    def sample(self, *positional: Any, **named: Any) -> int:
        with turn(self):
            if self._default_constraint is None or self._watch is not None:
                return super().sample(*positional, **named)
        raise BackendError("Llama.sample keeps no state between calls, so it cannot follow the model's constraint.")

    def __getstate__(self) -> dict[str, Any]:
        processors = [*as_list(self._default_constraint), *self._default_processors]
        return {**super().__getstate__(), "logits_processor": processors}  # type: ignore[no-untyped-call]

    def _with_hooks(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """`arguments`, with the constructor's processors added and the one constraint as a hook in its right place."""
        constraint, processors = _split(arguments.get("logits_processor"))
        if isinstance(constraint, _ToolArguments):
            constraint = constraint.constraint
        else:
            constraint = _only_one(constraint, arguments.get("grammar"))
        if constraint is None:
            constraint = self._default_constraint
        hook = None if constraint is None else self._hook_for(constraint)
        processors = [*self._default_processors, *processors, *([hook] if isinstance(hook, Processor) else [])]
        grammar = hook if isinstance(hook, Sampler) else None
        return {**arguments, "logits_processor": ProcessorList(processors) or None, "grammar": grammar}

    def _own_up(self, choice: dict[str, Any], watch: Watch) -> None:
        report(choice, watch.hurried())

    def _hook_for(self, source: Any) -> Hook:
        if isinstance(source, Hook):
            return source
        if isinstance(source, LlamaGrammar | str):
            source = _read_grammar(source if isinstance(source, str) else source._grammar)
        return hook_of(guard(self), as_constraint(source))


def _split(argument: Any) -> tuple[Any, list[Any]]:
    """The constraint in a `logits_processor=`, if there is one, and the ordinary processors."""
    constraints: list[Any] = []
    processors = []
    for item in _flattened(argument):
        if isinstance(item, Hook | _ToolArguments | LlamaGrammar):
            constraints.append(item)
        elif callable(item) and not isinstance(item, type) and typing.get_origin(item) is None:
            processors.append(item)
        else:
            constraints.append(as_constraint(item))
    return _only_one(*constraints), processors


def _flattened(argument: Any) -> Iterator[Any]:
    for item in as_list(argument):
        yield from _flattened(item) if isinstance(item, list | tuple) else [item]


def _only_one(*constraints: Any) -> Any:
    given = [constraint for constraint in constraints if constraint is not None]
    if len(given) > 1:
        raise ConstraintError(
            "This call has two constraints among its logits_processor, grammar, response_format and tool_choice. "
            "Keep one, or combine them with lx.sequence or lx.any_of."
        )
    return given[0] if given else None


def _tool_constraint(arguments: Mapping[str, Any]) -> Constraint[Any] | None:
    """The parameters of the tool that the call names, in either the current or the older style."""
    chosen = arguments.get("function_call") or arguments.get("tool_choice")
    if not isinstance(chosen, Mapping):
        return None
    name = chosen.get("function", chosen).get("name")
    functions = (tool.get("function", tool) for tool in arguments.get("functions") or arguments.get("tools") or [])
    schemas = (function.get("parameters") for function in functions if function.get("name") == name)
    return next((as_constraint({"type": "object", **repaired(schema or {})}) for schema in schemas), None)


def _nested(tool: Mapping[str, Any]) -> dict[str, Any]:
    """A tool or a choice of one, in the only form in which the chat handlers can look up a name."""
    if "function" in tool:
        return dict(tool)
    return {"type": "function", "function": {key: value for key, value in tool.items() if key != "type"}}
