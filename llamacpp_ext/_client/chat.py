"""A turn on a llama-server, in the format of the server's own chat template.

The server renders the prompt, and its end is then moved to where the answer begins. Thoughts are a request of their
own, for free text: so they have a limit on any server, and the model may end them by ending its turn. The answer's
request follows with the same text, which the server has in its cache.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from .._chat.options import ChatOptions
from .._chat.plan import Plan
from .._chat.template import Message, Template
from .._chat.turn import Turn
from .._compose.parts import text_scanner
from .._compose.tags import TAG
from .._constraint import Constraint
from .._errors import BackendError, ConstraintError, LimitError
from .._generation.chat import TurnResults
from .._generation.result import Result
from .._generation.thoughts import thought_room
from .connection import Connection
from .endpoints import EchoedMessages, prompt_text, tokenize
from .plugin import named_tokens

Results = Generator[Result[Any], None, None]
_ENDING_SIZE = 1000
# The server fails a request whose text is not UTF-8.
_ANY_TEXT = r"root ::= [\x01-\uD7FF\uE000-\U0010FFFF]*"


class Ask(Protocol):
    def __call__(
        self, prompt: str | list[Message], constraint: Constraint[Any] | None, body: dict[str, Any], *, is_answer: bool
    ) -> Results:
        """Sends one request. The call's stop strings are for the answer alone."""


class _Properties(NamedTuple):
    template: Template | None
    context_size: int | None


