"""Faults that users reported in other engines. The cases are model-written."""

import json
from pathlib import Path

import pytest

import llamacpp_ext as lx
from tests.support.masks import allowed, byte_vocabulary

LINES = Path(__file__).with_name("cases.jsonl").read_text(encoding="utf-8").split("\n")
CASES = [json.loads(line) for line in LINES if line]
VOCABULARY = byte_vocabulary()


def masks_accept(tables, text):
    matcher = tables.matcher()
    for token in [*text.encode(), *VOCABULARY.end_tokens]:
        if token not in allowed(matcher, VOCABULARY):
            return False
        matcher.advance(token)
    return True


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    constraint = getattr(lx, case["kind"])(case["spec"], **case.get("options", {}))
    tables = constraint.compile(VOCABULARY)
    for expected, texts in [(True, case["accept"]), (False, case["reject"])]:
        for text in texts:
            assert constraint.matches(text) is expected, text
            assert masks_accept(tables, text) is expected, text
