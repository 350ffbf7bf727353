"""Turns the core's status codes and buffers into Python's exceptions and bytes."""

from typing import Any

from .._errors import BudgetError, ConstraintError, LimitError, TokenError
from .._native_core import ffi, lib

_ERRORS: dict[int, type[Exception]] = {
    lib.LX_NO_MEMORY: LimitError,
    lib.LX_LIMIT: LimitError,
    lib.LX_BAD_ARGUMENT: ValueError,
    lib.LX_TOKEN_REFUSED: TokenError,
    lib.LX_OVER_BUDGET: BudgetError,
}


def error_for(status: int, place: str = "") -> Exception:
    text = ffi.string(lib.lx_status_text(status)).decode()
    return _ERRORS.get(status, ConstraintError)(f"{place}: {text}" if place else text)


def check(status: int, place: str = "") -> None:
    if status:
        raise error_for(status, place)


def take_bytes(buffer: Any) -> bytes:
    """Copy and free an lx_buffer."""
    try:
        return bytes(ffi.buffer(buffer.data, buffer.size)) if buffer.size else b""
    finally:
        lib.lx_buffer_free(buffer)
