"""The engines behind one interface, each through its quickest calls from Python and with its caches kept."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

import llamacpp_ext as lx

from .common import tokenizer

TIME_LIMIT = 10


class Spec(NamedTuple):
    kind: str
    """json_schema, regex, choice, gbnf or lark."""
    source: Any


class Session(NamedTuple):
    fill_mask: Callable[[], object]
    advance: Callable[[int], object]
    may_end: Callable[[], bool] | None = None
    """For an engine whose masks leave out the end token."""


class Engine(Protocol):
    name: str
    mask: Any
    end_token: int

    def compile(self, spec: Spec) -> Callable[[], Session]:
        """A function that starts a sequence. Either may raise if the engine refuses the constraint."""


class Base:
    def __init__(self, vocabulary: str = "llama-bpe") -> None:
        self.llm = tokenizer(vocabulary)
        self.end_token: int = self.llm.token_eos()
        self.mask = np.zeros((self.llm.n_vocab() + 31) // 32, np.int32)


class Ours(Base):
    name = "llamacpp-ext"

    def __init__(self, vocabulary: str = "llama-bpe", max_tokens: int | None = None) -> None:
        super().__init__(vocabulary)
        shared = lx.vocabulary(self.llm)
        # A copy, so that no two engines in one run warm each other's caches.
        self.vocabulary = lx.Vocabulary(shared.pieces, end_tokens=shared.end_tokens)
        self.max_tokens = max_tokens

    def tables(self, spec: Spec) -> lx.TokenTables:
        if spec.kind == "json_schema":
            return lx.json_schema(spec.source, extra_keys=True).compile(self.vocabulary)
        constraint: lx.Constraint[Any] = getattr(lx, spec.kind)(spec.source)
        return constraint.compile(self.vocabulary)

    def compile(self, spec: Spec) -> Callable[[], Session]:
        tables = self.tables(spec)

        def start() -> Session:
            matcher = tables.matcher(max_tokens=self.max_tokens)
            return Session(partial(matcher.fill_mask, self.mask), matcher.advance)

        return start


class Llguidance(Base):
    name = "llguidance"

    def __init__(self, vocabulary: str = "llama-bpe") -> None:
        import llguidance.gbnf_to_lark
        import llguidance.llamacpp

        super().__init__(vocabulary)
        self.library = llguidance
        self.tokenizer = llguidance.llamacpp.lltokenizer_from_vocab(self.llm._model.vocab)

    def grammar(self, spec: Spec) -> str:
        matcher = self.library.LLMatcher
        if spec.kind == "json_schema":
            return matcher.grammar_from_json_schema(spec.source)
        if spec.kind == "regex":
            return matcher.grammar_from_regex(spec.source)
        if spec.kind == "lark":
            return matcher.grammar_from_lark(spec.source)
        if spec.kind == "choice":
            # One lexeme. As alternatives of a rule, more than 2,000 options are refused.
            return matcher.grammar_from_lark(f"start: OPTION\nOPTION: {' | '.join(map(json.dumps, spec.source))}")
        return matcher.grammar_from_lark(self.library.gbnf_to_lark.gbnf_to_lark(spec.source))

    def compile(self, spec: Spec) -> Callable[[], Session]:
        matcher = self.library.LLMatcher(self.tokenizer, self.grammar(spec), log_level=0)
        fill_mask = partial(matcher.unsafe_compute_mask_ptr, self.mask.ctypes.data, self.mask.nbytes)

        def start() -> Session:
            if not matcher.reset() or matcher.is_error():
                raise ValueError(matcher.get_error())
            return Session(fill_mask, matcher.consume_token)

        return start


class Glrmask(Base):
    name = "GLRMask"

    def __init__(self) -> None:
        import glrmask

        super().__init__()
        self.library = glrmask
        self.vocabulary = glrmask.Vocab.from_llama_cpp(self.llm)

    def compile(self, spec: Spec) -> Callable[[], Session]:
        grammar = self.library.Grammar.from_json_schema(json.dumps(spec.source))
        constraint = grammar.compile(self.vocabulary)

        def start() -> Session:
            state = constraint.start()
            return Session(partial(state.fill_mask, self.mask), state.commit_token, state.is_accepting)

        return start


class Xgrammar(Base):
    name = "xgrammar"

    def __init__(self) -> None:
        import torch
        import xgrammar

        super().__init__()
        self.library = xgrammar
        pieces = [piece or b"" for piece in lx.vocabulary(self.llm).pieces]
        info = xgrammar.TokenizerInfo(pieces, stop_token_ids=[self.end_token])
        self.compiler = xgrammar.GrammarCompiler(info, max_threads=1)
        self.tensor = torch.from_numpy(self.mask[None])

    def compile(self, spec: Spec) -> Callable[[], Session]:
        grammar = self.compiler.compile_json_schema(json.dumps(spec.source), strict_mode=False)

        def start() -> Session:
            matcher = self.library.GrammarMatcher(grammar)
            return Session(partial(matcher.fill_next_token_bitmask, self.tensor), matcher.accept_token)

        return start


@dataclass
class Replay:
    """One engine on one constraint. Times are in nanoseconds."""

    passed: bool = False
    accepted_invalid: bool = False
    first_mask: int = 0
    steps: list[int] = field(default_factory=list)
    cold_steps: int = 0
    """How many of the steps belong to the first instance."""


def run_steps(
    engine: Engine, session: Session, tokens: Sequence[int], steps: list[int], between: Callable[[], object] | None
) -> bool:
    """Whether all tokens and then the end token are allowed. The checks between the two calls are not timed."""
    fill_mask, advance, may_end = session
    clock, words = time.perf_counter_ns, memoryview(engine.mask)
    for token in tokens:
        if between:
            between()
        start = clock()
        fill_mask()
        filled = clock()
        if not words[token >> 5] >> (token & 31) & 1:
            return False
        checked = clock()
        advance(token)
        steps.append(clock() - checked + filled - start)
    fill_mask()
    return may_end() if may_end else bool(words[engine.end_token >> 5] >> (engine.end_token & 31) & 1)


def replay(
    engine: Engine,
    spec: Spec,
    instances: Sequence[tuple[Sequence[int], bool]],
    between: Callable[[], object] | None = None,
) -> Replay:
    result = Replay()
    begun = time.perf_counter_ns()
    try:
        start = engine.compile(spec)
        start().fill_mask()
        result.first_mask = time.perf_counter_ns() - begun
        result.passed = result.first_mask < TIME_LIMIT * 1e9
        for tokens, valid in instances:
            accepted = run_steps(engine, start(), tokens, result.steps, between)
            result.cold_steps = result.cold_steps or len(result.steps)
            result.passed &= accepted == valid
            result.accepted_invalid |= accepted and not valid
    except (lx.Error, ValueError, RuntimeError):
        result.passed = False
    return result
