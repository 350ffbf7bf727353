"""Lets a model finish a value or a key that the mask refuses, and then goes back and writes what it meant.

During a detour the generation's tokens run ahead of its matcher: the model sees them, and the text does not have them.
If nothing comes of it, the mask picks from the logits at the refusal, as if there had been no detour. Where the mask
allows the model's best token, all this costs one look at the mask.
"""

from __future__ import annotations

import codecs
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._constraint import Constraint
from ..._engine.vocabulary import Vocabulary
from ..._places import TokenOffsets
from ..model import Logits
from ..options import Sampling
from ..sampling import Sampler
from .members import rewrite_member
from .sites import Site, site_at_end
from .values import Repairer, Rewrite
from .wishes import Unfinished

if TYPE_CHECKING:
    from ..generation import Generation

_LONGEST_DETOUR = 48
_LONGEST_GAP = 2


class _Detour(NamedTuple):
    site: Site
    logits: Logits
    """Those at the refusal."""


class Detours:
    def __init__(
        self, constraint: Constraint[Any], vocabulary: Vocabulary, sampling: Sampling, seed: int | None
    ) -> None:
        self.repairer = Repairer(constraint)
        self._constraint = constraint
        self._vocabulary = vocabulary
        # With draws of its own, a detour that comes to nothing does not bias the pick that follows it.
        self._sampler = Sampler(sampling, None if seed is None else seed + 1)
        self._mask = np.empty(vocabulary._mask_words, np.int32)
        self._detour: _Detour | None = None
        self._tried: set[str] = set()
        """The texts before the sites that have had their detour."""

    def step(self, generation: Generation, logits: Logits) -> bool:
        """Takes this step if it is part of a detour, and says whether it did."""
        if self._detour is not None:
            token = self._sampler.pick(logits, len(generation.tokens))
        elif (site := self._refused_site(generation, logits)) is None:
            return False
        else:
            # The mask will pick among the allowed tokens, so a detour is taken as often as a refused one is drawn.
            token = self._sampler.pick(logits, len(generation.tokens))
            if self._is_allowed(token):
                return False
            self._detour = _Detour(site, logits.copy())
        if generation._confidence is not None:
            generation._confidence.observe(generation.tokens, logits, token)
        self._go_on(generation, self._detour, token)
        return True

    def _refused_site(self, generation: Generation, logits: Logits) -> Site | None:
        """Where the grammar, and not only the budget, refuses the best token."""
        assert generation._matcher is not None
        best = int(logits.argmax())
        generation._matcher.fill_mask(self._mask)
        if self._is_allowed(best) or (piece := self._piece(best)) is None or not np.isfinite(logits[best]):
            return None
        taken = b"".join(generation._pieces)
        text, wanted = generation.text, _decoded(taken + piece)
        if wanted is None or self._constraint._scanner.is_viable(taken + piece):
            return None
        site = site_at_end(self._constraint, text, wanted[len(text) :])
        return None if site is None or site.before in self._tried else site

    def _go_on(self, generation: Generation, detour: _Detour, token: int) -> None:
        site, piece = detour.site, self._piece(token)
        if piece is not None:
            generation.tokens.append(token)
        length = len(generation.tokens) - len(generation._pieces)
        is_final = piece is None or length >= _LONGEST_DETOUR or generation.is_finished
        whole = _decoded(b"".join(map(self._vocabulary._spelling, generation.tokens))) or ""
        rewrite, wanted = None, whole[len(site.before) :]
        if generation.text == site.before and (text := self.repairer.opened(site, wanted.lstrip())):
            if not self._write(generation, text):
                self._give_up(generation, detour)
            return
        # An object where none can stand takes many tokens and has no translation. The mask leads the model to its gist.
        is_object = not site.is_member and wanted.lstrip().startswith("{") and "}" not in wanted
        if whole.startswith(site.before) and not is_object and (wanted.strip() or length < _LONGEST_GAP):
            try:
                repair = rewrite_member if site.is_member else Repairer.rewrite
                rewrite = repair(self.repairer, site, wanted, is_final=is_final)
            except Unfinished:
                return
        self._tried.add(site.before)
        if rewrite is None or not self._take(generation, detour, rewrite):
            self._give_up(generation, detour)

    def _take(self, generation: Generation, detour: _Detour, rewrite: Rewrite) -> bool:
        confidence, site = generation._confidence, detour.site
        probability = 1.0 if confidence is None else self._probability(generation, detour, rewrite)
        if not self._write(generation, self.repairer.continued(site, rewrite)):
            return False
        if confidence is not None and rewrite.pointer is not None:
            confidence.carried[rewrite.pointer] = probability
        elif confidence is not None:
            confidence.carried.pop(site.place.pointer, None)
        assert generation._matcher is not None
        if not site.closer and generation.text[-1:].isdigit() and generation._matcher.is_complete:
            generation.advance(self._vocabulary.end_tokens[0])  # A number that is the whole text must not grow.
        return True

    def _write(self, generation: Generation, text: str) -> bool:
        """False, with the text as it was, if the budget or a bias forbids `text`, or no tokens spell it."""
        del generation.tokens[len(generation._pieces) :]
        self._detour = None
        old, new = generation.tokens.copy(), generation.tokens_for(text)
        if new is None:
            return False
        generation.rewrite(new)
        if generation.tokens != new:
            generation.rewrite(old)
        return generation.tokens == new

    def _give_up(self, generation: Generation, detour: _Detour) -> None:
        del generation.tokens[len(generation._pieces) :]
        self._detour = None
        self._tried.add(detour.site.before)
        generation.pick(detour.logits)

    def _probability(self, generation: Generation, detour: _Detour, rewrite: Rewrite) -> float:
        """That of the value which the model wrote. If it is left out, that of all that the mask refused."""
        assert generation._confidence is not None
        if not rewrite.is_left_out:
            first = TokenOffsets(generation._pieces).token_at(len(detour.site.before))
            return generation._confidence.product(generation.tokens, range(first, len(generation.tokens)))
        weights = np.exp(detour.logits - detour.logits.max())
        allowed = np.unpackbits(self._mask.view(np.uint8), count=len(weights), bitorder="little").view(bool)
        return min(float(weights[~allowed].sum(dtype=float) / weights.sum(dtype=float)), 1.0)

    def _is_allowed(self, token: int) -> bool:
        return token >> 5 < len(self._mask) and bool(self._mask.item(token >> 5) >> (token & 31) & 1)

    def _piece(self, token: int) -> bytes | None:
        return self._vocabulary.pieces[token] if token < len(self._vocabulary) else None


def _decoded(data: bytes) -> str | None:
    """None if it is no UTF-8. A character that is only partly there is left out."""
    try:
        return codecs.utf_8_decode(data, "strict", False)[0]
    except UnicodeDecodeError:
        return None
