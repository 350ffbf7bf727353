"""`to_gbnf(max_tokens)`. The plugin's side of the format is tested on a real server."""

import base64
import re

import pytest
import xgrammar

import llamacpp_ext as lx
from llamacpp_ext._cli import main

WORD = lx.regex("[a-z]+é")
TAGS = lx.json_schema({"type": "array", "items": {"enum": list(range(40))}, "uniqueItems": True})


def test_one_comment_goes_before_the_same_rules():
    comment, _, rules = WORD.to_gbnf(32).partition("\n")
    found = re.fullmatch("# llamacpp-ext:program:1 max_tokens=32 crc32=[0-9a-f]{8} base64=(.*)", comment)
    assert (base64.b64decode(found[1]), rules) == (WORD._program.data, WORD.to_gbnf())


def test_other_readers_skip_the_comment():
    assert lx.gbnf(WORD.to_gbnf(max_tokens=32)).matches("café")
    assert str(xgrammar.Grammar.from_ebnf(WORD.to_gbnf(32))) == str(xgrammar.Grammar.from_ebnf(WORD.to_gbnf()))


def test_approximate_rules_carry_the_exact_program():
    with pytest.raises(lx.LimitError):
        TAGS.to_gbnf(32)
    assert base64.b64encode(TAGS._program.data).decode() in TAGS.to_gbnf(32, approximate=True)


@pytest.mark.parametrize(("budget", "error"), [(0, lx.BudgetError), (True, TypeError), ("9\nroot ::= .*", TypeError)])
def test_a_budget_is_a_positive_integer(budget, error):
    with pytest.raises(error, match="max_tokens"):
        WORD.to_gbnf(budget)


def test_a_program_that_the_plugin_would_refuse_is_not_written():
    with pytest.raises(lx.LimitError, match="accepts 16 MB"):
        lx.choice(["a" * 17_000_000]).to_gbnf(32)


def test_the_command_replaces_its_own_file(tmp_path):
    for budget in (8, 9):
        assert main(["gbnf", "--regex", "[a-z]+é", "--max-tokens", str(budget), "-o", str(tmp_path / "a.gbnf")]) == 0
    assert (tmp_path / "a.gbnf").read_text("utf-8") == WORD.to_gbnf(9)
