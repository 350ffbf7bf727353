"""The outside test sets against the baseline, which lists the schemas that do not pass and may only shrink."""

import json

import pytest

from scripts.conformance import BASELINES, FAULTS, check
from scripts.datasets import SETS
from tests.support.data import read_rows


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("key_order", BASELINES)
def test_the_baseline_holds(name, key_order):
    baseline = json.loads(BASELINES[key_order].read_text())
    outcomes = {row["name"]: check(row, key_order=key_order) for row in read_rows(SETS[name])}
    assert {schema: outcome for schema, outcome in outcomes.items() if outcome.kind in FAULTS} == {}
    failing = {schema: outcome for schema, outcome in outcomes.items() if outcome.kind != "pass"}
    assert {schema: outcome for schema, outcome in failing.items() if schema not in baseline} == {}
    now_passing = baseline.keys() & outcomes.keys() - failing.keys()
    assert not now_passing, f"Record the gain: python -m scripts.conformance --key-order {key_order} --update-baseline"
