"""Turns prompts and images into the tensors that a model takes."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import torch

from llamacpp_ext._errors import BackendError, RefusalError
from llamacpp_ext._generation.arguments import is_messages
from llamacpp_ext._generation.images import Images, count_parts, load_images

from .._prompts import begins_with_bos, encoded, prompt_tokens, templated
from .._vocabularies import tokenizer_of

if TYPE_CHECKING:
    from PIL.Image import Image

Inputs: TypeAlias = dict[str, Any]
_Messages: TypeAlias = list[dict[str, Any]]

_NUMBERED_PLACEHOLDER = re.compile(r"<\|image_\d+\|>")
_IMAGE_KEYS = ("image", "path", "url")


def image_inputs(
    model: Any, holder: Any, prompt: str | _Messages, images: Images | None, template_options: Mapping[str, Any]
) -> Inputs | None:
    """The inputs for a prompt with images, or None if it has none. `holder` is a tokenizer or a processor."""
    pictures = _pictures(prompt, load_images(images, "transformers"))
    if not pictures:
        placeholder = getattr(holder, "image_token", None)
        if isinstance(prompt, str) and placeholder and str(placeholder) in prompt:
            raise RefusalError(f"The prompt has the placeholder {placeholder}, but no image was passed as images=.")
        return None
    if holder is tokenizer_of(holder):
        raise text_only_refusal(f"a {type(holder).__name__} cannot prepare them")
    text = (
        prompt if isinstance(prompt, str) else _text_with_placeholders(holder, prompt, len(pictures), template_options)
    )

    options: dict[str, Any] = {"return_tensors": "pt"}
    if begins_with_bos(tokenizer_of(holder), text) and _takes_any_keyword(holder):
        options["add_special_tokens"] = False
    try:
        # By keyword, since older processors take (text, images) and newer ones (images, text).
        prepared = holder(text=text, images=pictures, **options)
    except (ValueError, AssertionError) as error:
        placeholder = getattr(holder, "image_token", None)
        raise RefusalError(
            f"{type(holder).__name__} could not combine the prompt with {len(pictures)} image(s): {error} "
            f"A str prompt needs a placeholder{f' ({placeholder})' if placeholder else ''} for each image; "
            "chat messages get theirs by themselves."
        ) from error
    return {name: _moved(value, model) for name, value in prepared.items()}


def text_tokens(holder: Any, prompt: str | _Messages, template_options: Mapping[str, Any]) -> list[int]:
    tokenizer = tokenizer_of(holder)
    if holder is tokenizer or isinstance(prompt, str) or not getattr(holder, "chat_template", None):
        return prompt_tokens(tokenizer, prompt, template_options)
    text = templated(holder, [_in_parts(message) for message in prompt], template_options)
    return encoded(tokenizer, text, special_tokens=not begins_with_bos(tokenizer, text))


def padded(rows: list[list[int]], device: torch.device, *, left: bool = True, pad_token: int = 0) -> Inputs:
    """Pads whatever the tokenizer's own setting, and even if it has no pad token."""
    length = max(map(len, rows))

    def filled(row: list[int], filler: int) -> list[int]:
        padding = [filler] * (length - len(row))
        return padding + row if left else row + padding

    return {
        "input_ids": torch.tensor([filled(row, pad_token) for row in rows], device=device),
        "attention_mask": torch.tensor([filled([1] * len(row), 0) for row in rows], device=device),
    }


def has_images(prompt: Any, images: Any) -> bool:
    return images not in (None, [], ()) or (is_messages(prompt) and count_parts(prompt, "image") > 0)


def text_only_refusal(cause: str) -> BackendError:
    return RefusalError(
        f"Images were given, but {cause}: this is a text-only set-up. Load a vision model with "
        "AutoModelForImageTextToText and its processor with AutoProcessor, and call "
        "generate(model, processor, prompt, spec, images=[image])."
    )


def _pictures(prompt: str | _Messages, given: list[Image]) -> list[Image]:
    """The images in order. An image part of a message holds its own, or else stands for the next of those given."""
    parts = [] if isinstance(prompt, str) else _image_parts(prompt)
    if not parts:
        return given
    sources = [next((part[key] for key in _IMAGE_KEYS if part.get(key) is not None), None) for part in parts]
    if (empty := sum(source is None for source in sources)) != len(given):
        raise BackendError(f"The messages have {empty} empty image part(s), but images= has {len(given)} image(s).")
    rest = iter(given)
    return [next(rest) if source is None else load_images([source], "transformers")[0] for source in sources]


def _text_with_placeholders(processor: Any, messages: _Messages, count: int, options: Mapping[str, Any]) -> str:
    """Images that have no place in the messages go before the text of the last user message."""
    messages = [_in_parts(message) for message in messages]
    placeholder = str(getattr(processor, "image_token", None) or "")
    texts = "".join(part.get("text", "") for message in messages for part in message["content"])
    if not (_image_parts(messages) or _NUMBERED_PLACEHOLDER.search(texts) or (placeholder and placeholder in texts)):
        last = next((message for message in reversed(messages) if message["role"] == "user"), messages[-1])
        last["content"] = [{"type": "image"}] * count + last["content"]
    if getattr(processor, "chat_template", None):
        return templated(processor, messages, options)

    # An older processor has no template of its own, and its tokenizer's takes plain text.
    marks = (f"{placeholder}\n" if placeholder else f"<|image_{number}|>\n" for number in range(1, count + 1))
    for message in messages:
        parts = message["content"]
        message["content"] = "".join(next(marks) if _is_image(part) else part.get("text", "") for part in parts)
    return templated(tokenizer_of(processor), messages, options)


def _in_parts(message: dict[str, Any]) -> dict[str, Any]:
    content = message.get("content") or []
    return {**message, "content": [{"type": "text", "text": content}] if isinstance(content, str) else list(content)}


def _image_parts(messages: _Messages) -> list[dict[str, Any]]:
    return [part for message in messages for part in _in_parts(message)["content"] if _is_image(part)]


def _is_image(part: dict[str, Any]) -> bool:
    return part.get("type") == "image"


def _takes_any_keyword(processor: Any) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in inspect.signature(processor).parameters.values())


def _moved(value: Any, model: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return value.to(model.device, model.dtype if value.is_floating_point() else value.dtype)
