"""What the lowering of objects and arrays shares."""

from __future__ import annotations

from json.encoder import encode_basestring

from ..._errors import Error, LimitError
from ..._grammar.constructors import alternation, literals
from ..._grammar.nodes import IMPOSSIBLE, Lexeme, Node, Rule, Sequence
from ..._regex.language import is_text
from ..faults import MAX_TERMS, Fault
from ..forms import CONSTANTS, Form, Term
from ..normal.normalizer import Normalizer
from ..sets.strings import StringSet
from .syntax import CONSTANT_TEXTS, Syntax

_STEPS_PER_STATE = 2


class Context:
    """Gives each term one node. A term with arrays or objects gets a rule that waits in `pending` for its body."""

    def __init__(self, normalizer: Normalizer, syntax: Syntax, extra_keys: bool, any_order: bool) -> None:
        self.normalizer = normalizer
        self.syntax = syntax
        self.extra_keys = extra_keys
        self.any_order = any_order
        self.nodes = syntax.prebuilt.copy()
        self.pending: list[tuple[Rule, Form]] = []
        self.may_have_dead_rules = False
        """Whether some rule is impossible, or is used twice and so may be recursive. If not, all are productive."""
        self.narrowed: list[tuple[str, str]] = []
        """What the defaults took away, and at which path."""
        self.counted: list[tuple[Node, str]] = []
        """The containers that need several different free-form values, with the paths of the keywords that say so."""
        self._automata: set[Node] = set()
        self._after_comma: dict[Node, Node] = {IMPOSSIBLE: IMPOSSIBLE}

    def node(self, term: Term) -> Node:
        node = self.nodes.get(term)
        if node is None:
            if len(self.nodes) > MAX_TERMS:
                raise Fault("#", f"the schema has more than {MAX_TERMS:,} distinct subschemas. Split it.", LimitError)
            form = self.normalizer.form(term)
            if form.objects or form.arrays:
                node = Rule(term.name, IMPOSSIBLE, term.path)
                self.pending.append((node, form))
            else:
                node = alternation(*self.scalars(form, term.path))
                if node is not IMPOSSIBLE:
                    node = Rule(term.name, node, term.path)
            self.nodes[term] = node
        elif term.path:
            self.may_have_dead_rules = True
        return node

    def scalars(self, form: Form, path: str) -> list[Node]:
        texts: tuple[str, ...] = ()
        if form.texts:
            writable = form.texts if is_text("".join(form.texts)) else filter(is_text, form.texts)
            texts = tuple(map(encode_basestring, writable))
        if form.constants & CONSTANTS:
            texts += tuple(text for constant, text in CONSTANT_TEXTS.items() if form.constants & constant)
        options = [literals(texts)] if texts else []
        if len(form.strings) + len(form.numbers) > 1:
            self.normalizer.effort.spend(64)
        try:
            for strings in form.strings:
                options.append(self.string(strings))
            for numbers in form.numbers:
                options.append(numbers.lower(max_digits=self.syntax.max_digits))
        except Error as error:
            raise Fault(path, str(error), type(error)) from None
        return options

    def string(self, strings: StringSet, *, key: bool = False) -> Node:
        """Lowers a set of strings. Its automaton's states count as work, since a schema may have thousands of them."""
        node = strings.lower(key=key)
        if strings.conditions and node not in self._automata:
            self._automata.add(node)
            states = node.automaton.state_count if isinstance(node, Lexeme) else 0
            self.normalizer.effort.spend(_STEPS_PER_STATE * states)
        return node

    def after_comma(self, element: Node) -> Node:
        """Cached, so that the edges of a state machine share their labels."""
        if element not in self._after_comma:
            self._after_comma[element] = Sequence((self.syntax.comma, element))
        return self._after_comma[element]

    def common(self, left: Term, right: Term) -> Term:
        """The conjunction, which is NOTHING if its form is empty."""
        return self.normalizer.algebra.common(left, right)
