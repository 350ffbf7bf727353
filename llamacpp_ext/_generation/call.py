"""One call's constraint and settings, checked before any model work, and the generations that start from them."""

from __future__ import annotations

from typing import Any

from .._chat.turn import Turn
from .._compose.thinking import Thinking
from .._engine.tables import TokenTables
from .._errors import BudgetError
from .._spec import as_constraint
from .arguments import checked_max_tokens, checked_prompt
from .chat import TurnGeneration, encoded, plan_for, vocabulary_for
from .described import described
from .generation import Generation
from .images import Images
from .model import EncodedPrompt, Model
from .options import Settings
from .thoughts import with_room_for_answer

_ROOM_IF_UNSTATED = 2048


class Call:
    def __init__(self, model: Model, spec: Any, settings: Settings) -> None:
        self.model = model
        self.settings = settings
        checked_max_tokens(settings.max_tokens, constrained=spec is not None)
        if (token := max(settings.sampling.logit_bias, default=0)) >= len(model.vocabulary):
            raise ValueError(f"logit_bias: token {token} is outside the vocabulary of {len(model.vocabulary)} tokens.")
        self.constraint = None if spec is None else as_constraint(spec)
        self.tables = None if self.constraint is None else self.constraint.compile(model.vocabulary)
        if self.tables is not None:
            # Encoding images may run the model, so too small a budget is refused before that.
            self.tables.matcher(max_tokens=settings.max_tokens)
        self._plan = plan_for(model, self.constraint, settings)

    def start(self, prompt: Any, images: Images | None = None) -> Generation:
        checked, template_options = checked_prompt(prompt), self.settings.chat_template_kwargs
        checked = described(checked, self.constraint) if self.settings.describe else checked
        if template_options and isinstance(checked, str):
            raise ValueError("chat_template_kwargs needs messages: a str prompt does not go through the chat template.")
        return self.start_encoded(encoded(self.model, self._plan, checked, images))

    def start_encoded(self, prompt: EncodedPrompt) -> Generation:
        model, settings, constraint = self.model, self.settings, prompt.turn or self.constraint
        vocabulary = model.vocabulary if prompt.turn is None else vocabulary_for(self._plan, model.vocabulary)
        is_plain = constraint is self.constraint and vocabulary is model.vocabulary
        tables = self.tables if is_plain or constraint is None else constraint.compile(vocabulary)
        if model.context_size is not None:
            max_tokens = room_left(model.context_size, prompt.size, settings.max_tokens, tables, model.context_advice)
        else:
            max_tokens = _ROOM_IF_UNSTATED if settings.max_tokens is None else settings.max_tokens
        if isinstance(constraint, Turn) and tables is not None:
            tables = with_room_for_answer(constraint, max_tokens, tables.min_tokens).compile(vocabulary)
        seed = settings.sampling.seed
        if seed is None and not settings.sampling.is_greedy:
            seed = model.next_seed()
        kind = TurnGeneration if isinstance(constraint, Turn | Thinking) else Generation
        can_go_back = prompt.media is None or model.rewindable > 0  # Images cannot be read a second time.
        room = None if model.context_size is None else model.context_size - prompt.size
        return kind(vocabulary, constraint, tables, prompt, max_tokens, settings, seed, can_go_back, room)


def room_left(
    context_size: int,
    prompt_length: int,
    max_tokens: int | None,
    tables: TokenTables | None,
    advice: str = ", or load the model with a larger n_ctx",
) -> int:
    """`max_tokens`, cut to what fits after the prompt. Raises BudgetError if the context is what is too small."""
    room = context_size - prompt_length
    if max_tokens is not None and max_tokens <= room:
        return max_tokens
    needed = 1 if tables is None else tables.min_tokens
    if room < needed:
        raise BudgetError(
            f"The prompt takes {prompt_length} of the context's {context_size} tokens, which leaves room for "
            f"{max(room, 0)}, and the output needs {needed}. Shorten the prompt{advice}."
        )
    return room
