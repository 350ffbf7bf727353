"""What a host pays around the mask: reading the vocabulary, the whole sampler chain, and applying a mask to logits."""

import ctypes
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import llama_cpp
import numpy as np

import llamacpp_ext as lx
from llamacpp_ext._engine.matcher import apply_mask
from llamacpp_ext._llama.dropin.chain import insert_sampler

from .common import Figure, Figures, instances, maskbench, seconds, tokenizer
from .engines import Ours, Spec, replay

SAMPLE = 60
GRAMMAR_SAMPLER_STEPS = 40
CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


def vocabulary_setup(every: int) -> Figures:
    import llguidance.llamacpp

    llm = tokenizer()
    ours = seconds(lambda: lx.vocabulary(llm))
    theirs = seconds(lambda: llguidance.llamacpp.lltokenizer_from_vocab(llm._model.vocab))
    yield Figure("Vocabulary set-up from a loaded model", ours * 1e3, "llguidance", theirs * 1e3, "ms", 0.5)


def documents(every: int) -> Iterator[tuple[lx.Constraint[Any], list[int]]]:
    """Constraints that export exactly, each with the tokens of one valid instance."""
    engine = Ours()
    for row in maskbench(every * SAMPLE):
        valid = [test for test in instances(row) if test[1]][:1]
        if valid and replay(engine, Spec("json_schema", row["schema"]), valid).passed:
            constraint = lx.json_schema(row["schema"], extra_keys=True)
            try:
                constraint.to_gbnf()
            except lx.Error:
                continue
            yield constraint, valid[0][0]


class Candidates:
    """A step's candidates, with random logits in which the instance's next token is far ahead."""

    def __init__(self, size: int) -> None:
        self.fresh = np.zeros(size, CANDIDATE)
        self.fresh["id"], self.fresh["logit"] = np.arange(size), np.random.default_rng(0).normal(0, 2, size)
        self.data = self.fresh.copy()

    def favouring(self, token: int) -> Any:
        self.data.view(np.uint8)[:] = self.fresh.view(np.uint8)
        self.data["logit"][token] = 40
        return self.first(len(self.data))

    def first(self, count: int) -> Any:
        pointer = self.data.ctypes.data_as(llama_cpp.llama_token_data_p)
        return ctypes.byref(llama_cpp.llama_token_data_array(pointer, count, -1, False))


@contextmanager
def chain_of(*samplers: Any) -> Iterator[Any]:
    chain = llama_cpp.llama_sampler_chain_init(llama_cpp.llama_sampler_chain_default_params())
    for sampler in samplers:
        llama_cpp.llama_sampler_chain_add(chain, sampler)
    yield chain
    llama_cpp.llama_sampler_free(chain)


def default_samplers() -> list[Any]:
    """llama-cpp-python's."""
    return [
        llama_cpp.llama_sampler_init_top_k(40),
        llama_cpp.llama_sampler_init_top_p(0.95, 1),
        llama_cpp.llama_sampler_init_min_p(0.05, 1),
        llama_cpp.llama_sampler_init_temp(0.8),
        llama_cpp.llama_sampler_init_dist(0),
    ]


def grammar_sampler(constraint: lx.Constraint[Any]) -> Any:
    return llama_cpp.llama_sampler_init_grammar(tokenizer()._model.vocab, constraint.to_gbnf().encode(), b"root")


def time_chain(chain: Any, candidates: Candidates, tokens: list[int], *, check_only: bool = False) -> list[float]:
    """With `check_only` the chain sees just the sampled token, as llama-server's grammar does until it refuses one."""
    steps = []
    for token in tokens:
        array = candidates.favouring(token)
        if check_only:
            candidates.data[0] = candidates.data[token]
            array = candidates.first(1)
        start = time.perf_counter()
        llama_cpp.llama_sampler_apply(chain, array)
        llama_cpp.llama_sampler_accept(chain, token)
        steps.append((time.perf_counter() - start) * 1e6)
    return steps


def sampler_chain(every: int) -> Figures:
    vocabulary = lx.vocabulary(tokenizer())
    candidates = Candidates(len(vocabulary))
    times: dict[str, list[float]] = {name: [] for name in ("ours", "free", "ours, first", "grammar", "check")}
    for constraint, tokens in documents(every):
        with chain_of(*default_samplers()) as chain:
            times["free"] += time_chain(chain, candidates, tokens)
            insert_sampler(chain, 0, constraint.compile(vocabulary).matcher())
            steps = time_chain(chain, candidates, tokens)
            times["ours"] += steps
            times["ours, first"] += steps[:GRAMMAR_SAMPLER_STEPS]
        with chain_of(grammar_sampler(constraint), *default_samplers()) as chain:
            times["grammar"] += time_chain(chain, candidates, tokens[:GRAMMAR_SAMPLER_STEPS])
        with chain_of(grammar_sampler(constraint)) as chain:
            times["check"] += time_chain(chain, candidates, tokens, check_only=True)
    mean = {name: statistics.fmean(steps) for name, steps in times.items()}
    name = "Whole sampler chain, mean"
    yield Figure(name, mean["ours"], "no constraint", mean["free"], "µs", 1.0)
    yield Figure(name, mean["ours, first"], "llama.cpp's grammar sampler", mean["grammar"], "µs", 0.01)
    yield Figure(name, mean["ours"], "llama-server's way, if it never refuses", mean["free"] + mean["check"], "µs")


def applying_masks(every: int) -> Figures:
    import torch
    import xgrammar

    torch.set_num_threads(1)
    engine, masks = Ours(), []
    for constraint, tokens in documents(4 * every):
        matcher = constraint.compile(engine.vocabulary).matcher()
        for token in tokens[:100]:
            matcher.fill_mask(engine.mask)
            masks.append(engine.mask.copy())
            matcher.advance(token)
    logits = np.zeros(len(engine.vocabulary), np.float32)
    strided = np.zeros(len(logits), CANDIDATE)["logit"]

    def mean(apply: Callable[[Any], object], arguments: list[Any]) -> float:
        return statistics.fmean(seconds(partial(apply, argument)) for argument in arguments) * 1e6

    kernel = partial(xgrammar.apply_token_bitmask_inplace, torch.from_numpy(logits)[None], backend="cpu")
    tensors = [torch.from_numpy(mask)[None] for mask in masks]
    kernel(tensors[0])
    theirs = mean(kernel, tensors)
    yield Figure("Applying a mask to a row", mean(partial(apply_mask, logits), masks), "xgrammar", theirs, "µs")
    portable = mean(partial(apply_mask, strided, portable=True), masks)
    yield Figure(
        "Applying a mask to llama.cpp's candidates",
        mean(partial(apply_mask, strided), masks),
        "our portable loop",
        portable,
        "µs",
    )
