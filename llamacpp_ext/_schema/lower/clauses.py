"""Tracks an object's clauses while its keys are written in order.

A clause is a disjunction of options, and an option is a conjunction of demands on some keys. Writing or skipping a key
removes the options that it contradicts, and a clause is dropped once one of its options has no demands left. So a state
holds only the undecided clauses, and clauses about different keys do not multiply the states.
"""

from __future__ import annotations

from typing import NamedTuple

from ..forms import ANY, NOTHING, ObjectCase, Term
from .context import Context


class _Demand(NamedTuple):
    position: int
    required: bool
    value: Term


_Option = tuple[_Demand, ...]
_Clause = tuple[_Option, ...]
Clauses = tuple[_Clause, ...]


def initial_clauses(case: ObjectCase, keys: list[str]) -> Clauses | None:
    """None if a clause cannot hold with only `keys`."""
    positions = {key: position for position, key in enumerate(keys)}
    clauses: Clauses | None = ()
    for clause in case.clauses:
        options = [
            tuple(
                _Demand(positions[key], key in option.required, option.values[key])
                for key in sorted(option.values.keys() & positions, key=positions.__getitem__)
                if key in option.required or option.values[key] is not ANY
            )
            for option in clause
            if option.required <= positions.keys()
        ]
        clauses = _adding(clauses, options)
    return clauses


def after_skipping(clauses: Clauses, position: int) -> Clauses | None:
    left: Clauses | None = ()
    for clause in clauses:
        options = [_past(option, position) for option in clause if not _demand(option, position).required]
        left = _adding(left, options)
    return left


def after_writing(clauses: Clauses, position: int, value: Term, context: Context) -> list[tuple[Term, Clauses]]:
    """Splits `value` by the options that it satisfies. Each part comes with the clauses that remain open."""
    ways: list[tuple[Term, Clauses]] = [(value, ())]
    for clause in clauses:
        context.normalizer.effort.spend(len(ways) * len(clause))
        by_value: dict[Term, list[_Option]] = {ANY: []}
        for option in clause:
            by_value.setdefault(_demand(option, position).value, []).append(_past(option, position))
        indifferent = by_value[ANY]
        if () in indifferent:
            continue
        before, ways = ways, []
        for so_far, left in before:
            for asked, options in by_value.items():
                remaining = _adding(left, options + indifferent)
                if remaining is not None and (narrower := context.common(so_far, asked)) is not NOTHING:
                    ways.append((narrower, remaining))
    return ways


_NO_DEMAND = _Demand(-1, False, ANY)


def _demand(option: _Option, position: int) -> _Demand:
    return option[0] if option[0].position == position else _NO_DEMAND


def _past(option: _Option, position: int) -> _Option:
    return option[1:] if option[0].position == position else option


def _adding(clauses: Clauses | None, options: list[_Option]) -> Clauses | None:
    """Adds a clause, unless an empty option satisfies it already. None stands for a contradiction."""
    if clauses is None or not options:
        return None
    clause = tuple(dict.fromkeys(options))
    return clauses if () in clause or clause in clauses else (*clauses, clause)
