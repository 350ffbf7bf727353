"""A chat completion in the model's own format for thoughts and calls.

The model's chat handler still makes the prompt, and the host's loop still generates, so every argument keeps its
meaning. The handler is given a stand-in for the model, which moves the prompt's end to where the answer begins and
adds the turn's constraint. The reply's text is then taken apart.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

from ..._chat.options import ChatOptions
from ..._chat.plan import Plan
from ..._chat.turn import Turn
from ..._constraint import Constraint
from ..._generation.call import room_left
from ..._generation.chat import TurnResults, placed, vocabulary_for
from ..._generation.images import count_parts
from ..._generation.model import EncodedPrompt
from ..._generation.openai_choices import Chunks, choice
from ..._generation.prompt_endings import with_ending
from ..._generation.result import Result
from ..._generation.thoughts import ThoughtCloser, with_room_for_answer
from ..host import llama_cpp
from ..prompts import WithVariables, chat_template, extra_cells, text_tokens
from ..vocabulary import vocabulary_of
from .guard import as_list
from .hooks import Hook, Logits, hook_of

Reply = dict[str, Any]
_BLANK_DELTA = dict.fromkeys(("role", "content", "function_call", "tool_calls"))


class Chat:
    """One call. `hook` holds the answer's constraint.

    `is_legacy` is for a named tool and the older `functions=`, whose one call is also given as `function_call`.
    """

    def __init__(
        self, llm: Any, hook: Hook | None, options: ChatOptions, variables: Mapping[str, Any], *, is_legacy: bool
    ) -> None:
        self._llm, self._hook, self._is_legacy = llm, hook, is_legacy
        self._vocabulary = vocabulary_of(llm)
        template = chat_template(llm, with_tools=options.tools is not None)
        answer = None if hook is None else hook._constraint
        self._plan = Plan(template, answer, options, variables, self._vocabulary._special_tokens)
        self._has_images = False
        self._turn: Turn | None = None
        self._unwritten = ("", "")
        """The beginning and the end of the turn, where the model is spared them."""

    def reply(self, arguments: dict[str, Any]) -> Any:
        messages, variables = self._plan.for_template(arguments["messages"])
        self._has_images = count_parts(messages, "image_url") > 0
        create: Callable[..., Any] = llama_cpp.Llama.create_chat_completion
        reply = create(WithVariables(self._llm, variables, self._complete), **arguments | {"messages": messages})
        if self._turn is None:
            return reply
        return self._whole(reply, self._turn) if isinstance(reply, dict) else self._streamed(reply, self._turn)

    def _complete(self, prompt: str | list[int], **arguments: Any) -> Any:
        llm = self._llm
        tokens = text_tokens(llm, prompt) if isinstance(prompt, str) else list(prompt)
        given = (
            EncodedPrompt(tokens, self, extra_cells(llm, len(tokens))) if self._has_images else EncodedPrompt(tokens)
        )
        encoded = placed(given, self._plan, self._vocabulary, is_chat=True)
        if isinstance(encoded.turn, Turn):
            self._turn = encoded.turn
            encoded = self._past_forced_name(encoded, encoded.turn)
        processors = as_list(arguments.get("logits_processor"))
        if encoded.turn is not None:
            self._hook = self._hook_for(encoded.turn, encoded.size, arguments.get("max_tokens"))
            processors += [*self._closers(self._hook), self._hook]
        # The handler's own tokens for a text may begin otherwise, so a prompt that has not changed stays as it was.
        prompt = prompt if encoded.tokens == tokens else encoded.tokens
        return llm.create_completion(prompt=prompt, **arguments | {"logits_processor": processors or None})

    def _past_forced_name(self, prompt: EncodedPrompt, turn: Turn) -> EncodedPrompt:
        """A named tool's `max_tokens` are for its arguments, as on the host. So the prompt begins the call."""
        shape, calls = turn.shape, turn.shape.calls
        if not (self._is_legacy and calls and shape.must_call) or shape.closing or shape.lead or prompt.media:
            return prompt
        (name, arguments), *others = calls.tools.items()
        around = None if others else calls.around_json(name)
        if around is None or not (tokens := with_ending(prompt.tokens, 0, around[0], self._vocabulary)):
            return prompt
        self._unwritten = around
        return replace(prompt, tokens=tokens, turn=arguments)

    def _hook_for(self, constraint: Constraint[Any], prompt_size: int, max_tokens: int | None) -> Hook:
        given, vocabulary = self._hook, vocabulary_for(self._plan, self._vocabulary)
        if (
            given is not None
            and given._constraint is constraint
            and (vocabulary is self._vocabulary or not given._raises)
        ):
            return given
        own_limit = None if given is None else given._max_tokens
        if isinstance(constraint, Turn):
            tables = constraint.compile(vocabulary)
            limit = min((each for each in (own_limit, max_tokens) if each and each > 0), default=None)
            room = room_left(self._llm.n_ctx(), prompt_size, limit, tables)
            constraint = with_room_for_answer(constraint, room, tables.min_tokens)
        return hook_of(vocabulary, constraint, own_limit)

    def _closers(self, hook: Hook) -> list[Callable[[Any, Logits], Logits]]:
        if self._turn is None or not self._turn.shape.closing:
            return []
        closer = ThoughtCloser(self._turn)

        def close_thoughts(_: Any, scores: Logits) -> Logits:
            if hook._matcher is not None:
                closer.steer(hook._matcher, scores)
            return scores

        return [close_thoughts]

    def _whole(self, reply: Reply, turn: Turn) -> Reply:
        (theirs,) = reply["choices"]
        ours = choice(self._reader(turn)(theirs["message"]["content"], theirs["finish_reason"]))
        if self._is_legacy and (calls := ours["message"].get("tool_calls")):
            ours["message"]["function_call"] = dict(calls[0]["function"])
        return reply | {"choices": [theirs | ours | {"logprobs": theirs["logprobs"]}]}

    def _streamed(self, replies: Iterator[Reply], turn: Turn) -> Iterator[Reply]:
        read, chunks, text = self._reader(turn), Chunks(), ""
        for reply in replies:
            (theirs,) = reply["choices"]
            text += theirs["delta"].get("content") or ""
            result = read(text, theirs["finish_reason"])
            # A token that adds nothing to the message still has its log probability.
            added = chunks(result) or [{"delta": {}}] * bool(theirs["logprobs"])
            for at, ours in enumerate(added, 1):
                if self._is_legacy:
                    ours["delta"] = _in_legacy_form(ours["delta"], result)
                more = theirs | ours | {"logprobs": theirs["logprobs"]} if at == len(added) else ours
                yield reply | {"choices": [more]}

    def _reader(self, turn: Turn) -> Callable[[str, str | None], Result[Any]]:
        """From the text so far, and the host's finish reason, to its parts."""
        results = TurnResults(turn)

        def read(text: str, reason: str | None) -> Result[Any]:
            matcher = None if self._hook is None else self._hook._matcher
            is_steered = reason == "length" or (matcher is not None and matcher._was_steered)
            finish: Literal["stop", "budget"] = "budget" if is_steered else "stop"
            before, after = self._unwritten
            return results(
                Result(None, before + text + (after if reason else ""), [], finish if reason else None), None
            )

        return read


def _in_legacy_form(delta: dict[str, Any], result: Result[Any]) -> dict[str, Any]:
    """The host's deltas for a named tool have every key, repeat the id and the name, and have `function_call` too."""
    if "tool_calls" not in delta:
        return _BLANK_DELTA | delta
    (entry,), (call,) = delta["tool_calls"], result.message["tool_calls"]
    function = call["function"] | entry["function"]
    return _BLANK_DELTA | delta | {"function_call": function, "tool_calls": [call | entry | {"function": function}]}
