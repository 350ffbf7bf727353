"""llama.cpp's sampler chains, with the core's native sampler in them."""

from __future__ import annotations

import ctypes
from typing import Any

from ..._engine.matcher import Matcher
from ..._engine.status import check
from ..._native_core import ffi, lib
from ..host import function_pointer, llama_cpp


def insert_sampler(chain: Any, position: int, matcher: Matcher) -> None:
    """Put in a sampler that masks with `matcher` and advances it. The chain frees it."""
    made = ffi.new("void **")
    check(lib.lx_sampler_new(matcher._pointer, function_pointer(llama_cpp.llama_sampler_init), made))
    sampler = ctypes.cast(int(ffi.cast("uintptr_t", made[0])), llama_cpp.llama_sampler_p_ctypes)
    count = llama_cpp.llama_sampler_chain_n(chain)
    later = [llama_cpp.llama_sampler_chain_remove(chain, position) for _ in range(position, count)]
    for member in (sampler, *later):
        llama_cpp.llama_sampler_chain_add(chain, member)