class Chat:
    """One call. `check` raises unless the server can enforce a constraint."""

    def __init__(
        self,
        connection: Connection,
        body: dict[str, Any],
        ask: Ask,
        check: Callable[[Constraint[Any]], None],
    ) -> None:
        self._connection, self._body, self._ask, self._check = connection, body, ask, check
        self._model = body.get("model")

    def results(self, prompt: str | list[Message], answer: Constraint[Any] | None, options: ChatOptions) -> Results:
        is_raw = isinstance(prompt, str) and not options.thinking
        found = _Properties(None, None) if is_raw else self._properties(with_tools=options.tools is not None)
        variables = self._body.get("chat_template_kwargs", {})
        plan = Plan(found.template, answer, options, variables, None)
        if options.callable and not self._can_enforce(plan.after_thoughts().constraint):
            plan = Plan(found.template, answer, options.in_declared_order(), variables, None)
        body = self._body
        if isinstance(prompt, str):
            text: str | None = prompt
        else:
            prompt, variables = plan.for_template(prompt)
            body = body | ({"chat_template_kwargs": variables} if variables else {})
            text = prompt_text(self._connection, prompt, body)
        if text is None:
            assert not isinstance(prompt, str)
            yield from self._on_chat_endpoint(prompt, plan, body)
            return
        # The server goes on with a last message that is the assistant's.
        is_chat = not isinstance(prompt, str) and (prompt[-1]["role"] != "assistant" or not plan.leaves_raw_prompts)
        cut, added, constraint = plan.place(text[-_ENDING_SIZE:], is_chat=is_chat, can_edit=True)
        text = text[: len(text) - cut] + added
        if isinstance(constraint, Turn) and constraint.shape.closing:
            yield from self._after_thoughts(text, constraint, plan, found.context_size)
        else:
            yield from self._answer(text, constraint, plan, self._body)

    def _properties(self, *, with_tools: bool) -> _Properties:
        _, found = self._connection.get("/props", {} if self._model is None else {"model": self._model})
        source = (with_tools and found.get("chat_template_tool_use")) or found.get("chat_template")
        start, end = (str(found.get(name) or "") for name in ("bos_token", "eos_token"))
        settings = found.get("default_generation_settings")
        size = settings.get("n_ctx") if isinstance(settings, dict) else None
        return _Properties(
            Template(source, start, end) if source and isinstance(source, str) else None,
            size if isinstance(size, int) and size > 0 else None,
        )

    def _can_enforce(self, constraint: Constraint[Any] | None) -> bool:
        with suppress(ConstraintError, LimitError):
            if constraint is not None:
                self._check(constraint)
            return True
        return False

    def _on_chat_endpoint(self, messages: list[Message], plan: Plan, body: dict[str, Any]) -> Results:
        """The prompt cannot be changed there, so the constraint writes whatever it lacks."""
        question = [{"role": "user", "content": "?"}]
        prompt = plan.template and plan.template.render(question, body.get("chat_template_kwargs", {}))
        constraint = plan.place(prompt or "", is_chat=True, can_edit=False).constraint
        if isinstance(constraint, Turn) and constraint.shape.closing and body["n_predict"] > 0:
            limit = thought_room(constraint.shape.thought_limit, body["n_predict"], self._fewest_tokens(constraint))
            constraint = Turn(replace(constraint.shape, thought_limit=limit))
        echoed = EchoedMessages(messages)
        echoed.echo = plan.thoughts_in(prompt or "")
        return self._answer(echoed, constraint, plan, body)

    def _after_thoughts(self, prompt: str, turn: Turn, plan: Plan, context_size: int | None) -> Results:
        _, closing_text, constraint = plan.after_thoughts()
        if constraint is not None:
            self._check(constraint)
        max_tokens, limit = self._body["n_predict"], turn.shape.thought_limit
        rooms = [max_tokens] if max_tokens > 0 else []
        # The start token, and one that a server keeps free when it verifies drafts.
        rooms += [] if context_size is None else [context_size - self._count(prompt) - 2]
        if rooms:
            limit = thought_room(limit, min(rooms), self._fewest_tokens(turn))
        thought: Result[Any] = Result("", "", [], None)
        if limit != 0:
            end = turn.end_of_thoughts
            fields = {"n_predict": limit or -1, "stop": [end], "preserved_tokens": TAG.findall(end) or [end]}
            thinking = self._body | fields | {"grammar": _ANY_TEXT}
            with closing(self._ask(prompt, None, thinking, is_answer=False)) as thoughts:
                for thought in thoughts:
                    if thought.finish_reason is None and thought.text.strip():
                        yield Result(None, "", [], None, reasoning=thought.text.strip())
        spent = len(thought.tokens) or self._count(thought.text)
        spent = spent if limit is None else min(spent, limit)
        body = self._body | ({"n_predict": max_tokens - spent} if max_tokens > 0 else {})
        # What the server makes of half a character would take more tokens than that did.
        written = thought.text.replace("\ufffd", "")
        prompt += written.rstrip() if closing_text[:1].isspace() else written
        with closing(self._answer(prompt + closing_text, constraint, plan, body)) as results:
            for result in results:
                prompt_tokens, other_tokens = (
                    thought._prompt_tokens or result._prompt_tokens,
                    result._other_tokens + spent,
                )
                yield replace(
                    result, reasoning=thought.text.strip(), _prompt_tokens=prompt_tokens, _other_tokens=other_tokens
                )

    def _answer(
        self, prompt: str | list[Message], constraint: Constraint[Any] | None, plan: Plan, body: dict[str, Any]
    ) -> Results:
        if constraint is not None and (banned := self._unused_markers(plan, constraint)):
            body = body | {"logit_bias": [*body.get("logit_bias", ()), *([token, False] for token in banned)]}
        with closing(self._ask(prompt, constraint, body, is_answer=True)) as results:
            yield from _taken_apart(results, constraint)

    def _unused_markers(self, plan: Plan, constraint: Constraint[Any]) -> list[int]:
        """The server takes some of a template's markers for text, which any string could then hold."""
        unused = sorted(set(plan.visible_markers) - set(named_tokens(constraint._root)))
        spelled = (self._tokens(marker) for marker in unused)
        return [tokens[0] for tokens in spelled if tokens is not None and len(tokens) == 1]

    def _fewest_tokens(self, turn: Turn) -> int:
        """With the end token. The server's tokens for the shortest text are at least as many as the fewest."""
        return self._count(text_scanner(turn).shortest() or "") + 1

    def _count(self, text: str) -> int:
        """A text has no more tokens than bytes."""
        tokens = self._tokens(text) if text else []
        return len(text.encode(errors="replace")) if tokens is None else len(tokens)

    def _tokens(self, text: str) -> list[int] | None:
        with suppress(BackendError):
            return tokenize(self._connection, text, self._model)
        return None


def _taken_apart(results: Iterator[Result[Any]], constraint: Constraint[Any] | None) -> Iterator[Result[Any]]:
    """Without the partial results that show nothing new, as those inside a delimiter do."""
    take_apart = TurnResults(constraint)
    shown: tuple[str, str | None] = ("", None)
    for result in (take_apart(each, None) for each in results):
        if result.finish_reason is not None or (result.text, result.reasoning or None) != shown:
            shown = result.text, result.reasoning or None
            yield result
