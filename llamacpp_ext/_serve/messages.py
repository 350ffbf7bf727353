"""Rebuilds a request's messages from the parts that are known, so that no host is handed a path or a URL to open."""

from __future__ import annotations

import base64
import io
from typing import Any

import PIL.Image
from PIL.Image import Image

from .._chat.template import Message
from .errors import ApiError

MOST_PIXELS = 40_000_000
# Pillow runs other programs for some formats.
_IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "tool"}
_TEXT_KEYS = {
    "name": "name",
    "tool_call_id": "tool_call_id",
    "reasoning": "reasoning_content",
    "reasoning_content": "reasoning_content",
}


def read_messages(given: list[Message]) -> tuple[list[Message], list[Image]]:
    """Each image leaves an empty part in its place, as `images=` expects."""
    images: list[Image] = []
    return [_message(message, f"messages.{index}", images) for index, message in enumerate(given)], images


def _message(given: Message, place: str, images: list[Image]) -> Message:
    role = given.get("role")
    if not isinstance(role, str) or role not in _ROLES:
        raise ApiError(f"{place}.role must be one of {', '.join(_ROLES)}, not {role!r:.80}.", f"{place}.role")
    for key in ("audio", "function_call"):
        if given.get(key) is not None:
            raise ApiError(f"{place}.{key} is not supported here.", f"{place}.{key}", code="unsupported_parameter")
    content = given.get("content")
    if content is None and role == "assistant":
        content = given.get("refusal") or ""
    message = {"role": _ROLES[role], "content": _content(content, f"{place}.content", images)}
    for key, name in _TEXT_KEYS.items():
        if given.get(key) is not None:
            message[name] = _text(given[key], f"{place}.{key}")
    if calls := given.get("tool_calls"):
        place = f"{place}.tool_calls"
        if role != "assistant" or not isinstance(calls, list) or not all(isinstance(call, dict) for call in calls):
            raise ApiError(f"{place} must be a list of objects, in an assistant's message.", place)
        for index, call in enumerate(calls):
            _text(call.get("id") or "", f"{place}.{index}.id")
        message["tool_calls"] = calls
    return message


def _content(content: Any, place: str, images: list[Image]) -> str | list[Message]:
    """Parts that are all text become one str, which is all that most templates take."""
    if not isinstance(content, list):
        return _text(content, place)
    parts = [_part(part, f"{place}.{index}", images) for index, part in enumerate(content)]
    return "\n".join(part["text"] for part in parts) if all("text" in part for part in parts) else parts


def _part(part: Any, place: str, images: list[Image]) -> Message:
    kind = part.get("type") if isinstance(part, dict) else None
    if kind in ("text", "refusal"):
        return {"type": "text", "text": _text(part.get(kind), f"{place}.{kind}")}
    if kind != "image_url":
        raise ApiError(f'{place} must be a part whose type is "text" or "image_url", not {part!r:.80}.', place)
    source, place = part.get("image_url"), f"{place}.image_url"
    url = _text(source.get("url") if isinstance(source, dict) else source, f"{place}.url")
    images.append(_image(url, place, MOST_PIXELS - sum(image.width * image.height for image in images)))
    return {"type": "image"}


def _image(url: str, place: str, pixels_left: int) -> Image:
    header, _, data = url.partition(",")
    if not (header.startswith("data:") and header.endswith(";base64")):
        raise ApiError(
            f"{place}: this server fetches no URL and reads no file. Send the image as data:image/png;base64,...", place
        )
    try:
        image = PIL.Image.open(io.BytesIO(base64.b64decode(data)), formats=_IMAGE_FORMATS)
        if image.width * image.height <= pixels_left:
            image.load()
            return image
    except PIL.Image.DecompressionBombError:
        pass
    except (OSError, SyntaxError, ValueError):
        raise ApiError(f"{place} is not a whole PNG, JPEG, WebP or GIF image in base64.", place) from None
    raise ApiError(f"{place}: the images of a request may have {MOST_PIXELS:,} pixels in all.", place, status=413)


def _text(value: Any, place: str) -> str:
    if not isinstance(value, str):
        raise ApiError(f"{place} must be a string, not {value!r:.80}.", place)
    return value
