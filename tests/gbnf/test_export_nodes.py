"""Each kind of node, exported and run on llama.cpp's engine."""

import json
import random
from itertools import permutations, product

import pytest

import llamacpp_ext as lx
from llamacpp_ext._automata import ANY_TEXT, determinize
from llamacpp_ext._grammar.automaton import Automaton
from llamacpp_ext._grammar.nodes import (
    EMPTY,
    IMPOSSIBLE,
    Alternation,
    CharSet,
    Distinct,
    Graph,
    Lexeme,
    Literal,
    Literals,
    Repeat,
    Rule,
    Separated,
    Sequence,
    Spelling,
    Token,
)
from tests.support.gbnf_checks import check_export
from tests.support.gbnf_oracle import engine
from tests.support.random_grammars import ALL_TEXTS

A, B, COMMA = Literal("a"), Literal("b"), Literal(",")
AWKWARD = '"\\/\b\n\x1f ~\x7féー\ud7ff\ue000\uffff😀\U0010ffff-]^'
JSON_SPELLINGS = [Spelling.JSON_CANONICAL, Spelling.JSON_PLAIN, Spelling.JSON_ANY]


def check(node, texts=(), **options):
    return check_export(lx.Constraint(node), random.Random(0), texts, **options)


def one_of(characters):
    return CharSet(tuple((code, code) for code in sorted(set(map(ord, characters)))))


def spellings(character):
    units = character.encode("utf-16-be").hex(" ", 2).split()
    numbered = ["".join(f"\\u{case(unit)}" for unit in units) for case in (str.lower, str.upper)]
    return [character, "\\" + character, json.dumps(character)[1:-1], *numbered, numbered[0][:6]]


@pytest.mark.parametrize("spelling", JSON_SPELLINGS)
@pytest.mark.parametrize("characters", [None, AWKWARD, AWKWARD[::2], AWKWARD[1::3], "a"])
def test_every_spelling_of_every_kind_of_character(spelling, characters):
    source = characters and Repeat(one_of(characters), 0, None)
    texts = [f'"{written}"' for character in AWKWARD + "a😁" for written in spellings(character)]
    check(Lexeme(determinize(source) if source else ANY_TEXT, spelling, source=source), texts)


@pytest.mark.parametrize("spelling", JSON_SPELLINGS)
def test_a_source_is_spelled(spelling):
    source = Sequence((Literal('a"\n'), Literals(("é/", "é\\", "")), Lexeme(determinize(Repeat(one_of("\t😀"), 0, 2)))))
    check(Lexeme(determinize(source), spelling, source=source), walks=15)


def test_random_sets_of_characters():
    rng = random.Random(1)
    for _ in range(25):
        bounds = sorted({rng.randrange(rng.choice([0x80, 0x800, 0x11000, 0x110000])) for _ in range(8)})
        ranges = tuple(zip(bounds[::2], bounds[1::2], strict=False))
        edges = [chr(code + step) for code in bounds for step in (-1, 0, 1) if 0 < code < 0x10FFFF]
        edges = [character for character in edges if not "\ud800" <= character <= "\udfff"]
        texts = [f'"{written}"' for character in edges for written in spellings(character)]
        check(Lexeme(determinize(CharSet(ranges)), rng.choice(JSON_SPELLINGS)), texts, walks=1)


def random_regular(rng, depth=3):
    kind = rng.randrange(4) if depth else 0
    if kind == 0:
        return rng.choice([A, B, Literal("a b"), one_of("ab"), one_of("a "), EMPTY])
    if kind == 1:
        return Repeat(random_regular(rng, depth - 1), rng.randrange(2), rng.choice([1, 2, None, None]))
    return (Sequence, Alternation)[kind - 2](tuple(random_regular(rng, depth - 1) for _ in range(rng.randint(2, 3))))


def test_random_automata_with_and_without_a_length_limit():
    rng = random.Random(2)
    for _ in range(60):
        automaton = determinize(random_regular(rng))
        lexeme = Lexeme(automaton, max_length=rng.choice([None, 0, 1, 3, 4, 9]))
        check(Alternation((lexeme, Literal("!"))), rng.sample(ALL_TEXTS, 50) + ALL_TEXTS[:13], walks=2)


