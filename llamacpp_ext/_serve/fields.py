"""The fields of a request's body. One that is not listed here is refused, since it might change the answer."""

from __future__ import annotations

from typing import Annotated, Any, Literal, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, from_json

from .errors import ApiError

MOST_CHOICES = 128

# These serve accounts, logs and caches, and no value of theirs changes an answer.
_HARMLESS = {
    *("user", "metadata", "store", "service_tier", "safety_identifier", "prediction", "include_obfuscation"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "cache_prompt", "disable_fallback"),
}
# Clients send these values by default, and they ask for nothing.
_NEUTRAL: dict[str, Any] = {
    "logprobs": False,
    "top_logprobs": 0,
    "best_of": 1,
    "suffix": "",
    "echo": False,
    "modalities": ["text"],
    "verbosity": "medium",
    "ignore_eos": False,
    "disable_additional_properties": False,
}
# llama-server and vLLM write "not set" so.
_UNSET = {"max_tokens": -1, "n_predict": -1, "seed": -1, "top_k": -1, "grammar": "", "json_object": False}
_SUCCESSORS = {
    "functions": "tools",
    "function_call": "tool_choice",
    **{f"guided_{name}": f"structured_outputs.{name}" for name in ("json", "regex", "choice", "grammar")},
}

F = TypeVar("F", bound="Fields")


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _without_idle_fields(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if not _is_idle(name, value)}

    @classmethod
    def read(cls: type[F], body: bytes) -> F:
        try:
            given = from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False, cache_strings=False)
        except ValueError as error:
            raise ApiError(f"The body is not JSON in UTF-8: {error}.", code="invalid_json") from None
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise _refusal(error.errors(include_url=False)) from None


class StreamOptions(Fields):
    include_usage: bool = False


class StructuredOutputs(Fields):
    """vLLM's."""

    json_schema: dict[str, Any] | bool | str | None = Field(None, alias="json")
    json_object: bool | None = None
    regex: str | None = None
    choice: list[str] | None = None
    grammar: str | None = None
    disable_any_whitespace: bool = False


class Request(Fields):
    model: str | None = None
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    n: int = Field(1, ge=1, le=MOST_CHOICES)
    max_completion_tokens: int | None = Field(None, ge=1)
    max_tokens: int | None = Field(None, ge=1)
    n_predict: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = Field(None, ge=0, lt=2**31)
    min_p: float | None = Field(None, ge=0, le=1)
    seed: int | None = None
    repeat_penalty: float | None = Field(
        None, ge=0.001, le=1000, validation_alias=AliasChoices("repeat_penalty", "repetition_penalty")
    )
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    logit_bias: dict[str, Annotated[float, Field(ge=-100, le=100)]] | None = None
    stop: str | list[str] | None = None
    response_format: dict[str, Any] | None = None
    grammar: str | None = None
    json_schema: dict[str, Any] | bool | None = None
    structured_outputs: StructuredOutputs | None = None


class ChatRequest(Request):
    messages: list[dict[str, Any]] = Field(min_length=1)
    tools: list[dict[str, Any]] | None = None
    tool_choice: str | dict[str, Any] | None = None
    parallel_tool_calls: bool | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    chat_template_kwargs: dict[str, Any] | None = None
    describe: bool | None = None


class CompletionRequest(Request):
    prompt: str | list[str]
    echo: bool = False


def _is_idle(name: str, value: Any) -> bool:
    idle = _NEUTRAL.get(name, _UNSET.get(name))
    return value is None or name in _HARMLESS or (type(value) is type(idle) and value == idle)


def _refusal(faults: list[ErrorDetails]) -> ApiError:
    """A union gives a fault for each of its members, and names the member in the place."""
    fault = faults[0]
    if not fault["loc"]:
        return ApiError("The body must be a JSON object.", code="invalid_json")
    depth = 2 if fault["loc"][0] in ("stream_options", "structured_outputs", "messages", "tools") else 1
    param = ".".join(map(str, fault["loc"][:depth]))[:100]
    if fault["type"] == "missing":
        return ApiError(f"{param} is required.", param, code="missing_required_parameter")
    if fault["type"] == "extra_forbidden":
        advice = f"Use {_SUCCESSORS[param]}." if param in _SUCCESSORS else "Leave it out."
        return ApiError(f"{param} is not supported here. {advice}", param, code="unsupported_parameter")
    alike = (each for each in faults if each["loc"][:depth] == fault["loc"][:depth])
    wanted = dict.fromkeys(each["msg"].removeprefix("Input should be ") for each in alike)
    verb = " must be" if fault["msg"].startswith("Input should be ") else ":"
    return ApiError(f"{param}{verb} {' or '.join(wanted)}, not {fault['input']!r:.80}.", param)
