"""Which terminals lark's contextual lexer tries together. It is read from lark's own LALR table."""

from __future__ import annotations

from typing import Any

from lark.common import ParserConf
from lark.exceptions import GrammarError
from lark.parsers.lalr_analysis import LALR_Analyzer, Shift

from .limits import Work
from .loading import Grammar
from .rules import END_OF_TEXT

Contexts = set[frozenset[str]]
"""The sets of terminals that the lexer tries at some point. They may hold END_OF_TEXT."""


class _Analyzer(LALR_Analyzer):
    """Counts its work, as a small grammar can have exponentially many states."""

    def __init__(self, grammar: Grammar, work: Work) -> None:
        self.work = work
        super().__init__(ParserConf(grammar.productions, {}, [grammar.start]))

    def expand_rule(self, *arguments: Any, **options: Any) -> Any:
        items = super().expand_rule(*arguments, **options)
        self.work.spend(2 * len(items))
        return items


def lalr_contexts(grammar: Grammar, work: Work) -> Contexts:
    """Empty for a grammar that lark's LALR parser refuses."""
    try:
        analyzer: Any = _Analyzer(grammar, work)
        analyzer.compute_lalr()
    except GrammarError:
        return set()
    table, terminals = analyzer.parse_table, {*grammar.terminals, END_OF_TEXT}
    moves = (move for row in table.states.values() for name, move in row.items() if name in terminals)
    lexing = {table.start_states[grammar.start], *(target for action, target in moves if action is Shift)}
    return {frozenset(table.states[state].keys() & terminals) for state in lexing}
