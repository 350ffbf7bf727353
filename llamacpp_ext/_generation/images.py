"""Reads the `images=` argument, and recognises images that were passed in the wrong place."""

from __future__ import annotations

import base64
import io
import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from .._errors import BackendError
from .._extras import needs_extra

if TYPE_CHECKING:
    from PIL.Image import Image

ImageSource: TypeAlias = "Image | str | os.PathLike[str]"
Images: TypeAlias = "ImageSource | Iterable[ImageSource]"

_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")


class MisplacedImagesError(BackendError, TypeError):
    """Images were given positionally."""


def load_images(images: Images | None, extra: str) -> list[Image]:
    """Upright RGB images from one or several PIL images or paths. `extra` names what installs Pillow."""
    if images is None:
        return []
    listed = list(images) if isinstance(images, Iterable) and not isinstance(images, str | bytes) else [images]
    return [_load(source, f"images[{index}]", extra) for index, source in enumerate(listed)]


def refuse_positional(spec: object, surplus: tuple[object, ...], call: str) -> None:
    """Raise if `spec` is really images, or if arguments follow it. `call` is how the right call begins."""
    if any(map(_looks_like_images, (spec, *surplus))):
        raise MisplacedImagesError(f"Pass images by keyword: {call}, images=[image]).")
    if surplus:
        raise TypeError(f"The arguments after the spec go by keyword: {call}, max_tokens=100).")


def with_image_urls(messages: list[dict[str, Any]], images: list[Image]) -> list[dict[str, Any]]:
    """Adds OpenAI-style parts to `messages`: in place of {"type": "image"}, or else before the user's last text."""
    places = count_parts(messages, "image")
    if places and places != len(images):
        raise ValueError(f"The messages have {places} image parts, but images= holds {len(images)}.")
    parts = iter([{"type": "image_url", "image_url": {"url": _data_url(image)}} for image in images])
    if places:
        for message in messages:
            if isinstance(message.get("content"), list):
                message["content"] = [next(parts) if _is_part(part, "image") else part for part in _parts(message)]
    elif images:
        asking = [message for message in messages if message["role"] == "user"]
        if not asking:
            raise ValueError('Images go with a message whose role is "user", and there is none.')
        asking[-1]["content"] = [*parts, *_parts(asking[-1])]
    return messages


def count_parts(messages: list[dict[str, Any]], kind: str) -> int:
    return sum(_is_part(part, kind) for message in messages for part in _parts(message))


def _parts(message: Mapping[str, Any]) -> list[Any]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _is_part(part: object, kind: str) -> bool:
    return isinstance(part, Mapping) and part.get("type") == kind


def _data_url(image: Image) -> str:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _looks_like_images(value: object) -> bool:
    if isinstance(value, list | tuple) and value:
        value = value[0]
    if isinstance(value, str | os.PathLike):
        return str(value).lower().endswith(_SUFFIXES)
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(value, pillow.Image)


def _load(source: Any, place: str, extra: str) -> Image:
    with needs_extra(extra):
        import PIL.Image
        import PIL.ImageOps

    if isinstance(source, PIL.Image.Image):
        image = PIL.ImageOps.exif_transpose(source)
    elif isinstance(source, str | os.PathLike):
        try:
            with PIL.Image.open(source) as opened:
                image = PIL.ImageOps.exif_transpose(opened)
        except (OSError, PIL.Image.DecompressionBombError) as error:
            reason = getattr(error, "strerror", None) or error
            raise BackendError(f"{place}: cannot read the image {os.fspath(source)!r}: {reason}.") from error
    else:
        raise TypeError(f"{place} must be a PIL image or a path, not {type(source).__name__}.")
    if image.has_transparency_data:
        # Dropping the alpha channel would turn dark text on a clear background all black.
        image = PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
