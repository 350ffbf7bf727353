"""Turns a request's body into the arguments of `generate`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from .._constraint import Constraint
from .._generation.arguments import Prompt
from .._generation.options import Settings
from .constraints import compiled, constraint_of, has_descriptions
from .errors import ApiError
from .fields import MOST_CHOICES, ChatRequest, CompletionRequest, Request
from .messages import read_messages

MOST_STOPS = 64
LONGEST_STOP = 256
_COMPLETION_TOKENS = 16
_SAMPLING = ("top_p", "top_k", "min_p", "repeat_penalty", "presence_penalty", "frequency_penalty", "logit_bias", "stop")
_THINKING: dict[str | None, bool | int | None] = {
    None: None,
    "none": False,
    "minimal": 64,
    "low": 512,
    "medium": 2048,
}
# Hosts take these as arguments of their own, which would replace the checked messages or the template itself.
_NOT_VARIABLES = {"messages", "conversation", "chat_template", "tools", "llama"}


class Defaults(NamedTuple):
    """For the requests that leave these out."""

    temperature: float = 1.0
    max_tokens: int | None = None


class Output(NamedTuple):
    """The arguments for one of a reply's choices."""

    prompt: Prompt
    spec: Constraint[Any] | None
    options: dict[str, Any]


@dataclass(frozen=True)
class Job:
    request: Request
    outputs: list[Output]
    """`n` for each prompt."""


def chat_job(body: bytes, defaults: Defaults) -> Job:
    request = ChatRequest.read(body)
    messages, images = read_messages(request.messages)
    for name in _NOT_VARIABLES.intersection(request.chat_template_kwargs or ()):
        raise ApiError(f"chat_template_kwargs cannot set {name}.", "chat_template_kwargs")
    options = _options(request, defaults) | {
        "images": images or None,
        "chat_template_kwargs": request.chat_template_kwargs,
        "thinking": _THINKING.get(request.reasoning_effort, True),
        "describe": has_descriptions(request.response_format) if request.describe is None else request.describe,
        **_tool_options(request),
    }
    return _job(request, [messages], constraint_of(request), options)


def completion_job(body: bytes, defaults: Defaults) -> Job:
    request = CompletionRequest.read(body)
    prompts: list[Prompt] = [request.prompt] if isinstance(request.prompt, str) else [*request.prompt]
    if not 1 <= len(prompts) * request.n <= MOST_CHOICES:
        raise ApiError(f"The number of prompts times n must be from 1 to {MOST_CHOICES}.", "prompt")
    options, constraint = _options(request, defaults), constraint_of(request)
    if options["max_tokens"] is None and constraint is None:
        options["max_tokens"] = _COMPLETION_TOKENS
    return _job(request, prompts, constraint, options)


def _job(request: Request, prompts: list[Prompt], constraint: Constraint[Any] | None, options: dict[str, Any]) -> Job:
    options = {name: value for name, value in options.items() if value is not None}
    Settings.take(dict(options))  # A mistake need not wait in the queue.
    seeds = [{} if request.seed is None else {"seed": request.seed + number} for number in range(request.n)]
    return Job(request, [Output(prompt, constraint, options | seed) for prompt in prompts for seed in seeds])


def _options(request: Request, defaults: Defaults) -> dict[str, Any]:
    limits = {request.max_completion_tokens, request.max_tokens, request.n_predict} - {None}
    if len(limits) > 1:
        raise ApiError("max_completion_tokens, max_tokens and n_predict disagree. Give one of them.", "max_tokens")
    stops = [request.stop] if isinstance(request.stop, str) else request.stop or []
    if len(stops) > MOST_STOPS or any(len(stop) > LONGEST_STOP for stop in stops):
        raise ApiError(f"stop takes up to {MOST_STOPS} strings of up to {LONGEST_STOP} characters.", "stop")
    return {
        "max_tokens": limits.pop() if limits else defaults.max_tokens,
        "temperature": defaults.temperature if request.temperature is None else request.temperature,
        **{name: getattr(request, name) for name in _SAMPLING},
    }


def _tool_options(request: ChatRequest) -> dict[str, Any]:
    tools, choice = request.tools or [], request.tool_choice
    match choice:
        case {"type": "allowed_tools", "allowed_tools": {"mode": "auto" | "required" as mode, "tools": list(allowed)}}:
            known, names = list(map(_name, tools)), list(map(_name, allowed))
            if not names or any(name not in known for name in names):
                raise ApiError("tool_choice: allowed_tools must name some of the tools, and no others.", "tool_choice")
            tools, choice = [tool for tool in tools if _name(tool) in names], mode
    return {
        "tools": compiled("tools", tools) if tools else None,
        "tool_choice": choice,
        "parallel_tool_calls": request.parallel_tool_calls,
    }


def _name(tool: Any) -> Any:
    match tool:
        case {"function": {"name": name}} | {"name": name}:
            return name
    return None
