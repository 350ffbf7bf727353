"""Small random grammars over a few letters, and their languages worked out in the plainest way."""

from itertools import product

LETTERS = "ab "
LONGEST = 4
ALL_TEXTS = ["".join(letters) for size in range(LONGEST + 1) for letters in product(LETTERS, repeat=size)]

_ATOMS = {
    '"a"': {"a"},
    '"b"': {"b"},
    '" "': {" "},
    '"ab"': {"ab"},
    '"a "': {"a "},
    '""': {""},
    "[a-z]": {"a", "b"},
    "[^a]": {"b", " "},
    ".": {"a", "b", " "},
}
_COUNTS = {"*": (0, LONGEST), "+": (1, LONGEST), "?": (0, 1), "{2}": (2, 2), "{0,2}": (0, 2), "{2,}": (2, LONGEST)}


class RandomGrammar:
    """With `for_llama`, there is no left recursion and no loop over anything nullable."""

    def __init__(self, rng, for_llama=False):
        self._rng = rng
        self._for_llama = for_llama
        self._names = ["root", "x", "y", "z"][: rng.randint(1, 4)]
        self._rules = {name: ("|", *(self._expression(2) for _ in range(rng.randint(1, 3)))) for name in self._names}
        self.text = "".join(f"{name} ::= {_write(body)}\n" for name, body in self._rules.items())

    def language(self):
        """The texts of root among ALL_TEXTS: the least fixed point of the rules."""
        known = dict.fromkeys(self._names, frozenset())
        while (grown := {name: _texts(body, known) for name, body in self._rules.items()}) != known:
            known = grown
        return known["root"]

    def _expression(self, depth):
        rng = self._rng
        kind = rng.choice(["atom", "rule"] + ["sequence", "sequence", "|", "repeat"] * (depth > 0))
        if kind == "atom":
            return rng.choice(list(_ATOMS))
        if kind == "rule":
            return self._guarded(rng.choice(self._names))
        if kind == "repeat":
            return (rng.choice(list(_COUNTS)), self._guarded(self._expression(depth - 1)))
        return (kind, *(self._expression(depth - 1) for _ in range(rng.randint(2, 3))))

    def _guarded(self, expression):
        return ("sequence", self._rng.choice(['"a"', '" "', "[a-z]"]), expression) if self._for_llama else expression


def _write(expression):
    if isinstance(expression, str):
        return expression
    kind, *parts = expression
    return "(" + (" | " if kind == "|" else " ").join(map(_write, parts)) + ")" + (kind if kind in _COUNTS else "")


def _texts(expression, known):
    if isinstance(expression, str):
        return known[expression] if expression in known else _ATOMS[expression]
    kind, *parts = expression
    languages = [_texts(part, known) for part in parts]
    if kind == "|":
        return set().union(*languages)
    low, high = _COUNTS.get(kind, (len(parts), len(parts)))
    reached = [{""}]
    for language in languages * high if kind in _COUNTS else languages:
        reached.append({text + more for text in reached[-1] for more in language if len(text) + len(more) <= LONGEST})
    return set().union(*reached[low:])
