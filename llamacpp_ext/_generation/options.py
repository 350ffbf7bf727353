"""The options that `generate` and `stream` take on every host, and their checked values."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, Literal, TypedDict

from .._chat.options import CHAT_OPTIONS, ChatOptions
from .._compose.tools import Tool
from .._constraint import Constraint
from .arguments import Examples, checked_integer


class Options(TypedDict, total=False):
    max_tokens: int | None
    temperature: float
    top_k: int | None
    top_p: float | None
    min_p: float | None
    seed: int | None
    repeat_penalty: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    logit_bias: Mapping[int, float] | Mapping[str, float] | None
    stop: str | Sequence[str] | None
    chat_template_kwargs: Mapping[str, Any] | None
    thinking: bool | int | None
    tools: Iterable[Tool] | Constraint[dict[str, Any]] | None
    tool_choice: str | Mapping[str, Any] | None
    parallel_tool_calls: bool | None
    fast_forward: bool
    parallel: int
    describe: bool
    confidence: bool
    on_budget: Literal["hurry", "raise"]


class ExtractOptions(Options, total=False):
    instructions: str | None
    examples: Examples
    verbatim: bool


@dataclass(frozen=True)
class Sampling:
    """How a token is picked among the allowed ones. A temperature of 0 is greedy; None turns a setting off."""

    temperature: float = 0.0
    top_k: int | None = None
    top_p: float | None = None
    seed: int | None = None
    min_p: float | None = None
    repeat_penalty: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    logit_bias: Mapping[int, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 0 <= _checked_number(self.temperature, "temperature") < math.inf:
            raise ValueError(f"temperature must be 0 or more, not {self.temperature}.")
        if self.top_k is not None and checked_integer(self.top_k, "top_k") < 0:
            raise ValueError(f"top_k must be 0 (no limit) or more, not {self.top_k}.")
        for name in ("top_p", "min_p"):
            if (value := getattr(self, name)) is not None and not 0 <= _checked_number(value, name) <= 1:
                raise ValueError(f"{name} must be between 0 and 1, not {value}.")
        if self.seed is not None:
            checked_integer(self.seed, "seed")
        if (value := self.repeat_penalty) is not None and not 0 < _checked_number(value, "repeat_penalty") < math.inf:
            raise ValueError(f"repeat_penalty must be above 0, where 1 is no penalty, not {value}.")
        for name in ("presence_penalty", "frequency_penalty"):
            if (value := getattr(self, name)) is not None and not math.isfinite(_checked_number(value, name)):
                raise ValueError(f"{name} must be a finite number, not {value}.")
        object.__setattr__(self, "logit_bias", _checked_bias(self.logit_bias))

    @property
    def is_greedy(self) -> bool:
        return self.temperature == 0 or self.top_k == 1 or self.top_p == 0

    @property
    def has_penalties(self) -> bool:
        return bool(self.repeat_penalty not in (None, 1) or self.presence_penalty or self.frequency_penalty)


@dataclass(frozen=True)
class Settings:
    max_tokens: int | None = None
    sampling: Sampling = field(default_factory=Sampling)
    stop: tuple[str, ...] = ()
    chat_template_kwargs: Mapping[str, Any] = field(default_factory=dict)
    fast_forward: bool = True
    parallel: int = 8
    chat: ChatOptions = field(default_factory=ChatOptions)
    describe: bool = False
    confidence: bool = False
    on_budget: str = "hurry"

    @classmethod
    def take(cls, options: dict[str, Any]) -> Settings:
        """Removes the shared options from `options`, and leaves those that are a host's own."""
        given = {name: options.pop(name) for name in Options.__annotations__ if name in options}
        sampling = Sampling(**{each.name: given.pop(each.name) for each in fields(Sampling) if each.name in given})
        if given.get("max_tokens") is not None:
            given["max_tokens"] = checked_integer(given["max_tokens"], "max_tokens")
        if checked_integer(given.get("parallel", 1), "parallel") < 1:
            raise ValueError(f"parallel must be at least 1, not {given['parallel']}.")
        for name in ("describe", "confidence"):
            if not isinstance(given.get(name, False), bool):
                raise TypeError(f"{name} must be True or False, not {given[name]!r:.80}.")
        if given.get("on_budget", "hurry") not in ("hurry", "raise"):
            raise ValueError(f'on_budget must be "hurry" or "raise", not {given["on_budget"]!r:.80}.')
        given["stop"] = _checked_stops(given.get("stop"))
        given["chat_template_kwargs"] = checked_template_options(given.get("chat_template_kwargs"))
        given["chat"] = ChatOptions.of(**{name: given.pop(name, None) for name in CHAT_OPTIONS})
        return cls(sampling=sampling, **given)

    @classmethod
    def of(cls, options: Mapping[str, Any], function: str) -> Settings:
        """For a `function` that takes no options besides the shared ones."""
        rest = dict(options)
        settings = cls.take(rest)
        if rest:
            raise TypeError(f"{function}() got an unexpected keyword argument {min(rest)!r}")
        return settings


def _checked_number(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r:.80}.")
    return float(value)


def _checked_bias(bias: Any) -> dict[int, float]:
    if not isinstance(bias, Mapping | None):
        raise TypeError(f"logit_bias must be a dict from token ids to numbers, not {bias!r:.80}.")
    checked = {}
    for key, value in (bias or {}).items():
        # JSON has only strings as keys, so OpenAI's clients write the ids so.
        token = int(key) if isinstance(key, str) and key.isdecimal() else checked_integer(key, "A key of logit_bias")
        if token < 0 or not _checked_number(value, f"logit_bias[{key!r}]") < math.inf:
            raise ValueError(f"logit_bias takes token ids and numbers below infinity, not {key!r}: {value}.")
        checked[token] = float(value)
    return checked


def _checked_stops(stop: Any) -> tuple[str, ...]:
    stops = () if stop is None else tuple(stop) if isinstance(stop, list | tuple | set | frozenset) else (stop,)
    if not all(isinstance(each, str) for each in stops):
        raise TypeError(f"stop must be a str or a list of them, not {stop!r:.80}.")
    if "" in stops:
        raise ValueError("stop holds an empty string, which would end every text before it begins.")
    return stops


def checked_template_options(options: Any) -> dict[str, Any]:
    if options is not None and not (isinstance(options, Mapping) and all(isinstance(name, str) for name in options)):
        raise TypeError(f"chat_template_kwargs must be a dict of the template's variables, not {options!r:.80}.")
    return dict(options or {})
