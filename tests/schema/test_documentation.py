"""Keeps the tables of docs/json-schema.md true."""

import json
import re

import pytest

import llamacpp_ext as lx
from llamacpp_ext._schema import faults
from llamacpp_ext._schema.read.keywords import ENFORCED
from scripts.conformance import BASELINES
from tests.support.data import ROOT
from tests.support.schemas import check

PAGE = (ROOT / "docs" / "json-schema.md").read_text(encoding="utf-8")


def table(first_heading):
    lines = PAGE[PAGE.index(f"| {first_heading} |") :].partition("\n\n")[0].splitlines()
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines[2:]]


KEYWORD_ROWS = [[re.findall("`(.+?)`", cell) for cell in row] for row in table("Keywords")]


def test_the_table_lists_each_enforced_keyword_once():
    assert sorted(keyword for keywords, *_ in KEYWORD_ROWS for keyword in keywords) == sorted(ENFORCED)


@pytest.mark.parametrize(("keywords", "example", "allows", "refuses"), KEYWORD_ROWS, ids=lambda cell: cell[0])
def test_each_example_holds(keywords, example, allows, refuses):
    assert all(f'"{keyword}":' in example[0] for keyword in keywords)
    check(example[0], allows, refuses)


def test_the_limits_are_those_of_the_code():
    limits = " ".join(limit for _, limit in table("What"))
    for limit in (faults.MAX_TERMS, faults.MAX_NESTING, faults.MAX_CASES, faults.MAX_MINIMUM, faults.MAX_STEPS):
        assert re.search(rf"(?<![\d,]){limit:,}(?!,?\d)", limits)
    assert f"{faults.MAX_BYTES >> 20} MB" in limits


def test_the_most_free_form_keys_that_can_be_counted():
    most = int(re.search(r"more than ([\d,]+) such keys", PAGE)[1].replace(",", ""))
    check({"minProperties": most}, [dict.fromkeys(map(str, range(most)), 0)])
    with pytest.raises(lx.ConstraintError):
        lx.json_schema({"minProperties": most + 1})


def test_the_pass_counts_are_those_of_the_baselines():
    (_, *totals), (_, *passes), *causes = table("Set")
    columns = [(group, key_order) for group in ["", "draft2020-12", "draft4"] for key_order in BASELINES]
    for column, (group, key_order) in enumerate(columns):
        names = json.loads(BASELINES[key_order].read_text())
        failing = [name.partition("/")[0] if name.startswith("draft") else "" for name in names]
        total, passed = (int(cell.split()[0].replace(",", "")) for cell in (totals[column], passes[column]))
        assert total - passed == failing.count(group) == sum(int(row[column + 1]) for row in causes)
