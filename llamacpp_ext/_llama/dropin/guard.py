"""Makes llama-cpp-python's own calls safe for hooks.

The host tells a processor nothing, swallows its exceptions and rewrites its text, and has no place for a native
sampler. `Guard` overrides the four methods that a completion passes through, to put that right. `lx.Llama` inherits
it; any other model gets it when a hook is first made for it, by a change of that one object's class, which unlike
patching the instance makes no reference cycle to keep the weights in memory.
"""

from __future__ import annotations

import inspect
import sys
import traceback
from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from ..._engine.vocabulary import Vocabulary
from ..._errors import BackendError, ConstraintError
from ..._generation.images import count_parts
from ..._generation.turns import turn
from ..host import LlamaGrammar, check_open, llama_cpp, require, unsupported_version
from ..prompts import extra_cells, model_of
from ..vocabulary import vocabulary_of
from .chain import insert_sampler
from .hooks import Processor, ProcessorList, Sampler, hooks_in, masker
from .sharing import Shared, resumable
from .watch import Call, Watch

_NEEDED_PARAMETERS = {
    "_create_completion": {"echo", "grammar", "logits_processor", "max_tokens", "prompt", "stop", "stream"},
    "_init_sampler": {"grammar", "logits_processor"},
    "sample": {"grammar", "logits_processor"},
}
_signature = cache(inspect.signature)


def guard(llm: Any) -> Vocabulary:
    """Make `llm` ready for hooks, and give its vocabulary."""
    check_open(llm)
    for name, parameters in _NEEDED_PARAMETERS.items():
        require(llama_cpp.Llama, name)
        require(llm, name)
        # A method that takes **kwargs is somebody's wrapper around the real one.
        found = _signature(getattr(llama_cpp.Llama, name)).parameters
        if not parameters <= found.keys() and not any(each.kind is each.VAR_KEYWORD for each in found.values()):
            raise unsupported_version(f"its {name} takes no {min(parameters - found.keys())}")
    if not isinstance(llm, Guard):
        llm.__class__ = _guarded(llm.__class__)
    return vocabulary_of(llm)


