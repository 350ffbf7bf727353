"""The outside test sets against the baseline, which lists the schemas that do not pass and may only shrink."""

import json

import pytest

from scripts.conformance import BASELINE, FAULTS, check
from scripts.datasets import SETS
from tests.support.data import read_rows


@pytest.mark.parametrize("name", SETS)
def test_the_baseline_holds(name):
    baseline = json.loads(BASELINE.read_text())
    outcomes = {row["name"]: check(row) for row in read_rows(SETS[name])}
    assert {schema: outcome for schema, outcome in outcomes.items() if outcome.kind in FAULTS} == {}
    failing = {schema: outcome for schema, outcome in outcomes.items() if outcome.kind != "pass"}
    assert {schema: outcome for schema, outcome in failing.items() if schema not in baseline} == {}
    now_passing = baseline.keys() & outcomes.keys() - failing.keys()
    assert not now_passing, "Record the gain: python -m scripts.conformance --update-baseline"
