"""Follows one generation of llama-cpp-python's own loop, from outside its callbacks.

Every sampled token passes through `Watch.checked` before the host sees it. That advances the processors' matchers, so
they never read `input_ids`, which may hold a draft model's guesses. It also makes the hooks fail closed: after any
failure, or a token that slipped past a mask, the host is given an end token.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt

from ..._engine.matcher import Matcher
from ..._engine.vocabulary import Vocabulary
from ..._errors import BackendError, BudgetError, TokenError
from ..._generation.budget.hurried import steered_values
from ..._generation.call import room_left
from ..._generation.stops import Stops
from .hooks import Hook, Logits, Processor, force_end
from .output import Output


@dataclass
class Call:
    """What a completion call knows and its generation does not."""

    context_size: int
    max_tokens: int | None
    stops: list[str]
    always_budget: bool
    """Whether a hook without a `max_tokens` of its own gets the call's."""
    has_handlers_grammar: bool = False
    """A chat handler ends its own grammars with a stop string, and counts on that being cut off."""
    prompt_length: int = 0
    watch: Watch | None = field(default=None, repr=False)

    def budget_for(self, hook: Hook) -> int | None:
        """The host would cut the output at its own limit, so the budget is never more than that."""
        limits = [hook._max_tokens, self.max_tokens]
        if not self.always_budget:
            if hook._max_tokens is None:
                return None
            if self.max_tokens is not None and self.max_tokens < hook._tables.min_tokens:
                # A plain model may still be asked for just the first few tokens. `check_complete` reports the cut.
                limits.pop()
        limit = min((limit for limit in limits if limit is not None), default=None)
        return room_left(self.context_size, self.prompt_length, limit, hook._tables)


class Watch:
    def __init__(self, vocabulary: Vocabulary, processors: Iterable[Any], call: Call | None) -> None:
        self._vocabulary = vocabulary
        self._processors = list(processors)
        self._call = call
        self._matchers: dict[Hook, Matcher] = {}
        self._identity = object()
        self._steps = 0
        self._error: BaseException | None = None
        self.output: Output | None = None
        """None while no hook has taken part."""

    def start(self, hook: Hook) -> Matcher:
        hook.error, hook._generation = None, self._identity
        ours, theirs = self._vocabulary, hook._vocabulary
        if theirs is not ours and not theirs._spells_like(ours):
            raise BackendError("This processor or sampler was made for a model with another vocabulary.")
        budget = hook._max_tokens if self._call is None else self._call.budget_for(hook)
        matcher = self._matchers[hook] = hook._matcher = hook._tables.matcher(max_tokens=budget)
        if self.output is None and not self._steps:
            # A grammar that names tokens by id has no texts of its own to compare a beginning with.
            stops = self._call.stops if self._call and not hook._constraint._program.names_token_ids else []
            endings = stops if self._call and self._call.has_handlers_grammar else []
            self.output = Output(matcher, Stops(stops, hook._constraint), Stops(endings, None))
        return matcher

    def check_hooks_kept(self) -> None:
        """A hook's `error` is that of its latest generation, so an earlier one that went on could fail unseen."""
        for hook, matcher in self._matchers.items():
            if hook._generation is not self._identity and not matcher._has_ended:
                raise BackendError("Another call took this stream's hook. Give each open stream a hook of its own.")

    def follows(self, hook: Hook) -> bool:
        return hook in self._matchers

    def process(self, input_ids: npt.NDArray[np.intc], scores: Logits) -> Logits:
        """Runs the call's processors. The host would swallow an exception from one, and skip those after it."""
        try:
            for processor in self._processors:
                scores[:] = processor(input_ids, scores)
        except BaseException as error:
            self._fail(error)
        # llama.cpp's own grammar, which may follow if no hook does, aborts on an end token that it forbids.
        return force_end(scores, self._vocabulary) if self._error is not None and self._matchers else scores

    def mask(self, hook: Hook, scores: Logits) -> None:
        """A processor inside a function of the user's shows itself only now, and its text begins here."""
        try:
            (self._matchers.get(hook) or self.start(hook))._mask_logits(scores)
        except BaseException as error:
            hook._fail(error)
            self._fail(error)

    def checked(self, token: int) -> int:
        """`token` if every hook accepts it and the text goes on, or else an end token."""
        self._steps += 1
        if self._error is None and not (self.output and self.output.was_stopped):
            try:
                for hook, matcher in self._matchers.items():
                    if isinstance(hook, Processor):
                        _advance(matcher, token)
                    else:
                        matcher._raise_sampler_failure()
            except BaseException as error:  # Advancing may call a dynamic part, whose failures all go one way.
                self._fail(error)
            if self._error is None and not (self.output and self.output.look_for_stop()):
                return token
        if self._error is not None and (not self._matchers or any(hook._raises for hook in self._matchers)):
            raise self._error
        return self._vocabulary.end_tokens[0]

    def check_complete(self, finish_reason: str) -> None:
        """Report a text that the host has cut, unless the hook has no budget and the host itself says "length"."""
        if self._error is not None or (self.output and self.output.was_stopped):
            return
        for hook, matcher in self._matchers.items():
            if matcher.is_complete or (finish_reason == "length" and matcher._max_tokens is None):
                continue
            message = (
                f"The call's own max_tokens, stop or stopping_criteria cut the text at {matcher.text[-60:]!r}. "
                f"The constraint needs at least {hook._tables.min_tokens} tokens."
            )
            self._fail(BudgetError(message, matcher.text))

    def hurried(self) -> list[str]:
        """The values of the finished text that the budget shaped."""
        return [each for hook, matcher in self._matchers.items() for each in steered_values(hook._constraint, matcher)]

    def _fail(self, error: BaseException) -> None:
        self._error = self._error or error
        for hook in self._matchers:
            hook._fail(error)


def _advance(matcher: Matcher, token: int) -> None:
    try:
        matcher.advance(token)
    except TokenError as error:
        raise TokenError(
            f"{error} Another logits processor or logit_bias has undone the mask, or has removed all that it allows."
        ) from None
