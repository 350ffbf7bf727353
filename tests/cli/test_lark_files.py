from pathlib import Path

import llamacpp_ext as lx

GRAMMAR = 'start: "n=" INT\n%import common.INT\n'


def test_a_lark_file_is_a_constraint_and_imports_its_neighbours(cli):
    Path("count.lark").write_text(GRAMMAR)
    Path("Both.LARK").write_text('start: count "," count\n%import .count.start -> count')
    exported = lx.gbnf(cli("gbnf", "Both.LARK").out)
    assert exported.matches("n=1,n=22") and not exported.matches("n=1")


def test_a_piped_grammar_is_known_by_its_start_rule(cli):
    assert lx.gbnf(cli("gbnf", "-", stdin=GRAMMAR.encode()).out).matches("n=1")


def test_an_error_names_the_file_and_the_line(cli):
    Path("bad.lark").write_text('start: x\nx: "a"{2}')
    finished = cli("gbnf", "bad.lark")
    assert finished.code and "bad.lark, line 2, column 7: the count {2}" in finished.err
