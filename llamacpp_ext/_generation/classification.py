"""Picks one of a spec's options by the probability of the whole option, which the first token alone can get wrong."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._constraint import Constraint
from .._errors import TokenError
from .._grammar.nodes import Literals
from .._words import listed
from . import loop
from .generation import Generation
from .model import Model
from .option_tokens import tokenize_option
from .options import Settings
from .ranking import Ranking, rank_encoded
from .result import Result
from .turns import turn

_MOST_RANKED = 16
"""Spellings that share out the probability. The rest of a long list have next to none."""


class Labels(Constraint[Any]):
    """The options of `spec` as a model says them, without JSON's quotation marks. It lives for one call."""

    def __init__(self, spec: Constraint[Any], texts: dict[str, str]) -> None:
        self._spec, self._texts = spec, texts
        self.spellings = {label[:1].upper() + label[1:]: label for label in texts} | {label: label for label in texts}
        """A model tends to begin its answer with a capital, and means the same by it."""
        super().__init__(Literals(tuple(self.spellings)))

    def describe(self) -> str:
        return "\n".join([*self._spec._notes(), f"Answer with one of these and nothing else: {listed([*self._texts])}"])

    def _value(self, text: str) -> Any:
        return self._spec._value(self._texts[self.spellings[text]])

    def _text_for(self, value: Any) -> str:
        text = self._spec._text_for(value)
        return next((label for label, each in self._texts.items() if each == text), text)

    def shares(self, ranked: list[tuple[str, float]]) -> dict[str, float]:
        """Each label's share of the probabilities of the ranked spellings, the likeliest first."""
        shares = dict.fromkeys((self.spellings[spelling] for spelling, _ in ranked), 0.0)
        total = sum(probability for _, probability in ranked) or 1.0
        for spelling, probability in ranked:
            shares[self.spellings[spelling]] += probability / total
        return dict(sorted(shares.items(), key=lambda pair: -pair[1]))


def can_rank(settings: Settings) -> bool:
    """Sampling, biases and penalties act on tokens, and thoughts come first. With those the option is generated."""
    sampling = settings.sampling
    acts_on_tokens = not sampling.is_greedy or sampling.logit_bias or sampling.has_penalties or settings.stop
    return not (acts_on_tokens or settings.chat.thinking)


def classify(model: Model, start: Callable[[], Generation], labels: Labels, settings: Settings) -> Result[Any]:
    with turn(model.host):
        generation = start()
    ranked = rank_encoded(model, generation.prompt, Ranking(model.vocabulary, labels.spellings, _MOST_RANKED))
    label, share = next(iter(labels.shares(ranked).items()))
    with suppress(TokenError):
        for token in [*tokenize_option(model.vocabulary, label.encode()).tokens, model.vocabulary.end_tokens[0]]:
            generation.advance(token)
        return replace(generation.result(), confidence={"": share} if settings.confidence else {})
    # The budget has no room for that option.
    return loop.run(model, [start], settings)[0]
