"""Tells whether a text that does not match is a valid document that the JSON defaults leave out.

The document is rewritten with one possible cause after another removed (whitespace, spelling, key order), and each
version is matched against the constraint. So a cause may be missed, but an invalid document is never called valid.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from decimal import Decimal
from json.encoder import encode_basestring
from typing import Any

from ..._errors import Error
from ..._files import parse_json
from ..faults import Fault
from ..forms import ANY, FALSE, NULL, TRUE, Form, ObjectCase, Term
from ..lower.context import Context

_MAX_EXPONENT = 400


def diagnose(text: str, root: Term, context: Context, accepts: Callable[[bool, str], bool], style: str) -> str | None:
    """`accepts(extra_keys, text)` matches against the same schema with flexible whitespace."""
    try:
        value = parse_json(text, "the text")
        plain, arranged = _Writer(context).write(value, ANY), _Writer(context).write(value, root)
        if accepts(context.extra_keys, plain or ""):
            if "".join(text.split()) == "".join((plain or "").split()):
                return f"The document is valid, and fails only on whitespace, which is set to {style!r}."
            return (
                "The document is valid, and fails only on the spelling of a number or an escape, or on a repeated key."
            )
        if arranged is not None and accepts(context.extra_keys, arranged):
            return "The document is valid, and fails only on key order: keys are generated in the order of the schema."
        if arranged is not None and not context.extra_keys and accepts(True, arranged):
            return "The document is valid, but has extra keys, which are generated only with extra_keys=True."
    except (Error, Fault, RecursionError):
        pass
    return None


class _Writer:
    """Writes a value compactly, with plain spellings. Keys take the order of the first case that fits."""

    def __init__(self, context: Context) -> None:
        self._normalizer = context.normalizer

    def write(self, value: Any, term: Term) -> str | None:
        self._normalizer.effort.spend(1)
        form = self._normalizer.form(term)
        if isinstance(value, dict):
            return next(filter(None, (self._object(value, case) for case in form.objects)), None)
        if not isinstance(value, list):
            return _scalar(value, form)
        for case in form.arrays:
            items = [self.write(item, case.item(index)) for index, item in enumerate(value)]
            if None not in items:
                return f"[{','.join(filter(None, items))}]"
        return None

    def _object(self, value: dict[str, Any], case: ObjectCase) -> str | None:
        if not case.required.issubset(value):
            return None
        order = (*case.declared, *case.listed, *case.values)
        members = []
        for key in dict.fromkeys(key for key in (*order, *value) if key in value):
            written = self.write(value[key], case.values.get(key) or self._normalizer.algebra.unnamed_value(case, key))
            if written is None:
                return None
            members.append(f"{encode_basestring(key)}:{written}")
        return f"{{{','.join(members)}}}"


def _scalar(value: Any, form: Form) -> str | None:
    if isinstance(value, str):
        return encode_basestring(value) if form.has_text(value) else None
    if value is None or isinstance(value, bool):
        return json.dumps(value) if form.constants & (NULL if value is None else TRUE if value else FALSE) else None
    number = Decimal(repr(value) if isinstance(value, float) else value)
    if abs(number.adjusted()) > _MAX_EXPONENT or not any(value in numbers for numbers in form.numbers):
        return None
    return str(int(number)) if number == int(number) else f"{number:f}"
