"""`extract`: the prompt that turns a text into a value, and the ways to run it on a host.

What is the same for all texts comes first, so that a list shares it in the cache. The wording names no task, and has
no worked example of its own: a small model copies the habits of one whose keys are not the task's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from .._constraint import Constraint
from .._errors import BackendError, BudgetError, ConstraintError, ParseError
from .._quotes import bind, spans_of, unquoted
from .._spec import as_constraint
from . import loop
from .arguments import Examples
from .call import Call
from .classification import Labels, can_rank, classify
from .confidence import after_change
from .generation import Generation
from .model import Model
from .options import Settings
from .outcomes import in_threads
from .plain_text import reading_plain_text
from .repair.repeated_quotes import repeated_quotes, without
from .repair.values import Repairer
from .result import Result

Conversation: TypeAlias = list[dict[str, Any]]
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
        self._opening = [{"role": "system", "content": self._task(instructions)}]
        for index, example in enumerate(examples):
            self._opening += self._example_turns(example, f"example {index}")

    def messages(self, text: str) -> Conversation:
        return [*self._opening, {"role": "user", "content": f"Text: {text}"}]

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
            call = shared if bound is self.constraint else Call(reader, bound, settings)
            with _too_long():
                return call.start(self.messages(text))

        if isinstance(labels := self.constraint, Labels) and can_rank(settings):
            return self.each(lambda text: classify(model, partial(start, text), labels, settings))
        return self._shaped(loop.run(model, [partial(start, text) for text in self.texts], settings))

    def run_without_going_back(self, generate: Generate, settings: Settings, threads: int = 1) -> Any:
        """For a host that runs its own loop. There a mask would turn an invented value into a wrong quote.

        So the model writes freely where quotes are due, and its answer is repaired afterwards. Only if that fails does
        it answer again, under the mask.
        """
        _check_options(settings)

        def quoting(messages: Conversation, bound: Constraint[Any], settings: Settings) -> Result[Any]:
            with suppress(ParseError):  # A validator may refuse an invented value.
                free = generate(messages, unquoted(self.constraint), settings)
                if (repaired := Repairer(bound).rewrite_whole(free.text)) is not None:
                    return _with_text(free, repaired, bound)
            return generate(messages, bound, settings)

        def answer(text: str) -> Result[Any]:
            bound, messages = self.constraint_for(text), self.messages(text)
            with _too_long():
                if bound is self.constraint:
                    return generate(messages, bound, settings)
                result = quoting(messages, bound, settings)
            if not settings.confidence and repeated_quotes(bound, result.text, {}):
                with suppress(BackendError):  # Not every server tells probabilities.
                    result = quoting(messages, bound, replace(settings, confidence=True))
            if result.confidence:
                repeated = repeated_quotes(bound, result.text, result.confidence)
                result = _with_text(result, without(bound, result.text, repeated), bound)
            return result if settings.confidence else replace(result, confidence={})

        return self.each(answer, threads)

    def each(self, answer: Callable[[str], Result[Any]], threads: int = 1) -> Any:
        """The result of `answer` for each text. A failure is raised once the other texts have ended."""
        return self._shaped(in_threads([partial(answer, text) for text in self.texts], threads))

    def _shaped(self, results: list[Result[Any]]) -> Any:
        return results if self._is_list else results[0]

    def _task(self, instructions: str | None) -> str:
        description = self.constraint.describe()
        if isinstance(self.constraint, Labels):
            return "\n".join(filter(None, [instructions or "Classify the user's text.", description]))
        rules = ["Copy each value from the text word for word."] * self._verbatim
        if " or null" in description or "null or " in description:
            rules.append("Use null for whatever the text does not mention.")
        if ", optional)" in description:
            rules.append("Leave out the optional keys that the text does not mention.")
        opening = "Extract information from the user's text. Answer in this form and with nothing else."
        return "\n".join(filter(None, [opening, description, " ".join(rules), instructions]))

    def _example_turns(self, example: Any, name: str) -> Conversation:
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
        return [{"role": "user", "content": f"Text: {text}"}, {"role": "assistant", "content": answer}]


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


def _with_text(result: Result[Any], text: str, constraint: Constraint[Any]) -> Result[Any]:
    """No tokens spell a text that was repaired afterwards."""
    if text != result.text:
        confidence = after_change(constraint, result.text, text, result.confidence)
        result = replace(result, text=text, tokens=[], confidence=confidence, _content=None)
    return replace(result, value=constraint._value(text), spans=spans_of(constraint, text))
