"""llama.cpp's sampler chains, with the core's native sampler in them."""

from __future__ import annotations

import ctypes
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..._engine.matcher import Matcher
from ..._engine.status import check
from ..._generation.arguments import Sampling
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


@contextmanager
def sampling_chain(llm: Any, sampling: Sampling) -> Iterator[Any]:
    """A chain that filters and picks in the order of llama-cpp-python's own."""
    chain = llama_cpp.llama_sampler_chain_init(llama_cpp.llama_sampler_chain_default_params())
    try:
        for sampler in _samplers(llm, sampling):
            llama_cpp.llama_sampler_chain_add(chain, sampler)
        yield chain
    finally:
        llama_cpp.llama_sampler_free(chain)


def _samplers(llm: Any, sampling: Sampling) -> Iterator[Any]:
    if sampling.temperature == 0:
        yield llama_cpp.llama_sampler_init_greedy()
        return
    if sampling.top_k:
        yield llama_cpp.llama_sampler_init_top_k(min(int(sampling.top_k), llm.n_vocab()))
    if sampling.top_p is not None:
        yield llama_cpp.llama_sampler_init_top_p(float(sampling.top_p), 1)
    yield llama_cpp.llama_sampler_init_temp(float(sampling.temperature))
    yield llama_cpp.llama_sampler_init_dist(_next_seed(llm) if sampling.seed is None else int(sampling.seed) % 2**32)


def _next_seed(llm: Any) -> int:
    """A model with a seed gives a repeatable series of outputs. llama.cpp's default seed means a random one."""
    seed: int = getattr(llm, "_seed", llama_cpp.LLAMA_DEFAULT_SEED)
    if seed % 2**32 != llama_cpp.LLAMA_DEFAULT_SEED:
        seed = random.Random(seed).getrandbits(31)
        llm.set_seed(seed)
    return seed % 2**32