class Guard(Shared):
    _always_budget = False
    _call: Call | None = None
    """Set while a completion has its turn."""

    def _create_completion(self, *positional: Any, **named: Any) -> Iterator[Any]:
        check_open(self)
        given = named_arguments("_create_completion", positional, named)
        arguments, chat = self._with_hooks(given), _chat_arguments(self)
        processors = arguments.get("logits_processor")
        hooks = list(hooks_in(processors, arguments.get("grammar")))
        if any(hook not in hooks for hook in hooks_in(chat.get("grammar"), chat.get("logits_processor"))):
            raise ConstraintError(
                "The chat handler has replaced this call's constraint, as it does for a response_format or a "
                "named tool_choice. Keep one of them."
            )
        if processors is not None:
            # The host adds logit_bias to the list that it is given.
            arguments["logits_processor"] = ProcessorList(as_list(processors))
        stops = as_list(arguments.pop("stop", None)) if hooks else []
        max_tokens = arguments.get("max_tokens")
        has_images = hasattr(self.chat_handler, "load_image") and count_parts(chat.get("messages", []), "image_url") > 0
        positions = self.n_ctx() - (extra_cells(self, self.n_tokens) if has_images else 0)
        call = Call(positions, max_tokens if max_tokens and max_tokens > 0 else None, stops, self._always_budget)
        call.has_handlers_grammar = bool(chat) and given.get("grammar") is not chat["grammar"]
        responses = self._with_true_text(super()._create_completion(**arguments), call, arguments)
        return resumable(self, responses, has_images=has_images)

    def _with_hooks(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Where `lx.Llama` turns a generation's constraints into hooks."""
        return arguments

    def _with_true_text(
        self, responses: Iterator[Any], call: Call, arguments: dict[str, Any]
    ) -> Generator[Any, None, None]:
        while (response := self._next_response(responses, call)) is not None:
            if call.watch is not None and call.watch.output is not None:
                choice = response["choices"][0]
                if choice["finish_reason"] is not None:
                    call.watch.check_complete(choice["finish_reason"])
                choice["text"] = call.watch.output.take(last=choice["finish_reason"] is not None)
                if not arguments.get("stream"):
                    choice["text"] = (arguments["prompt"] if arguments.get("echo") else "") + choice["text"]
                elif choice["text"] and choice["finish_reason"] is not None:
                    # A chat stream drops the text of its last chunk.
                    yield {**response, "choices": [{**choice, "finish_reason": None}]}
                    choice["text"] = ""
                if choice["finish_reason"] is not None:
                    self._own_up(choice, call.watch)
            yield response

    def _own_up(self, choice: dict[str, Any], watch: Watch) -> None:
        """Where `lx.Llama` tells what the budget did to a finished choice."""

    def _next_response(self, responses: Iterator[Any], call: Call) -> Any:
        if call.watch is not None:
            call.watch.check_hooks_kept()
        self._call = call
        try:
            return next(responses, None)
        finally:
            self._call = None

    def generate(self, tokens: Sequence[int], *positional: Any, **named: Any) -> Generator[int, Any, None]:
        with turn(self):
            check_open(self)
            arguments = named_arguments("generate", (tokens, *positional), named)
            if self._call is None:
                return resumable(self, super().generate(**self._with_hooks(arguments)))
            self._call.prompt_length = len(tokens)
            return super().generate(**arguments)

    def _init_sampler(self, *positional: Any, **named: Any) -> Any:
        arguments = named_arguments("_init_sampler", positional, named)
        processors, grammar = as_list(arguments.get("logits_processor")), arguments.get("grammar")
        _check_places(self, processors, grammar)
        if not processors and not isinstance(grammar, Sampler):
            return super()._init_sampler(**arguments)
        watch = Watch(vocabulary_of(self), processors, self._call)
        matchers = {hook: watch.start(hook) for hook in dict.fromkeys(hooks_in(processors, grammar))}
        arguments["logits_processor"] = ProcessorList([watch.process]) if processors else None
        arguments["grammar"] = None if isinstance(grammar, Sampler) else grammar
        chain = super()._init_sampler(**arguments)
        if isinstance(grammar, Sampler):
            require(chain, "sampler", "custom_samplers")
            # Python processors index the candidates by token id, so they come before the sampler shrinks them.
            insert_sampler(chain.sampler, len(chain.custom_samplers), matchers[grammar])
        chain._watch = watch
        if self._call is not None:
            self._call.watch = watch
        return chain

    def sample(self, *positional: Any, **named: Any) -> int:
        with turn(self):
            check_open(self)
            watch = self._watch
            arguments = named_arguments("sample", positional, named)
            processors = as_list(arguments.get("logits_processor"))
            if any(not (watch and watch.follows(hook)) for hook in hooks_in(processors, arguments.get("grammar"))):
                raise BackendError(
                    "Llama.sample keeps no state between calls, so it cannot follow a constraint. Use lx.generate, "
                    "Llama.generate, or a matcher of your own."
                )
            previous = masker.set(watch.mask if watch else None)
            try:
                if watch is None and processors:
                    watch = Watch(vocabulary_of(self), processors, None)
                    arguments["logits_processor"] = [watch.process]
                token = int(super().sample(**arguments))
            finally:
                masker.reset(previous)
            return token if watch is None else watch.checked(token)

    @property
    def _watch(self) -> Watch | None:
        """That of the latest generation. The host makes a new chain for each."""
        return getattr(getattr(self, "_sampler", None), "_watch", None)


def named_arguments(method: str, positional: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    """The arguments of one of the host's methods, all by name."""
    if not positional:
        return named
    bound = _signature(getattr(llama_cpp.Llama, method)).bind_partial(None, *positional)
    if repeated := bound.arguments.keys() & named.keys():
        raise TypeError(f"{method}() got multiple values for argument {min(repeated)!r}")
    return {name: value for name, value in bound.arguments.items() if name != "self"} | named


def as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


@cache
def _guarded(model_class: type) -> type:
    def reduce(self: Any) -> tuple[Any, ...]:
        """A pickle names the class that can be imported."""
        return object.__new__, (model_class,), self.__getstate__()

    members = {"__module__": model_class.__module__, "__doc__": model_class.__doc__, "__reduce__": reduce}
    return type(model_class.__name__, (Guard, model_class), members)


def _check_places(llm: Any, processors: list[Any], grammar: Any) -> None:
    """The host would swallow the exception from a processor that cannot be called, and crash on a bad grammar."""
    for processor in processors:
        if not callable(processor) or isinstance(processor, type):
            raise TypeError(
                f"logits_processor= cannot take a {type(processor).__name__}. Pass lx.logits_processor(llm, spec), "
                "or a constraint to an lx.Llama. lx.sampler(llm, spec) goes in grammar=."
            )
    if grammar is None or isinstance(grammar, Sampler):
        return
    if not isinstance(grammar, LlamaGrammar):
        raise TypeError(f"grammar= cannot take a {type(grammar).__name__}. Pass lx.sampler(llm, spec).")
    if any(isinstance(hook, Processor) for hook in hooks_in(processors)):
        raise ConstraintError(
            "This call has a constraint as its logits_processor, and also a grammar, a response_format or a named "
            "tool_choice. Together they could allow no token at all. Keep one."
        )
    parsed = llama_cpp.llama_sampler_init_grammar(llm._model.vocab, grammar._grammar.encode(), grammar._root.encode())
    if not parsed:
        raise ConstraintError("llama.cpp cannot load this grammar. lx.gbnf(text) tells where a grammar is wrong.")
    llama_cpp.llama_sampler_free(parsed)


def _chat_arguments(llm: Any) -> Mapping[str, Any]:
    """Those of the chat completion whose handler is calling, or none.

    An override of `create_chat_completion` would miss the call whose own arguments make the model's first hook, since
    Python looks a method up before it evaluates them. So this reads that call's frame.
    """
    chat = getattr(llama_cpp.Llama.create_chat_completion, "__code__", None)
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)) if frame.f_code is chat)
    return next((frame.f_locals for frame in frames if model_of(frame.f_locals.get("self")) is llm), {})
