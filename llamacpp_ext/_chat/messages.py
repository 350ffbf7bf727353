"""Rewrites an OpenAI-style conversation into the messages that a template takes.

Where a template has no place for calls, results or a system message, they become text in the turns that it does have.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .formats import Calls, Format, Habits
from .markup import ID, INDEX, NAME
from .template import Message

NO_CALLS = "Call no tool now. Answer the user directly."


def for_template(messages: list[Message], format: Format) -> list[Message]:
    """`messages` are not changed. Those that have nothing to do with tools or thoughts stay as they are."""
    habits = format.habits
    messages = [_with_calls_read(message, index) for index, message in enumerate(messages)]
    if habits.renders_calls and format.calls.following is None:
        messages = list(_one_call_each(messages))
    names = {call["id"]: call["function"]["name"] for message in messages for call in message.get("tool_calls", ())}
    rewritten: list[Message] = []
    was_result = False
    for message in messages:
        is_result = message["role"] in ("tool", "function")
        if is_result:
            message = _result(message, names, habits)
        elif message["role"] == "assistant":
            message = _assistant(message, format)
        # Templates that know no results often insist that the user and the assistant take turns.
        if (is_result or was_result) and rewritten and message["role"] == rewritten[-1]["role"] == "user":
            message = {**message, "content": _joined(rewritten.pop()["content"], message["content"], "\n")}
        rewritten.append(message)
        was_result = is_result
    return rewritten


def has_calls(messages: Any) -> bool:
    """Whether a conversation, which has not been checked yet, holds a call or a result."""
    listed = (each for each in messages if isinstance(each, Mapping)) if isinstance(messages, list | tuple) else ()
    return any(each.get("tool_calls") or each.get("role") == "tool" for each in listed)


def with_instruction(messages: list[Message], instruction: str, habits: Habits) -> list[Message]:
    """Adds `instruction` to the system message, or to the user's first if the template has no such role."""
    if not instruction:
        return messages
    first, *rest = messages
    if first["role"] in ("system", "developer"):
        return [{**first, "content": _joined(first["content"], instruction)}, *rest]
    if habits.has_system_role or first["role"] != "user":
        return [{"role": "system", "content": instruction}, *messages]
    return [{**first, "content": _joined(instruction, first["content"])}, *rest]


def tool_instruction(definitions: list[Message], format: Format, *, are_listed: bool, several: bool) -> str:
    """What a model must be told because its template does not say it."""
    paragraphs = []
    if not are_listed:
        listing = "\n".join(json.dumps(each["function"], ensure_ascii=False, default=str) for each in definitions)
        paragraphs.append(f"You can call these tools:\n{listing}")
    if not (are_listed and format.habits.explains_calls) and format.calls.tagged is None:
        example = _written(format.calls, [("<tool name>", "<arguments as a JSON object>")]).strip()
        count = "Write one of these for each call. " if several and format.calls.following else ""
        paragraphs.append(f"To call a tool, write:\n{example}\n{count}If no tool is needed, answer the user directly.")
    return "\n\n".join(paragraphs)


def _with_calls_read(message: Message, index: int) -> Message:
    """With each call, the older `function_call` too, in the nested form, and its arguments as a dict."""
    calls = []
    for number, call in enumerate(message.get("tool_calls") or filter(None, [message.get("function_call")])):
        place = f"Message {index}, tool call {number}"
        function = call.get("function", call) if isinstance(call, Mapping) else None
        if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
            raise TypeError(f'{place} must be like {{"id": ..., "function": {{"name": ..., "arguments": ...}}}}.')
        arguments = function.get("arguments") or {}
        try:
            arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
        except ValueError as error:
            raise ValueError(f"{place}: the arguments are not JSON: {error}.") from None
        function = {"name": function["name"], "arguments": arguments}
        calls.append({"id": call.get("id") or f"call{index:03}{number:02}", "type": "function", "function": function})
    rest = {key: value for key, value in message.items() if key not in ("tool_calls", "function_call")}
    return rest | {"tool_calls": calls} if calls else rest


def _one_call_each(messages: list[Message]) -> Iterator[Message]:
    """Gives each call a turn of its own, just before its result."""
    waiting: list[Message] = []
    for message in messages:
        if message["role"] != "tool":
            yield from waiting
            calls = message.get("tool_calls", ())
            waiting = [
                {**({"role": "assistant"} if at else message), "tool_calls": [each]} for at, each in enumerate(calls)
            ]
            if waiting:
                continue
        elif waiting:
            ids = [turn["tool_calls"][0]["id"] for turn in waiting]
            yield waiting.pop(ids.index(message["tool_call_id"]) if message.get("tool_call_id") in ids else 0)
        yield message
    yield from waiting


def _assistant(message: Message, format: Format) -> Message:
    habits, calls = format.habits, message.get("tool_calls")
    message = {**message, "content": message.get("content") or ""}
    reasoning = message.get("reasoning_content") or ""
    if habits.refuses_full_turn and calls and message["content"]:
        reasoning = ""
    if habits.reasoning_field and (reasoning or habits.needs_reasoning):
        message.setdefault(habits.reasoning_field, reasoning)
    if not calls:
        return message
    texts = [json.dumps(call["function"]["arguments"], ensure_ascii=False, default=str) for call in calls]
    if not habits.renders_calls:
        names = (json.dumps(call["function"]["name"], ensure_ascii=False)[1:-1] for call in calls)
        del message["tool_calls"]
        return message | {
            "content": _joined(message["content"], _written(format.calls, zip(names, texts, strict=True)))
        }
    if habits.arguments_as_text:
        pairs = zip(calls, texts, strict=True)
        calls = [call | {"function": call["function"] | {"arguments": text}} for call, text in pairs]
    return message | {"content": message["content"] or habits.no_content, "tool_calls": calls}


def _result(message: Message, names: Mapping[str, str], habits: Habits) -> Message:
    content = message.get("content")
    if isinstance(content, list) and content and all(isinstance(part, Mapping) and "type" in part for part in content):
        if all(isinstance(part.get("text"), str) for part in content):
            content = "".join(part["text"] for part in content)
        elif any(part["type"] in ("image", "image_url") for part in content):
            return message
    if not isinstance(content, str):
        content = json.dumps(content, ensure_ascii=False, default=str)
    if not habits.renders_results:
        return {"role": "user", "content": f"<tool_response>\n{content}\n</tool_response>"}
    name = names.get(message.get("tool_call_id", ""))
    return ({"name": name} if name else {}) | message | {"role": "tool", "content": content}


def _written(calls: Calls, named_arguments: Iterable[tuple[str, str]]) -> str:
    """In a format whose arguments are JSON."""
    pieces = []
    for index, (name, arguments) in enumerate(named_arguments):
        slots = str.maketrans({NAME: name, ID: f"call{index:05}", INDEX: str(calls.first_index + index)})
        head = calls.following if index and calls.following else calls.first
        pieces += [head.translate(slots), arguments, calls.tail.translate(slots)]
    return "".join(pieces) + calls.end


def _joined(first: Any, second: Any, between: str = "\n\n") -> Any:
    """Each is a text or a list of parts."""
    if not isinstance(first, list) and not isinstance(second, list):
        return between.join(filter(None, (first, second)))
    texts = (first, between, second)
    return [part for each in texts for part in (each if isinstance(each, list) else [{"type": "text", "text": each}])]
