"""Limits on a grammar's size. A short text can stand for a huge grammar, and lark would expand it without end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from math import prod
from typing import Any

from lark import Tree
from lark.grammar import Terminal
from lark.load_grammar import REPEAT_BREAK_THRESHOLD, Grammar

from .._errors import ConstraintError, LimitError
from .._grammar.nodes import MAX_COUNT
from .._grammar.walk import components, reachable
from .._work import checkpoint

MAX_CHARACTERS = 500_000
MAX_SYMBOLS = 200_000
MAX_RULES = 2_000
MAX_WORK = 3_000_000

_Use = tuple[Any, ...]
"""A rule's name, and then the arguments that it is used with."""


class Work:
    """Counts the steps of one compilation, each of a few microseconds."""

    def __init__(self) -> None:
        self.left = MAX_WORK

    def spend(self, steps: int) -> None:
        checkpoint()
        self.left -= steps
        if self.left < 0:
            raise LimitError(f"compiling it takes over {MAX_WORK:,} steps. Use smaller counts, or fewer terminals.")


def check_terminals(statements: Tree[Any]) -> None:
    """lark copies each terminal into those that use it, and already does so while it loads the grammar."""
    sizes: defaultdict[str, int] = defaultdict(lambda: 1)
    uses: defaultdict[str, list[str]] = defaultdict(list)
    for definition in statements.find_pred(lambda tree: tree.data in ("term", "ignore")):
        name = str(definition.children[0]) if definition.data == "term" else "%ignore"
        for leaf in definition.scan_values(lambda _: True):
            sizes[name] += 5 + len(str(leaf))
            uses[name] += [leaf.name] if isinstance(leaf, Terminal) else []
    total = 0
    for (name, *_), cyclic in components(list(uses), uses.__getitem__):
        if cyclic:
            raise ConstraintError(f"the terminal {name} contains itself. Only rules can be recursive.")
        sizes[name] += sum(sizes[used] for used in uses[name])
        if (total := total + sizes[name]) > 2 * MAX_CHARACTERS:
            raise LimitError(f"written out, the terminals up to {name} have over {2 * MAX_CHARACTERS:,} characters.")


def check_rules(grammar: Grammar) -> None:
    """lark writes out templates, groups and optional parts."""
    rules = {name: (parameters, tree) for name, parameters, tree, _ in grammar.rule_defs if tree is not None}

    def template_uses(use: _Use) -> Iterator[_Use]:
        parameters, tree = rules[use[0]]
        values: dict[Hashable, Hashable] = dict(zip(parameters, use[1:], strict=False))
        for usage in tree.iter_subtrees():
            if usage.data == "template_usage":
                parts = [_argument(part, values) for part in usage.children]
                values[id(usage)] = numbers.setdefault(tuple(parts), len(numbers))
                if parts[0] in rules:
                    yield tuple(parts)

    numbers: dict[_Use, int] = {}
    symbols = 0
    plain: list[_Use] = [(name,) for name, (parameters, _) in rules.items() if not parameters]
    for count, use in enumerate(reachable(plain, template_uses)):
        if count == MAX_RULES:
            raise LimitError(f"it has over {MAX_RULES:,} rules and uses of templates, at the rule {use[0]}.")
        symbols += _written_out_size(rules[use[0]][1])
        if symbols > MAX_SYMBOLS:
            raise LimitError(
                f"written out, the rules up to {use[0]} have over {MAX_SYMBOLS:,} symbols. Each optional part doubles "
                "a rule, so move some into rules of their own."
            )


def _argument(part: Any, values: dict[Hashable, Hashable]) -> Hashable:
    while isinstance(part, Tree) and part.data == "value":
        part = part.children[0]
    if isinstance(part, Tree):
        return values.get(id(part)) if part.data == "template_usage" else tuple(part.children)
    name: str = part.name
    return values.get(name, name)


def _written_out_size(tree: Tree[Any]) -> int:
    """About how many symbols the rule's productions have."""
    helpers = 0

    def measure(part: Any) -> tuple[int, int]:
        """The number of productions, and their symbols."""
        nonlocal helpers
        if not isinstance(part, Tree) or part.data == "value":
            return 1, 1
        if part.data == "alias":
            return measure(part.children[0])
        if part.data == "expansion":
            return in_sequence([measure(child) for child in part.children])
        if part.data == "expansions":
            counts, sizes = zip(*map(measure, part.children), strict=True)
            return sum(counts), sum(sizes)
        count, size = body = measure(part.children[0])
        if part.data == "maybe" or part.children[1] == "?":
            return count + 1, size
        if part.children[1] != "~":
            helpers += 2 * size + count
            return 1 + (part.children[1] == "*"), 1
        low, high = int(str(part.children[2])), int(str(part.children[-1]))
        if high > MAX_COUNT:
            raise LimitError(f"a count is above the limit of {MAX_COUNT:,}.")
        if high >= REPEAT_BREAK_THRESHOLD:
            helpers += in_sequence([body] * 5)[1] * high.bit_length()
            return 1, 2
        repeats = [in_sequence([body] * times) for times in range(max(low, 0), high + 1)]
        return sum(count for count, _ in repeats), sum(size for _, size in repeats)

    def in_sequence(parts: list[tuple[int, int]]) -> tuple[int, int]:
        total = min(prod(count for count, _ in parts), MAX_SYMBOLS + 1)
        return total, sum(size * total // max(count, 1) for count, size in parts)

    return sum(measure(tree)) + helpers
