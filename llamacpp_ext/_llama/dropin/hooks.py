"""The objects that users pass to llama-cpp-python's own calls: a logits processor, and a sampler posing as a grammar.

A hook holds tables and a budget but no position, so it can be reused. Each generation has matchers of its own, in a
`Watch`.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt

from ..._constraint import Constraint
from ..._engine.matcher import Matcher
from ..._engine.vocabulary import Vocabulary
from ..._errors import BackendError, ConstraintError, TokenError
from ..._generation.arguments import checked_max_tokens, hook_constraint
from ..._generation.rows import Rows
from ..host import LlamaGrammar, llama_cpp

Logits = npt.NDArray[np.float32]

masker: ContextVar[Callable[[Hook, Logits], None] | None] = ContextVar("masker", default=None)
"""Set while a guarded model samples. It reaches a processor even inside a function of the user's."""


class Hook:
    error: BaseException | None
    """What made the latest generation end early, if anything did."""
    _generation: object = None
    """Identifies that generation."""
    _matcher: Matcher | None = None
    """That generation's, if a guarded model ran it."""

    def __init__(self, vocabulary: Vocabulary, spec: Any, max_tokens: int | None, *, raises: bool = False) -> None:
        self.error = None
        self._constraint = hook_constraint(spec)
        self._tables = self._constraint.compile(vocabulary)
        self._vocabulary = vocabulary
        self._max_tokens = checked_max_tokens(max_tokens, constrained=True)
        self._raises = raises
        """For a hook that lx.Llama makes, whose `error` nobody could read."""
        self._tables.matcher(max_tokens=self._max_tokens)

    def _fail(self, error: BaseException) -> None:
        if self.error is None and not self._raises:
            logging.getLogger("llamacpp_ext").error("A constrained generation was ended early by %r", error)
        self.error = self.error or error


class Processor(Hook):
    _rows: Rows | None = None

    def __call__(self, input_ids: npt.NDArray[np.intc], scores: Logits) -> Logits:
        mask = masker.get()
        if mask is not None:
            scores = np.require(scores, np.float32, "W")
            mask(self, scores)
            return scores
        scores = np.array(scores, np.float32)
        try:
            matcher = self._matcher_by_history(input_ids, scores)
            if matcher is not None:
                matcher._mask_logits(scores)
                return scores
        except BaseException as error:  # Whoever is calling may swallow it and go on.
            self._fail(error)
        return force_end(scores, self._vocabulary)

    def _matcher_by_history(self, input_ids: npt.NDArray[np.intc], scores: Logits) -> Matcher | None:
        """For a caller that is not a guarded model, and so gives no sign of where a generation begins."""
        if len(scores) < len(self._vocabulary):
            raise BackendError(f"The processor was made for {len(self._vocabulary)} tokens, not {len(scores)}.")
        if self._rows is None:
            self._rows = Rows(self._tables, self._max_tokens, infer_new_calls=True)
        matcher = self._rows.matcher_for(input_ids)
        if matcher is None and input_ids[-1] not in self._vocabulary.end_tokens:
            raise TokenError("input_ids holds a token that the constraint does not allow.")
        if matcher is not None and not matcher._token_count:
            self.error = None
        return matcher


class ProcessorList(llama_cpp.LogitsProcessorList):
    @property
    def error(self) -> BaseException | None:
        """What made the latest generation end early, if anything did."""
        return next((hook.error for hook in hooks_in(self) if hook.error is not None), None)

    def extend(self, processors: Iterable[Any]) -> ProcessorList:  # type: ignore[override]
        """Given `logit_bias`, llama-cpp-python goes on with whatever this returns."""
        super().extend(processors)
        return self


class Sampler(Hook, LlamaGrammar):
    def __init__(self, vocabulary: Vocabulary, spec: Any, max_tokens: int | None, *, raises: bool = False) -> None:
        super().__init__(vocabulary, spec, max_tokens, raises=raises)
        if self._tables._is_dynamic:
            raise ConstraintError(
                "The native sampler cannot call Python, so it cannot serve a dynamic constraint. "
                "Use lx.logits_processor or lx.generate."
            )

    @property
    def _grammar(self) -> NoReturn:  # type: ignore[override]
        """A model asks for the text of a grammar only if it does not know of this sampler."""
        raise BackendError("This sampler was made for another Llama object. Make one with lx.sampler(llm, spec).")


def hook_of(vocabulary: Vocabulary, constraint: Constraint[Any], max_tokens: int | None = None) -> Hook:
    """The quickest hook that can serve `constraint`, for one call of an `lx.Llama`."""
    kind = Processor if constraint._program.callbacks else Sampler
    return kind(vocabulary, constraint, max_tokens, raises=True)


def hooks_in(*arguments: object) -> Iterator[Hook]:
    """The hooks in `logits_processor=` and `grammar=` arguments, however lists of them are nested."""
    for argument in arguments:
        if isinstance(argument, Hook):
            yield argument
        elif isinstance(argument, list | tuple):
            yield from hooks_in(*argument)


def force_end(scores: Logits, vocabulary: Vocabulary) -> Logits:
    scores[:] = -np.inf
    scores[[token for token in vocabulary.end_tokens if token < len(scores)]] = 0
    return scores