def test_random_graphs_with_nullable_labels_and_cycles():
    rng = random.Random(3)
    for _ in range(60):
        edges = tuple((rng.randrange(4), random_regular(rng, 1), rng.randrange(4)) for _ in range(rng.randint(1, 8)))
        graph = Graph(edges, tuple(rng.sample(range(4), 2)))
        check(Alternation((graph, Literal("!"))), ALL_TEXTS[:40], walks=2)


def test_excluded_values():
    excluded = ("", "a", "ab", "abc", 'q"\n', "é😀", "b" * 600)
    near = [value[:size] + more for value in excluded for size in (1, 2, 600) for more in ("", "a", "\t")]
    texts = [json.dumps(value, ensure_ascii=False) for value in near]
    check(Lexeme(ANY_TEXT, Spelling.JSON_CANONICAL, excluded=excluded), texts)
    begins_with_a = determinize(Sequence((A, Repeat(one_of("abc\t"), 0, None))))
    check(Lexeme(begins_with_a, Spelling.JSON_CANONICAL, excluded=excluded), texts)


@pytest.mark.parametrize("rest", [None, Literal("r")])
@pytest.mark.parametrize("nonempty", [False, True])
def test_separated(rest, nonempty):
    texts = [",".join(items) for size in range(4) for items in product("abcr", repeat=size)] + ["a,", ",a", "a,b,c,r,r"]
    for size in range(0 if rest or not nonempty else 1, 4):
        for required in product([False, True], repeat=size):
            members = tuple(map(Literal, "abc"[:size]))
            check(Separated(members, required, COMMA, rest, nonempty), texts, walks=1, mutations=0)


def test_optional_members_take_linear_space_and_load():
    def export(count):
        members = tuple(Literal(f"key{at}") for at in range(count))
        return check(Separated(members, (False,) * count, COMMA), [f"key0,key{count - 1}", "key2,key1"], walks=0)

    assert len(export(900)) < 4 * len(export(300))


@pytest.mark.parametrize(("low", "high"), [(0, 0), (0, 1), (1, 1), (0, 2), (2, 3), (0, 4), (4, 9)])
def test_distinct(low, high):
    texts = [",".join(items) for size in range(4) for items in product("abcd", repeat=size)]
    check(Distinct(tuple(map(Literal, "abcd")), COMMA, low, high), [*texts, *map(",".join, permutations("abcd"))])


def test_too_many_distinct_parts_are_refused_or_loosened():
    parts = tuple(Literal(f"p{at}") for at in range(40))
    constraint = lx.Constraint(Rule("tags", Distinct(parts, COMMA, 1, 30), "#/properties/ta\ngs"))
    with pytest.raises(lx.LimitError, match=r"(?s)#/properties/ta\ngs: .*approximate=True"):
        constraint.to_gbnf()
    grammar = constraint.to_gbnf(approximate=True)
    assert "\n# #/properties/ta\\u000Ags: allows repeated items" in grammar
    loose = engine().load(grammar)
    assert [loose.accepts(",".join(["p1"] * count)) for count in (0, 1, 30, 31)] == [False, True, True, False]


def test_a_huge_limit_on_an_automaton_is_refused_or_loosened():
    pairs = determinize(Repeat(Alternation((Literal("ab"), Literal("bba"))), 0, None))
    constraint = lx.Constraint(Rule("code", Lexeme(pairs, max_length=10**9), "#/code"))
    with pytest.raises(lx.LimitError, match=r"#/code: .* 1000000000 characters"):
        constraint.to_gbnf()
    loose = engine().load(constraint.to_gbnf(approximate=True))
    assert loose.accepts("abbba") and not loose.accepts("aba")


def test_a_huge_automaton_is_refused_or_loosened():
    modulus = 20_011
    rows = [[(48 + digit, 48 + digit, (10 * rest + digit) % modulus) for digit in range(10)] for rest in range(modulus)]
    multiples = lx.Constraint(Lexeme(Automaton.from_states((not rest, row) for rest, row in enumerate(rows))))
    with pytest.raises(lx.LimitError, match="20,011 states"):
        multiples.to_gbnf()
    assert multiples.to_gbnf(approximate=True).endswith("\nroot ::= [0-9]*\n")


