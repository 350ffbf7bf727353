"""What `patternProperties` and `additionalProperties` say of a key.

Regex dialects may disagree on whether a pattern matches a key. Its value must then satisfy both the pattern's subschema
and `additionalProperties`.
"""

from __future__ import annotations

from ..forms import KeyRules, Term
from ..sets.strings import StringSet
from ..sets.unions import outside


def value_terms(rules: KeyRules, key: str) -> list[Term]:
    """The terms that the value of `key` must satisfy."""
    terms, evaluated = [], key in rules.names
    for keys, value in rules.patterns:
        if key in keys:
            terms.append(value)
            evaluated = True
        elif not any(key in others for others in keys.complement()):
            terms.append(value)
    if not evaluated and rules.additional is not None:
        terms.append(rules.additional)
    return terms


def unnamed_keys(rules: KeyRules) -> tuple[StringSet, ...]:
    """The keys that `additional` applies to."""
    named = [StringSet.of(sorted(rules.names))] if rules.names else []
    return outside([*(keys for keys, _ in rules.patterns), *named], (StringSet.ANY,))
