import operator
import random
import re
from array import array

import pytest

import llamacpp_ext as lx
from llamacpp_ext import _automata as automata
from llamacpp_ext._automata.algebra import measure
from llamacpp_ext._automata.counted import Counted
from llamacpp_ext._automata.listing import texts_of
from llamacpp_ext._grammar import nodes
from llamacpp_ext._grammar.automaton import Automaton
from llamacpp_ext._regex.dialects import ASCII, Bound, Dialect, Mode
from llamacpp_ext._regex.parser import parse
from tests.support.patterns import all_texts, random_pattern

TEXTS = all_texts("ab \n", 3) + all_texts("ab", 6)


def automaton_of(pattern, **limits):
    return automata.determinize(parse(pattern, Mode(Dialect.PYTHON, Bound.EXACT, ASCII)).tree, **limits)


def language(automaton):
    return {text for text in TEXTS if automata.accepts(automaton, text)}


def random_automaton(rng):
    count = rng.randint(1, 9)
    return Automaton.from_states(
        (rng.random() < 0.4, [(code, code, rng.randrange(count)) for code in b"abc" if rng.random() < 0.8])
        for _ in range(count)
    )


def moore_state_count(automaton):
    """The size of the minimal automaton over a, b and c without its dead state, by the textbook method."""
    moves = [{chr(low): target for low, _, target in state.edges} for state in automaton.states] + [{}]
    dead = len(moves) - 1
    blocks = [state.accepting for state in automaton.states] + [False]
    for _ in moves:
        keys = [(blocks[state], *(blocks[move.get(c, dead)] for c in "abc")) for state, move in enumerate(moves)]
        blocks = [keys.index(key) for key in keys]
    reached = [0]
    for state in reached:
        reached += {*moves[state].values()} - {*reached}
    return max(1, len({blocks[state] for state in reached} - {blocks[dead]}))


@pytest.mark.parametrize(
    ("combine", "on_sets"),
    [(automata.intersect, operator.and_), (automata.union, operator.or_), (automata.difference, operator.sub)],
)
def test_operations_agree_with_sets_of_texts(combine, on_sets):
    rng = random.Random(1)
    for _ in range(100):
        patterns = [random_pattern(rng) for _ in range(2)]
        expected = on_sets(*({text for text in TEXTS if re.fullmatch(pattern, text)} for pattern in patterns))
        assert language(combine(*map(automaton_of, patterns))) == expected, patterns


def test_equal_languages_are_equal_bytes():
    rng = random.Random(2)
    for _ in range(200):
        first, second = random_pattern(rng, assertions=False), random_pattern(rng, assertions=False)
        left, right = automaton_of(first), automaton_of(second)
        assert automata.union(left, right) == automaton_of(f"{second}|{first}")
        assert automata.intersect(left, right) == automaton_of(rf"(?=(?:{first})\Z)(?:{second})")
        assert automata.complement(automata.complement(left)) == left


def test_minimize_keeps_the_language_in_the_fewest_states():
    rng = random.Random(3)
    for _ in range(500):
        automaton = random_automaton(rng)
        minimal = automata.minimize(automaton)
        assert minimal.state_count == moore_state_count(automaton)
        assert all(automata.accepts(minimal, text) == automata.accepts(automaton, text) for text in all_texts("abc", 3))


def test_surrogates_never_match_and_do_not_tell_automata_apart():
    around = automata.determinize(nodes.Repeat(nodes.CharSet(((0, 0xD7FF), (0xE000, 0x10FFFF))), 0, None))
    assert around == automata.ANY_TEXT
    assert not automata.accepts(around, "\ud800")
    assert automata.is_empty(Automaton.from_states([(False, [(0xD800, 0xDFFF, 1)]), (True, [])]))


def test_every_kind_of_text_node_is_determinised():
    run = nodes.Lexeme(automaton_of("[ab]*"), min_length=2, max_length=3)
    graph = nodes.Graph(((0, nodes.Literals(("x", "yz")), 7), (7, nodes.Rule("run", run), 0)), (7,))
    assert automata.determinize(graph) == automaton_of("(x|yz)([ab]{2,3}(x|yz))*")
    assert automata.determinize(nodes.IMPOSSIBLE) == automata.NO_TEXT
    assert language(automata.determinize(nodes.EMPTY)) == {""}
    with pytest.raises(TypeError, match="Token"):
        automata.determinize(nodes.Token("<think>"))


def test_depth_needs_no_stack():
    node = nodes.Literal("a")
    for _ in range(50_000):
        node = nodes.Sequence((node, nodes.Literal("b")))
    assert automata.accepts(automata.determinize(node), "a" + "b" * 50_000)


def test_ambiguous_counted_repeats_stay_small():
    assert automaton_of(r"(\w{1,20} ?){1,50}", max_states=5_000).state_count == 1051


@pytest.mark.parametrize("pattern", ["[ab]*a[ab]{40}", "((a{999}){999}){999}", "(a?){0,2000000000}"])
def test_blow_ups_are_limit_errors(pattern):
    with pytest.raises(lx.LimitError, match="5,000 states"):
        automaton_of(pattern, max_states=5_000)


def test_a_product_keeps_to_the_limit():
    with pytest.raises(lx.LimitError):
        automata.intersect(automaton_of("(a{101})*"), automaton_of("(a{103})*"), max_states=10_000)


@pytest.mark.parametrize("words", [[], [0], [1], [1, 1, 9], [1, 1, 1, 5, 4, 0], [1, 1, 1, 4, 5, 1], [1, 1, 0, 0]])
def test_malformed_words_are_refused(words):
    with pytest.raises(ValueError, match="malformed"):
        automata.union(Automaton(array("I", words).tobytes()), automata.ANY_TEXT)


@pytest.mark.parametrize(
    ("pattern", "extent"),
    [("", (0, 0, False)), ("a|bcd|bb", (1, 3, False)), ("ab*", (1, None, True)), ("a*bc", (2, None, False))],
)
def test_measure(pattern, extent):
    assert measure(automaton_of(pattern)) == extent


def test_listing_gives_all_texts_or_none():
    rng = random.Random(4)
    for _ in range(200):
        automaton = automata.minimize(random_automaton(rng))
        expected = sorted(text for text in all_texts("abc", 3) if automata.accepts(automaton, text))
        assert texts_of(Counted(automaton, 0, 3), 6) == (expected if len(expected) <= 6 else None)
