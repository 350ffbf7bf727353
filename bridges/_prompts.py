"""Turns text prompts into tokens, in the same way on both bridges."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from llamacpp_ext._chat.template import Template
from llamacpp_ext._errors import RefusalError


def templated(templater: Any, messages: list[dict[str, Any]], options: Mapping[str, Any]) -> str:
    if not (getattr(templater, "chat_template", None) or getattr(templater, "has_chat_template", False)):
        raise RefusalError("This tokenizer has no chat template, so it cannot take messages. Pass the prompt as a str.")
    text: str = templater.apply_chat_template(messages, **{"add_generation_prompt": True, **options}, tokenize=False)
    return text


def template_of(holder: Any, tokenizer: Any, *, with_tools: bool) -> Template | None:
    """`holder` is the tokenizer, or a processor, whose own template comes first."""
    source = getattr(holder, "chat_template", None) or getattr(tokenizer, "chat_template", None)
    if isinstance(source, Mapping):
        source = (with_tools and source.get("tool_use")) or source.get("default")
    if not isinstance(source, str):
        return None
    return Template(source, str(tokenizer.bos_token or ""), str(tokenizer.eos_token or ""))


def begins_with_bos(tokenizer: Any, text: str) -> bool:
    """Text that was templated already must not get a second beginning token."""
    return bool(tokenizer.bos_token) and text.startswith(tokenizer.bos_token)


def prompt_tokens(tokenizer: Any, prompt: str | list[dict[str, Any]], options: Mapping[str, Any]) -> list[int]:
    if isinstance(prompt, str):
        return encoded(tokenizer, prompt, special_tokens=not begins_with_bos(tokenizer, prompt))
    return encoded(tokenizer, templated(tokenizer, prompt, options), special_tokens=False)


def encoded(tokenizer: Any, text: str, *, special_tokens: bool) -> list[int]:
    tokens: list[int] = tokenizer.encode(text, add_special_tokens=special_tokens)
    if tokens:
        return tokens
    if tokenizer.bos_token_id is None:
        raise RefusalError("The prompt is empty, and this model has no beginning token to start from.")
    return [tokenizer.bos_token_id]
