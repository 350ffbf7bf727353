"""Random grammars over a few characters, and vocabularies that cut across them."""

import itertools

import llamacpp_ext as lx
from llamacpp_ext._grammar import nodes
from llamacpp_ext._grammar.automaton import Automaton
from llamacpp_ext._grammar.nodes import Spelling

CHARACTERS = 'ab,"é'
ANY_TEXT = Automaton.from_states([(True, [(0, nodes.MAX_CODE_POINT, 0)])])


class Raw(lx.Constraint):
    """A constraint straight from nodes."""

    def _value(self, text):
        return text


def random_word(rng, least=0):
    return "".join(rng.choices(CHARACTERS, k=rng.randint(least, 3)))


def random_automaton(rng):
    """Every state reaches the last, which accepts."""
    count = rng.randint(1, 4)
    states = []
    for state in range(count):
        points = rng.sample([ord(character) for character in CHARACTERS + "\n\U0001f989"], rng.randint(1, 4))
        targets = [min(state + 1, count - 1), *(rng.randrange(count) for _ in points[1:])]
        edges = sorted((point, point, target) for point, target in zip(points, targets, strict=True))
        states.append((state == count - 1 or rng.random() < 0.3, edges))
    return Automaton.from_states(states)


def random_lexeme(rng):
    if rng.random() < 0.2:
        excluded = tuple(random_word(rng) for _ in range(3))
        return nodes.Lexeme(ANY_TEXT, Spelling.JSON_CANONICAL, excluded=excluded)
    automaton = ANY_TEXT if rng.random() < 0.2 else random_automaton(rng)
    low = rng.randint(0, 3) if automaton.state_count == 1 else 0
    return nodes.Lexeme(automaton, rng.choice([Spelling.TEXT, *Spelling]), low, rng.choice([None, 3, 4, 6]))


def random_node(rng, depth, made):
    """`made` holds earlier nodes, for sharing. Its first is the root, which is only used after a character."""

    def some(least=1):
        return tuple(random_node(rng, depth - 1, made) for _ in range(rng.randint(least, 3)))

    def nonempty(node):
        return nodes.Sequence((nodes.Literal(random_word(rng, 1)), node))

    match rng.randrange(12 if depth else 4):
        case 0:
            node = nodes.Literal(random_word(rng))
        case 1:
            node = nodes.Literals(tuple(random_word(rng) for _ in range(rng.randint(1, 4))))
        case 2:
            node = random_lexeme(rng)
        case 3:
            node = rng.choice([*made[1:], nodes.CharSet(((ord("a"), ord("b")), (0xE0, 0xFF)))])
        case 4 | 5:
            node = nodes.Sequence(some(0))
        case 6:
            node = nodes.Alternation(some())
        case 7:
            low = rng.randint(0, 2)
            node = nodes.Repeat(some()[0], low, rng.choice([None, low, low + 1, low + 2]))
        case 8:
            members, rest = some(), rng.choice([None, some()[0]])
            required = tuple(rng.random() < 0.4 for _ in members)
            node = nodes.Separated(members, required, nodes.Literal(random_word(rng)), rest, rng.random() < 0.3)
        case 9:
            parts = tuple(
                nodes.Sequence((nodes.Literal(rng.choice(["", '"']) + random_word(rng)), part))
                if rng.random() < 0.6
                else part
                for part in map(nonempty, some() + some(0))
            )
            required = tuple(rng.random() < 0.4 for _ in parts)
            rest = tuple(map(nonempty, some(0)))[:1]
            low = rng.randint(0, len(parts) + len(rest))
            high = rng.choice([None, max(low, sum(required)) + rng.randint(0, 2)])
            node = nodes.Distinct(parts, nodes.Literal(random_word(rng)), low, high, required, rest)
        case 10:
            labels = some(2)
            edges = [(0, labels[0], 1), *((rng.randrange(2), label, rng.randrange(2)) for label in labels[1:])]
            node = nodes.Graph(tuple(edges), (1,))
        case _:
            node = nodes.Repeat(nonempty(made[0]), 0, 1)
    made.append(node)
    return node


def random_grammar(rng):
    root = nodes.Rule("root", nodes.EMPTY)
    root.body = random_node(rng, 3, [root])
    return root


def crossing_vocabulary(rng, missing=b""):
    """All bytes but `missing`, and tokens that span terminals, split characters and split escapes."""
    fragments = [*(character.encode() for character in CHARACTERS), b"\xc3", b"\xa9", b"\\", b"\\n", b"\\u00", b"e9"]
    pairs = [b"".join(pair) for pair in itertools.product(fragments, repeat=2)]
    longer = [b"".join(rng.choices(fragments[:5], k=rng.randint(3, 6))) for _ in range(150)]
    singles = [bytes([byte]) for byte in range(256) if byte not in missing]
    pieces = [*singles, *pairs, *longer, "\U0001f989".encode(), b"\xf0\x9f", b"\\ud83e\\udd89", None]
    return lx.Vocabulary(pieces, end_tokens=[len(pieces) - 1])
