"""A slow and obvious matcher of grammar nodes, which shares nothing with the C core.

A state is a set of stacks, each the list of what remains to be read. A mask is found by trying every token.
"""

from functools import cache

from llamacpp_ext._grammar import nodes
from llamacpp_ext._grammar.automaton import Automaton
from llamacpp_ext._grammar.nodes import Spelling

SCALARS = [(0, 0xD7FF), (0xE000, 0x10FFFF)]
SHORT_ESCAPES = {
    b"\\" + bytes([letter]): ord(meant) for letter, meant in zip(b'"\\/bfnrt', '"\\/\b\f\n\r\t', strict=True)
}
UNICODE_ESCAPES = {
    Spelling.JSON_CANONICAL: [(0, 7), (11, 11), (14, 31)],
    Spelling.JSON_PLAIN: [(0, 31), (0x7F, 0xD7FF), (0xE000, 0x10FFFF)],
    Spelling.JSON_ANY: SCALARS,
}


def overlap(left, right):
    return [(max(a, c), min(b, d)) for a, b in left for c, d in right if max(a, c) <= min(b, d)]


def utf8_meanings(data):
    size = 1 if data[0] < 0x80 else 0 if data[0] < 0xC0 else 2 if data[0] < 0xE0 else 3 if data[0] < 0xF0 else 4
    if not size or data[0] > 0xF7 or any(byte & 0xC0 != 0x80 for byte in data[1:]):
        return [], False
    value = data[0] & (0x7F if size == 1 else 0x7F >> size)
    for byte in data[1:]:
        value = value << 6 | byte & 0x3F
    shift = 6 * (size - len(data))
    shortest_form = [(0, 0x7F), (0x80, 0x7FF), (0x800, 0xFFFF), (0x10000, 0x10FFFF)][size - 1]
    return overlap(overlap([(value << shift, (value + 1 << shift) - 1)], [shortest_form]), SCALARS), not shift


def unit_range(data, digits):
    if not (b"\\u".startswith(data[:2]) and all(byte in digits for byte in data[2:])):
        return []
    return [(int(data[2:].ljust(4, b"0"), 16), int(data[2:].ljust(4, b"f"), 16))]


def escape_meanings(data, spelling):
    if data in SHORT_ESCAPES:
        return [(SHORT_ESCAPES[data],) * 2] * (data != b"\\/" or spelling == Spelling.JSON_ANY), True
    digits = b"0123456789abcdef" + b"ABCDEF" * (spelling != Spelling.JSON_CANONICAL)
    first = unit_range(data[:6], digits)
    plain = overlap(first, [(0, 0xD7FF), (0xE000, 0xFFFF)]) if len(data) <= 6 else []
    paired = [
        (0x10000 + (a - 0xD800 << 10) + c - 0xDC00, 0x10000 + (b - 0xD800 << 10) + d - 0xDC00)
        for a, b in overlap(first, [(0xD800, 0xDBFF)])
        for c, d in overlap(unit_range(data[6:], digits), [(0xDC00, 0xDFFF)])
    ]
    found = overlap(plain + paired, UNICODE_ESCAPES[spelling])
    if data == b"\\":
        found += [point for escape in SHORT_ESCAPES for point in escape_meanings(escape, spelling)[0]]
    return found, len(data) == (6 if plain else 12)


@cache
def meanings(data, spelling):
    """The code points whose spelling begins with `data`, and whether `data` is all of it."""
    if spelling != Spelling.TEXT and data[0] == ord("\\"):
        return escape_meanings(data, spelling)
    if spelling != Spelling.TEXT and (data[0] < 0x20 or data[0] == ord('"')):
        return [], False
    return utf8_meanings(data)


@cache
def can_end(lexeme, state, length):
    level, seen = frozenset([state]), set()
    while level and (lexeme.max_length is None or length <= lexeme.max_length):
        if length >= lexeme.min_length:
            if any(lexeme.automaton.states[one].accepting for one in level):
                return True
            if level in seen:
                return False
            seen.add(level)
        level = frozenset(target for one in level for _, _, target in lexeme.automaton.states[one].edges)
        length += 1
    return False


@cache
def as_lexeme(char_set):
    return nodes.Lexeme(Automaton.from_states([(False, [(*pair, 1) for pair in char_set.ranges]), (True, [])]))


def read_in_literal(rest, byte):
    return (rest[1:],) if rest[0] == byte else None


