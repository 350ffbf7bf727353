"""Checks the arguments that every host's functions take, before any model work."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

from .._constraint import Constraint
from .._errors import BackendError, ConstraintError
from .._spec import as_constraint

Messages: TypeAlias = Sequence[Mapping[str, Any]]
Prompt: TypeAlias = str | Messages
Examples: TypeAlias = Iterable[tuple[str, Any]]


def checked_integer(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r:.80}.")
    return int(value)


def checked_max_tokens(max_tokens: int | None, *, constrained: bool) -> int | None:
    """Too small a budget for a constraint is left to the matcher, whose error says how many tokens are needed."""
    if max_tokens is None:
        return None
    max_tokens = checked_integer(max_tokens, "max_tokens")
    if max_tokens < 1 and not constrained:
        raise ValueError(f"max_tokens must be at least 1, not {max_tokens}.")
    return max_tokens


def hook_constraint(spec: Any) -> Constraint[Any]:
    """Pydantic would take None for a type, and every output would be `null`."""
    if spec is None:
        raise ConstraintError(
            "A logits processor or sampler needs a constraint, not None. For free text, pass no hook."
        )
    return as_constraint(spec)


def is_messages(prompt: object) -> bool:
    """Whether `prompt` is one conversation, as opposed to a str or a list of prompts."""
    return isinstance(prompt, list | tuple) and len(prompt) > 0 and all(isinstance(item, Mapping) for item in prompt)


def checked_prompt(prompt: Any) -> str | list[dict[str, Any]]:
    """The str as it is, or a copy of the messages."""
    if isinstance(prompt, str):
        return prompt
    if not is_messages(prompt):
        raise TypeError(
            f'The prompt must be a str or a list of messages such as [{{"role": "user", "content": "Hello"}}], '
            f"not {prompt!r:.80}."
        )
    return checked_messages(prompt)


def checked_messages(prompt: Any) -> list[dict[str, Any]]:
    """A copy of them."""
    if not is_messages(prompt):
        raise TypeError(f'messages must be a list such as [{{"role": "user", "content": "Hi"}}], not {prompt!r:.80}.')
    for index, message in enumerate(prompt):
        if "role" not in message or not ("content" in message or "tool_calls" in message):
            raise TypeError(f'Message {index} needs a "role" and a "content": {message!r:.80}.')
    return [dict(message) for message in prompt]


def paired(prompt: Any, images: Any) -> tuple[list[Any], list[Any]]:
    """One prompt or a list of them, and the images of each."""
    if not is_batch(prompt):
        return [prompt], [images]
    if images is not None and not (isinstance(images, list | tuple) and len(images) == len(prompt)):
        raise BackendError(
            f"With {len(prompt)} prompts, images= needs {len(prompt)} entries, each an image, a list or None."
        )
    return list(prompt), [None] * len(prompt) if images is None else list(images)


def is_batch(prompt: object) -> bool:
    """Whether this is a list of prompts, rather than one str or one conversation."""
    return isinstance(prompt, list | tuple) and not is_messages(prompt)
