"""Reads the `images=` argument, and recognises images that were passed in the wrong place."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from .._errors import BackendError
from .extras import needs_extra

if TYPE_CHECKING:
    from PIL.Image import Image

ImageSource: TypeAlias = "Image | str | os.PathLike[str]"
Images: TypeAlias = "ImageSource | Iterable[ImageSource]"

_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")


def load_images(images: Images | None, extra: str) -> list[Image]:
    """Upright RGB images from one or several PIL images or paths. `extra` names what installs Pillow."""
    if images is None:
        return []
    listed = list(images) if isinstance(images, Iterable) and not isinstance(images, str | bytes) else [images]
    return [_load(source, f"images[{index}]", extra) for index, source in enumerate(listed)]


def refuse_positional(spec: object, surplus: tuple[object, ...], call: str) -> None:
    """Raise if `spec` is really images, or if arguments follow it. `call` is how the right call begins."""
    if any(map(_looks_like_images, (spec, *surplus))):
        raise TypeError(f"Pass images by keyword: {call}, images=[image]).")
    if surplus:
        raise TypeError(f"The arguments after the spec go by keyword: {call}, max_tokens=100).")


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