@pytest.mark.parametrize(
    ("low", "high"), [(0, 1999), (0, 2000), (1, 2001), (2000, None), (2000, 2000), (1500, 3499), (999, 7000)]
)
def test_large_counts_keep_their_bounds(low, high):
    counts = {0, 999, 1000, 1001, 2999, 3000, *(bound + step for bound in (low, high or 5000) for step in (-1, 0, 1))}
    check(Repeat(Alternation((A, Literal("bc"))), low, high), ["a" * count for count in counts], walks=0, mutations=2)


def test_the_largest_counts_load():
    grammar = check(Repeat(one_of("ab"), 3, 2**31 - 2), ["aa", "a" * 3, "a" * 2500], walks=0)
    assert len(grammar) < 1000


def test_nested_counts_load():
    inner = Sequence((Repeat(A, 0, 1999), B))
    check(Repeat(Sequence((Repeat(Repeat(inner, 2, 50), 0, 1), COMMA)), 0, 1500), ["abb,,", "b,"], walks=1)
    check(Repeat(Repeat(A, 0, 100), 0, 100), ["a" * 10_000, "a" * 10_001], walks=0, mutations=0)
    check(Repeat(Alternation(tuple(Rule("r", Literal(f"x{at}")) for at in range(2100))), 0, 1), ["x7", ""], walks=0)


def test_loops_over_nullable_parts_load():
    maybe = Rule("maybe", Sequence((Repeat(A, 0, 1), Repeat(B, 0, 2))))
    check(Sequence((Repeat(maybe, 2, None), Repeat(Repeat(EMPTY, 0, None), 3, 5), COMMA)), [",", "abbba,"])
    check(Repeat(maybe, 500, 600), ["", "a" * 600, "a" * 601], walks=0, mutations=0)


def test_deep_grammars_load():
    leftmost = rightmost = forking = A
    for depth in range(1000):
        leftmost = Alternation((Sequence((leftmost, B)), Literal(f"<{depth}>")))
        rightmost = Sequence((B, Repeat(rightmost, 0, 1)))
    for _ in range(60):
        forking = Rule("fork", Alternation((Sequence((forking, A)), Sequence((forking, B)))))
    check(leftmost, ["a" + "b" * 1000, "<990>" + "b" * 9, "<990>b"], walks=0, mutations=0)
    check(rightmost, ["b" * 1000 + "a", "b" * 1001], walks=0, mutations=0)
    check(forking, ["ab" * 30, "ab" * 30 + "a"], walks=0, mutations=0)


def test_what_cannot_complete_is_pruned():
    endless = Rule("endless", EMPTY)
    endless.body = Sequence((B, endless))
    dead = (
        Sequence((B, endless)),
        Sequence((B, IMPOSSIBLE)),
        Sequence((B, CharSet(((0xD800, 0xDFFF),)))),
        Literals(()),
    )
    assert check(Alternation((A, *dead))) == 'root ::= "a"\n'
    with pytest.raises(lx.ConstraintError, match="No text matches"):
        lx.Constraint(endless).to_gbnf()


def test_names_are_legal_and_unique():
    names = ["root!", "root?", "Token", "a_b", "a-b", "a b", "a-b-2", "名前", "café", "9", "true", "x ::= y\n"]
    grammar = check(Sequence(tuple(Rule(name, Literal(f"<{at}>")) for at, name in enumerate(names))))
    defined = [line.partition(" ::= ")[0] for line in grammar.splitlines() if " ::= " in line]
    assert len(set(defined)) == len(defined) == len(names) + 1
    assert {"a-b", "cafe", "rule-9"} < set(defined)


def test_tokens():
    assert lx.Constraint(Token("<think>", or_text=True)).to_gbnf() == 'root ::= "<think>"\n'
    assert lx.gbnf("root ::= <think> !</think> !<[7]>").to_gbnf() == "root ::= <think> !</think> !<[7]>\n"
    assert lx.gbnf("root ::= <[97-99]>").to_gbnf() == "root ::= <[97]> | <[98]> | <[99]>\n"
    outside = lx.gbnf("root ::= !<[97-99]>")
    with pytest.raises(lx.LimitError, match="rule root: GBNF cannot express the tokens outside the range 97 to 99"):
        outside.to_gbnf()
    assert engine().load(outside.to_gbnf(approximate=True)).accepts("z")
