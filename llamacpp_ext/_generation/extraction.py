"""`extract`: its arguments, and the ways to run it on a host."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from .._constraint import Constraint
from .._errors import BackendError, BudgetError, ConstraintError
from .._quotes import bind, has_quotes, unchecked, unquoted
from .._spec import as_constraint
from . import loop
from .arguments import Examples
from .budget.shortening import can_be_edited
from .call import Call
from .classification import Labels, can_rank, classify
from .extraction_prompt import Conversation, ExtractionPrompt
from .generation import Generation
from .model import EncodedPrompt, Model
from .options import Settings
from .outcomes import in_threads
from .plain_text import reading_plain_text
from .quoting.claims import Asking
from .quoting.editing import without_nulls
from .quoting.finishing import with_quotes, with_value
from .quoting.questions import Questions
from .respelling import respelled
from .result import Result
from .turns import turn

Generate: TypeAlias = Callable[[Conversation, Constraint[Any], Settings], Result[Any]]


class Extraction:
    """The arguments of one call, checked before any model work."""

    def __init__(self, text: Any, spec: Any, instructions: str | None, examples: Examples, verbatim: bool) -> None:
        self._is_list = not isinstance(text, str)
        if self._is_list and (isinstance(text, bytes | dict) or not isinstance(text, Iterable)):
            raise TypeError(f"extract: the text must be a str or a list of them, not {text!r:.80}.")
        self.texts: list[str] = list(text) if self._is_list else [text]
        for index, each in enumerate(self.texts):
            _check_text(each, f"text {index}" if self._is_list else "the text")
        if instructions is not None:
            _check_text(instructions, "instructions")
        if not isinstance(verbatim, bool):
            raise TypeError(f"extract: verbatim must be True or False, not {verbatim!r:.80}.")
        if isinstance(examples, str | dict) or not isinstance(examples, Iterable):
            raise TypeError(f"extract: examples must be a list of (text, value) pairs, not {examples!r:.80}.")
        if spec is None:
            raise ConstraintError("extract: the spec says what to extract, so it cannot be None.")
        given = as_constraint(spec)
        labels = {} if None in given._program.quoted else given._labels()
        self.constraint = Labels(given, labels) if labels else given
        self._verbatim = verbatim
        self._repairs_quotes = has_quotes(self.constraint, verbatim) and can_be_edited(self.constraint)
        shown = [self._written(example, f"example {index}") for index, example in enumerate(examples)]
        self.messages = ExtractionPrompt(self.constraint, instructions, shown, verbatim).messages

    def constraint_for(self, text: str) -> Constraint[Any]:
        return bind(self.constraint, text, self._verbatim)

    def run(self, model: Model, settings: Settings) -> Any:
        """In the shared loop, where a generation can go back."""
        _check_options(settings)
        reader = reading_plain_text(model)
        # Mistakes in the options, and too small a budget, are refused once and before any text is run.
        shared = Call(reader, unquoted(self.constraint), settings)

        def start(text: str) -> Generation:
            bound = self.constraint_for(text)
            return self._start(shared if bound is self.constraint else Call(reader, bound, settings), text)

        if isinstance(labels := self.constraint, Labels) and can_rank(settings):
            return self.each(lambda text: classify(model, partial(start, text), labels, settings))
        if self._repairs_quotes:
            return self._shaped(self._run_with_quotes(reader, start, settings))
        return self._shaped(loop.run(model, [partial(start, text) for text in self.texts], settings))

    def _run_with_quotes(
        self, model: Model, start: Callable[[str], Generation], settings: Settings
    ) -> list[Result[Any]]:
        """The model writes free strings. If those cannot be repaired or do not fit, it writes under the mask."""
        freely = Call(model, unchecked(self.constraint), replace(settings, confidence=True, on_budget="hurry"))
        limits: dict[str, int] = {}

        def prompt_for(question: str) -> EncodedPrompt:
            with turn(model.host):
                return freely.start(self.messages(question)).prompt

        questions = Questions(model, prompt_for, settings.parallel)

        def start_freely(text: str) -> Generation:
            generation = self._start(freely, text)
            limits[text] = generation.max_tokens
            return generation

        def finish(index: int, free: Result[Any]) -> Result[Any]:
            text = self.texts[index]
            bound = self.constraint_for(text)
            # A model that has thought about its answer knows better than one that is asked in passing.
            asking = None if settings.chat.thinking else Asking(partial(questions.ask, text), settings.confidence)
            if not free.hurried and (result := with_quotes(free, bound, text, asking)):
                tokens = result.tokens or respelled(model.vocabulary, free.tokens, result.text)
                if tokens and len(tokens) + free._other_tokens < limits[text]:
                    return with_value(replace(result, tokens=tokens), bound, settings.confidence)
            return loop.run(model, [partial(start, text)], settings)[0]

        return loop.run(model, [partial(start_freely, text) for text in self.texts], settings, finish)

    def run_without_going_back(self, generate: Generate, settings: Settings, threads: int = 1) -> Any:
        """For a host that runs its own loop, and so cannot be asked about a passage."""
        _check_options(settings)

        def freely(messages: Conversation) -> Result[Any]:
            if not settings.confidence:
                with suppress(BackendError):  # Not every server tells probabilities.
                    return generate(messages, unchecked(self.constraint), replace(settings, confidence=True))
            return generate(messages, unchecked(self.constraint), settings)

        def answer(text: str) -> Result[Any]:
            bound, messages = self.constraint_for(text), self.messages(text)
            with _too_long():
                if self._repairs_quotes and (result := with_quotes(freely(messages), bound, text, None)):
                    return with_value(result, bound, settings.confidence)
                return generate(messages, bound, settings)

        return self.each(answer, threads)

    def each(self, answer: Callable[[str], Result[Any]], threads: int = 1) -> Any:
        """The result of `answer` for each text. A failure is raised once the other texts have ended."""
        return self._shaped(in_threads([partial(answer, text) for text in self.texts], threads))

    def _shaped(self, results: list[Result[Any]]) -> Any:
        return results if self._is_list else results[0]

    def _start(self, call: Call, text: str) -> Generation:
        with _too_long():
            return call.start(self.messages(text))

    def _written(self, example: Any, name: str) -> tuple[str, str]:
        if not isinstance(example, tuple | list) or len(example) != 2:
            raise TypeError(f"extract: {name} must be a (text, value) pair, not {example!r:.80}.")
        text, value = example
        _check_text(text, f"the text of {name}")
        try:
            answer = self.constraint._text_for(value)
        except (TypeError, ValueError) as error:
            raise ValueError(f"extract: the value of {name} cannot be written as an answer: {error}") from None
        if fault := unquoted(self.constraint)._scanner.mismatch(answer):
            raise ValueError(f"extract: the value of {name} does not fit the spec. In {answer!r:.300}, {fault}.")
        # A small model that is shown nulls writes them for quotes that the text has.
        return text, without_nulls(unquoted(self.constraint), answer) if self._repairs_quotes else answer


def _check_options(settings: Settings) -> None:
    if settings.describe:
        raise TypeError("extract always describes the spec, so it takes no describe=.")
    if settings.chat.tools is not None:
        raise TypeError("extract gives a value of its spec, so it takes no tools=. Use generate for calls.")


def _check_text(text: object, name: str) -> None:
    if not isinstance(text, str):
        raise TypeError(f"extract: {name} must be a str, not {text!r:.80}.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"extract: {name} holds a lone surrogate at {error.start}, which is not text.") from None


@contextmanager
def _too_long() -> Iterator[None]:
    try:
        yield
    except BudgetError as error:
        if "The prompt takes" in str(error):
            advice = "Nothing is cut off: split the text, or give fewer examples."
            error.args = (f"The text is too long for the model's context. {error} {advice}",)
        raise
