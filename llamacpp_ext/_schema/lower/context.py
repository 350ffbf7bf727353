"""What the lowering of objects and arrays shares."""

from __future__ import annotations

from ..._errors import LimitError
from ..._grammar.constructors import alternation
from ..._grammar.nodes import IMPOSSIBLE, Node, Rule, Sequence
from ..faults import MAX_TERMS, Fault
from ..forms import Form, Term
from ..normal.normalizer import Normalizer
from ..read.subschemas import Subschema
from .scalars import lower_leaf, lower_scalars, lower_string
from .syntax import Syntax


class Context:
    """Gives each term one node. A term with arrays or objects gets a rule that waits in `pending` for its body."""

    def __init__(self, normalizer: Normalizer, syntax: Syntax, extra_keys: bool, any_order: bool) -> None:
        self.normalizer = normalizer
        self.syntax = syntax
        self.extra_keys = extra_keys
        self.any_order = any_order
        self.nodes = syntax.prebuilt.copy()
        self.pending: list[tuple[Rule, Term]] = []
        self.may_have_dead_rules = False
        """Whether some rule is impossible, or is used twice and so may be recursive. If not, all are productive."""
        self.narrowed: list[tuple[str, str]] = []
        """What the defaults took away, and at which path."""
        self.counted: list[tuple[Node, str]] = []
        """The containers that need several different free-form values, with the paths of the keywords that say so."""
        self._after_comma: dict[Node, Node] = {IMPOSSIBLE: IMPOSSIBLE}

    def node(self, term: Term) -> Node:
        node = self.nodes.get(term)
        if node is None:
            if len(self.nodes) > MAX_TERMS:
                raise Fault("#", f"the schema has more than {MAX_TERMS:,} distinct subschemas. Split it.", LimitError)
            node = self._scalar(term)
            if node is None:
                node = Rule(term.name, IMPOSSIBLE, term.path)
                self.pending.append((node, term))
            elif node is not IMPOSSIBLE:
                node = Rule(term.name, node, term.path)
            self.nodes[term] = node
        elif term.path:
            self.may_have_dead_rules = True
        return node

    def _scalar(self, term: Term) -> Node | None:
        """None if the term has arrays or objects."""
        if type(term) is Subschema:
            if term.is_plain_container():
                return None
            if (leaf := lower_leaf(term, self.syntax.max_digits)) is not None:
                return leaf
        form = self.normalizer.form(term)
        return None if form.objects or form.arrays else alternation(*self.scalars(form, term.path))

    def scalars(self, form: Form, path: str) -> list[Node]:
        return lower_scalars(form, self.syntax.max_digits, path)

    string = staticmethod(lower_string)

    def after_comma(self, element: Node) -> Node:
        """Cached, so that the edges of a state machine share their labels."""
        if element not in self._after_comma:
            self._after_comma[element] = Sequence((self.syntax.comma, element))
        return self._after_comma[element]

    def common(self, left: Term, right: Term) -> Term:
        """The conjunction, which is NOTHING if its form is empty."""
        return self.normalizer.algebra.common(left, right)
