"""Decides which key of an object gets which passage, where the model was not sure.

A small model fills a field that the source says nothing about with a neighbour's passage, or with a part of it. Fields
may also share a passage rightly, so a quote stays if the model is sure of it, or if the source has it often enough.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

from ..._constraint import Constraint
from ..._quotes import occurrences, spans_of
from ..repair.sites import members_of
from .editing import key_of, pointer_to, with_quote, without_member
from .questions import Shares

Ask: TypeAlias = Callable[[list[str], tuple[str, ...]], dict[str, Shares]]
"""For some passages and an object's keys, each key's share of each passage."""

_SURE = 0.9
_LIKELY = 0.3
"""A quote with this probability may overlap a likelier one."""
_UNWRITTEN = 0.1
"""The weight of a key for which the model did not write a passage, beside that of the key for which it did."""
_SENTENCE_SPACES = 7
"""From here on a quote has a low probability by its length alone, and may well hold the others."""


class _Claim(NamedTuple):
    probability: float
    key: str
    passage: str


def settled(
    constraint: Constraint[Any], source: str, text: str, confidence: dict[str, float], ask: Ask | None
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
        answer = contest.carry_out(claims, contest.winners(claims, keys, ask), confidence)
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

    def winners(self, claims: list[_Claim], keys: tuple[str, ...], ask: Ask | None) -> list[_Claim]:
        rivals = defaultdict[str, list[_Claim]](list)
        for claim in claims:
            rivals[claim.passage].append(claim)
        winners = [claim for claim in claims if _is_sure(claim, rivals[claim.passage]) or self._is_required(claim.key)]
        self._taken |= {claim.key for claim in winners}
        for claim in winners:
            if claim == max(rivals[claim.passage]):  # A required key may have had to take another's passage.
                self._give(claim)
        doubts = {passage: [each for each in its if each not in winners] for passage, its in rivals.items()}
        free = [passage for passage in doubts if doubts[passage] and _whole_at(self._source, passage) is not None]
        answers = ask(free, keys) if ask and free and len(keys) > 1 else {}
        weighed = (claim for passage in free for claim in _weighed(doubts[passage], answers.get(passage)))
        for claim in sorted(weighed, key=lambda each: -each.probability):
            is_written = any(each.key == claim.key for each in rivals[claim.passage])
            is_given = claim.passage in self._given
            has_room = _whole_at(self._unclaimed, claim.passage) is not None and (is_written or not is_given)
            may_overlap = not is_given and claim.probability >= _LIKELY
            if claim.key not in self._taken and (has_room or may_overlap) and (is_written or self._can_hold(claim)):
                winners.append(claim)
                self._give(claim)
        return winners

    def carry_out(self, claims: list[_Claim], winners: list[_Claim], confidence: dict[str, float]) -> str:
        """The text, as far as the constraint allows each change. A new null has the probability its quote lacked."""
        constraint, text, written = self._constraint, self._text, {claim.key: claim.passage for claim in claims}
        for probability, key, passage in winners:
            changed = text if written.get(key) == passage else with_quote(constraint, text, self._pointer, key, passage)
            if changed is not None:
                text, confidence[pointer_to(self._pointer, key)] = changed, probability
        for probability, key, _ in claims:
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
    """One sure claim among unsure ones is not enough: the first key is often sure of the passage of a later one."""
    return claim.probability >= _SURE and sum(each.probability >= _SURE for each in rivals) >= min(len(rivals), 2)


def _weighed(claims: list[_Claim], shares: Shares | None) -> Iterator[_Claim]:
    """The claims to one passage, times their keys' shares, and weaker ones for the other keys."""
    if shares is None:
        yield from claims
        return
    written, best = {claim.key: claim.probability for claim in claims}, max(claims)
    for key, share in shares.items():
        yield _Claim(share * written.get(key, _UNWRITTEN * best.probability), key, best.passage)


def _whole_at(source: str, passage: str) -> int | None:
    """Where `passage` first stands without cutting a word. Only in scripts with letter case can that be told."""

    def cuts(offset: int) -> bool:
        pair = source[max(offset - 1, 0) : offset + 1]
        return len(pair) == 2 and all(letter.lower() != letter.upper() for letter in pair)

    starts = occurrences(source, passage, 0, len(source))
    return next((start for start in starts if not cuts(start) and not cuts(start + len(passage))), None)