def read_in_lexeme(frame, byte):
    """The frames that replace ("lexeme", lexeme, state, length, pending bytes, value) after a byte, or None."""
    _, lexeme, state, length, pending, value = frame
    if lexeme.spelling != Spelling.TEXT and not pending and byte == ord('"'):
        is_whole = lexeme.automaton.states[state].accepting and length >= lexeme.min_length
        return () if is_whole and value not in lexeme.excluded else None
    pending += bytes([byte])
    points, is_whole = meanings(pending, lexeme.spelling)
    edges = lexeme.automaton.states[state].edges
    targets = [to for low, high, to in edges if overlap(points, [(low, high)]) and can_end(lexeme, to, length + 1)]
    if not targets:
        return None
    if not is_whole:
        return (("lexeme", lexeme, state, length, pending, value),)
    if value is not None:
        value += chr(points[0][0])
        value = value if any(name.startswith(value) for name in lexeme.excluded) else None
    length = length + 1 if lexeme.max_length is not None else min(length + 1, lexeme.min_length)
    return (("lexeme", lexeme, targets[0], length, b"", value),)


def expand(top):
    """The ways to replace the top of a stack without reading."""
    match top:
        case nodes.Literal(text):
            return [(text.encode(),)]
        case nodes.Literals(options):
            return [(option.encode(),) for option in options]
        case nodes.CharSet():
            return [(as_lexeme(top),)]
        case nodes.Sequence(parts):
            return [parts]
        case nodes.Alternation(options):
            return [(option,) for option in options]
        case nodes.Rule(_, body):
            return [(body,)]
        case nodes.Lexeme():
            frame = ("lexeme", top, 0, 0, b"", "" if top.excluded else None)
            return [(frame,) if top.spelling == Spelling.TEXT else (b'"', frame)] * can_end(top, 0, 0)
        case nodes.Repeat(body, low, high):
            return [(("repeat", body, low, high),)]
        case ("repeat", body, low, high):
            again = (body, ("repeat", body, max(low - 1, 0), None if high is None else high - 1))
            return [()] * (low == 0) + [again] * (high != 0)
        case nodes.Separated():
            return [(("separated", top, 0, False),)]
        case ("separated", node, index, started):
            before = (node.separator,) * started
            if index == len(node.members):
                again = [(*before, node.rest, ("separated", node, index, True))] * (node.rest is not None)
                return again + [()] * (started or not node.nonempty)
            skipped = [(("separated", node, index + 1, started),)] * (not node.required[index])
            return [(*before, node.members[index], ("separated", node, index + 1, True)), *skipped]
        case nodes.Distinct():
            return [(("distinct", top, frozenset(), 0),)]
        case ("distinct", node, used, count):
            needed = {at for at, required in enumerate(node.required) if required}
            choices = [(part, used | {at}) for at, part in enumerate(node.parts) if at not in used]
            following = count + 1 if node.max is not None else min(count + 1, node.min + 1)
            more = [
                (*(node.separator,) * bool(count), element, ("distinct", node, after, following))
                for element, after in choices + [(element, used) for element in node.rest]
                if node.max is None or following + len(needed - after) <= node.max
            ]
            return more + [()] * (count >= node.min and needed <= used)
        case nodes.Fresh():
            return [()]
        case nodes.Graph():
            return [(("graph", top, 0),)]
        case ("graph", node, state):
            more = [(label, ("graph", node, target)) for source, label, target in node.edges if source == state]
            return more + [()] * (state in node.accepting)
        case ("lexeme", lexeme, state, length, pending, _):
            is_whole = not pending and lexeme.automaton.states[state].accepting and length >= lexeme.min_length
            return [()] * (is_whole and lexeme.spelling == Spelling.TEXT)
        case b"":
            return [()]
    return []


class Reference:
    """For grammars in which every node matches something. It takes every value as new."""

    def __init__(self, root):
        self.states, self.numbers, self.moves = [], {}, []
        self.dead = self.close([])
        self.start = self.close([(root,)])

    def close(self, stacks):
        seen, work = set(stacks), list(stacks)
        while work:
            stack = work.pop()
            for front in expand(stack[0]) if stack else ():
                if (longer := (*front, *stack[1:])) not in seen:
                    seen.add(longer)
                    work.append(longer)
        state = frozenset(stack for stack in seen if not stack or reads(stack[0]))
        if state not in self.numbers:
            self.numbers[state] = len(self.states)
            self.states.append(state)
            self.moves.append({})
        return self.numbers[state]

    def read_byte(self, state, byte):
        stacks = []
        for top, *rest in filter(None, self.states[state]):
            front = (read_in_literal if isinstance(top, bytes) else read_in_lexeme)(top, byte)
            if front is not None:
                stacks.append((*front, *rest))
        target = self.moves[state][byte] = self.close(stacks)
        return target

    def read(self, state, data):
        for byte in data:
            moves = self.moves[state]
            state = moves[byte] if byte in moves else self.read_byte(state, byte)
            if not state:
                break
        return state

    def accepts(self, state):
        return () in self.states[state]

    def allowed(self, state, vocabulary):
        tokens = [token for token, piece in enumerate(vocabulary.pieces) if piece and self.read(state, piece)]
        return sorted(tokens + list(vocabulary.end_tokens) * self.accepts(state))


def reads(top):
    return (isinstance(top, bytes) and top != b"") or (isinstance(top, tuple) and top[0] == "lexeme")
