"""Decides which key of an object gets which passage, where the model was not sure.

A small model fills a field that the source says nothing about with a neighbour's passage, or with a part of it. Fields
may also share a passage rightly, so a quote stays if the model is sure of it, or if the source has it often enough.
"""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..._constraint import Constraint
from ..._quotes import occurrences, spans_of
from ..repair.sites import members_of
from .editing import key_of, pointer_to, with_quote, without_member
from .questions import Shares

_SURE = 0.9
_LIKELY = 0.3
"""A quote with this weight may overlap a likelier one."""
_UNWRITTEN = 0.1
"""The weight of a key for which the model did not write a passage, beside that of the key for which it did."""
_SENTENCE_SPACES = 7
"""From here on a quote has a low probability by its length alone, and may well hold the others."""


class Asking(NamedTuple):
    ask: Callable[[list[str], tuple[str, ...]], dict[str, Shares]]
    """For some passages and an object's keys, each key's share of each passage."""
    is_thorough: bool
    """Also asks about the sure quotes, which changes only their confidence."""


class _Claim(NamedTuple):
    probability: float
    key: str
    passage: str
    share: float = 1.0
    """That of the key, when the model was asked about the passage."""

    @property
    def weight(self) -> float:
        return self.probability * self.share

    @property
    def confidence(self) -> float:
        """A reply is noisier than what the model wrote, so it counts half."""
        return self.probability * math.sqrt(self.share)


def settled(
    constraint: Constraint[Any], source: str, text: str, confidence: dict[str, float], asking: Asking | None
) -> tuple[str, dict[str, float]]:
    """A finished text and its confidences, with quotes moved or left out."""
    places, quotes, confidence = constraint._places(text), spans_of(constraint, text), dict(confidence)
    answer = text
    for container in (place for place in places if place.kind == "object"):
        members = {key_of(text, member): member for member in members_of(container, places)}
        claims = [
            _Claim(confidence[member.pointer], key, passage)
            for key, member in members.items()
            if member.pointer in quotes
            if (passage := json.loads(text[member.start : member.end])) in source
            if passage.count(" ") < _SENTENCE_SPACES
        ]
        keys = tuple(dict.fromkeys([*(() if container.pointer else constraint._field_names()), *members]))
        taken = {key for key, member in members.items() if text[member.start : member.end] != "null"}
        contest = _Contest(constraint, answer, container.pointer, source, taken - {claim.key for claim in claims})
        answer = contest.carry_out(claims, contest.winners(claims, keys, asking), confidence)
    return answer, confidence


class _Contest:
    """Among the keys of the object at `pointer`. Those in `taken` have values that are not at stake."""

    def __init__(self, constraint: Constraint[Any], text: str, pointer: str, source: str, taken: set[str]) -> None:
        self._constraint = constraint
        self._text = text
        self._pointer = pointer
        self._unclaimed = source
        self._source = source
        self._taken = taken
        self._given: set[str] = set()

    def winners(self, claims: list[_Claim], keys: tuple[str, ...], asking: Asking | None) -> list[_Claim]:
        rivals = defaultdict[str, list[_Claim]](list)
        for claim in claims:
            rivals[claim.passage].append(claim)
        optional = [claim for claim in claims if not self._is_required(claim.key)]
        doubts = [claim for claim in optional if not _is_sure(claim, rivals[claim.passage])]
        winners = [claim for claim in claims if claim not in doubts]
        self._taken |= {claim.key for claim in winners}
        for claim in winners:
            if claim == max(rivals[claim.passage]):  # A required key may have had to take another's passage.
                self._give(claim)
        doubts = [claim for claim in doubts if _whole_at(self._source, claim.passage) is not None]
        asked = [*doubts, *(claim for claim in winners if claim in optional and asking and asking.is_thorough)]
        passages = list(dict.fromkeys(claim.passage for claim in asked))
        answers = asking.ask(passages, keys) if asking and passages and len(keys) > 1 else {}
        winners = [claim._replace(share=answers.get(claim.passage, {}).get(claim.key, 1.0)) for claim in winners]
        for claim in sorted(_weighed(doubts, answers), key=lambda each: -each.weight):
            is_written = any(each.key == claim.key for each in rivals[claim.passage])
            is_given = claim.passage in self._given
            has_room = _whole_at(self._unclaimed, claim.passage) is not None and (is_written or not is_given)
            may_overlap = not is_given and claim.weight >= _LIKELY
            if claim.key not in self._taken and (has_room or may_overlap) and (is_written or self._can_hold(claim)):
                winners.append(claim)
                self._give(claim)
        return winners

    def carry_out(self, claims: list[_Claim], winners: list[_Claim], confidence: dict[str, float]) -> str:
        """The text, as far as the constraint allows each change. A new null has the probability its quote lacked."""
        constraint, text, written = self._constraint, self._text, {claim.key: claim.passage for claim in claims}
        for winner in winners:
            key, passage = winner.key, winner.passage
            changed = text if written.get(key) == passage else with_quote(constraint, text, self._pointer, key, passage)
            if changed is not None:
                text, confidence[pointer_to(self._pointer, key)] = changed, winner.confidence
        for probability, key, *_ in claims:
            pointer = pointer_to(self._pointer, key)
            if all(each.key != key for each in winners) and (changed := without_member(constraint, text, pointer)):
                text, confidence[pointer] = changed, 1 - probability
        return text

    def _give(self, claim: _Claim) -> None:
        self._taken.add(claim.key)
        self._given.add(claim.passage)
        if (start := _whole_at(self._unclaimed, claim.passage)) is not None:
            self._unclaimed = f"{self._unclaimed[:start]}\0{self._unclaimed[start + len(claim.passage) :]}"

    def _is_required(self, key: str) -> bool:
        return without_member(self._constraint, self._text, pointer_to(self._pointer, key)) is None

    def _can_hold(self, claim: _Claim) -> bool:
        return with_quote(self._constraint, self._text, self._pointer, claim.key, claim.passage) is not None


def _is_sure(claim: _Claim, rivals: list[_Claim]) -> bool:
    """Alone, or as one of a pair. A small model is often sure of a passage at the first of several keys that it might
    fit, or at all the keys that are left."""
    return claim.probability >= _SURE and sum(each.probability >= _SURE for each in rivals) == min(len(rivals), 2)


def _weighed(claims: list[_Claim], answers: dict[str, Shares]) -> Iterator[_Claim]:
    """The claims with their keys' shares, and weaker ones to the same passages for the other keys."""
    yield from (claim for claim in claims if claim.passage not in answers)
    for passage, shares in answers.items():
        if written := {claim.key: claim.probability for claim in claims if claim.passage == passage}:
            unwritten = _UNWRITTEN * max(written.values())
            yield from (_Claim(written.get(key, unwritten), key, passage, share) for key, share in shares.items())


def _whole_at(source: str, passage: str) -> int | None:
    """Where `passage` first stands without cutting a word. Only in scripts with letter case can that be told."""

    def cuts(offset: int) -> bool:
        pair = source[max(offset - 1, 0) : offset + 1]
        return len(pair) == 2 and all(letter.lower() != letter.upper() for letter in pair)

    starts = occurrences(source, passage, 0, len(source))
    return next((start for start in starts if not cuts(start) and not cuts(start + len(passage))), None)
