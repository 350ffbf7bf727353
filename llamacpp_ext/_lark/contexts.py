"""Which terminals lark's contextual lexer tries together. It is read from lark's own LALR table."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from lark.common import ParserConf
from lark.exceptions import GrammarError
from lark.parsers.lalr_analysis import LALR_Analyzer, Shift

from .limits import Work
from .loading import Grammar

BEGINNING = "$BEGIN"

Contexts = dict[str, set[frozenset[str]]]
"""For each terminal, and for BEGINNING, the sets of terminals that the lexer may try after it."""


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
        return {}
    table = analyzer.parse_table
    tried = {state: frozenset(row.keys() & grammar.terminals.keys()) for state, row in table.states.items()}
    contexts: Contexts = defaultdict(set, {BEGINNING: {tried[table.start_states[grammar.start]]}})
    for row in table.states.values():
        for name, (action, target) in row.items():
            if action is Shift and name in grammar.terminals:
                contexts[name].add(tried[target])
    return dict(contexts)
