import itertools
import pickle
import random
import re
import sys

import pytest

import llamacpp_ext as lx
from llamacpp_ext._grammar import nodes
from tests.support.masks import byte_vocabulary, random_text
from tests.support.patterns import ASSERTIONS, ATOMS, QUANTIFIERS, all_texts, random_pattern

TEXTS = all_texts("ab \n", 3) + all_texts("ab", 5)[15:] + ["a" * 7, "a" * 8, "ab" * 7, "ab" * 8]


def assert_agrees_with_re(pattern, texts):
    expected = [text for text in texts if re.fullmatch(pattern, text)]
    try:
        constraint = lx.regex(pattern)
    except lx.ConstraintError as error:
        assert "no text matches" in str(error) and not expected, pattern
    else:
        assert [text for text in texts if constraint.matches(text)] == expected, pattern


def test_all_small_patterns_agree_with_re():
    pieces = ATOMS + ASSERTIONS + [f"(?:{atom}){count}" for atom in ("a", "[ab]") for count in QUANTIFIERS[::2]]
    for first, second in itertools.product(pieces, repeat=2):
        assert_agrees_with_re(re.compile(first + second, re.ASCII), TEXTS[:21] + TEXTS[-8:])


@pytest.mark.parametrize("seed", range(4))
def test_random_patterns_agree_with_re(seed):
    rng = random.Random(seed)
    for _ in range(120):
        assert_agrees_with_re(re.compile(random_pattern(rng), re.ASCII), TEXTS)


def test_random_outputs_match():
    rng, vocabulary = random.Random(5), byte_vocabulary(b"ab", b"a b")
    for _ in range(60):
        pattern = random_pattern(rng, assertions=False)
        assert re.fullmatch(pattern, random_text(lx.regex(pattern), vocabulary, rng, spare_tokens=6)), pattern


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "pattern",
    [
        *(r"a{", r"a{}", r"a{,}", r"a{1,2", r"a{ 1}", r"{a}", r"a]", r"a{01}", r"ab{2}", r"(ab){2}", r"a(?#x)+"),
        *(r"[]a]", r"[^]a]", r"[a-]", r"[-a]", r"[a\-b]", r"[a-b-1]", r"[[a]", r"[a&&b]", r"[\b]", r"[\1]", r"[^\W\d]"),
        *(r"\141", r"\0", r"\x61\u0062", r"\U00000061", r"\N{LATIN SMALL LETTER A}", r"\-\]", r"\é", r"\ud800|a"),
        *(r"(?P<name>a)b", r"(?i)aB", r"(?i:a)b", r"(?i)a(?-i:b)", r"(?i)[^a]", r"(?s).", r"(?a)\w", r"(?a)(?u:\w)"),
        *("(?x) a b # c\n 1?", r"(?x)a\ [ ]?", "(?x)ab +", r"(?x:a b) ?", r"(?m)a$\n^b", r"a$\n", r"a$\n?$", r"(^)*a"),
        *(
            r"a|b|",
            r"(a|ab)",
            r"^(?:a|b)$",
            r"(a)|(b)",
            r"a\|b|1",
            r"a\\|b",
            r"a\\\|b|1",
            r"\(|\{|\ ",
            r"\n|a",
            r"a|\d",
        ),
    ],
)
def test_syntax_is_read_as_python_reads_it(pattern):
    special = ["a{", "a{}", "a{1,2", "a{ 1}", "{a}", "abab", "abb", "a\nb", "a  ", "ab ", "ab1", "a|b", "a\\|b"]
    assert_agrees_with_re(pattern, all_texts("abAB1 \n\0\1\b-[]&({\\é", 2) + special)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="re has no possessive quantifiers")
@pytest.mark.parametrize("pattern", ["a*+a", "a*+b", "[ab]?+a", "a{1,2}+a", "a{2}+a", "[ab]++ ", "ba++[ab]"])
def test_possessive_quantifiers_on_one_character(pattern):
    assert_agrees_with_re(pattern, TEXTS)


@pytest.mark.parametrize("flag", [re.IGNORECASE, re.DOTALL, re.MULTILINE, re.VERBOSE, re.ASCII])
def test_a_compiled_pattern_keeps_its_flags_even_when_pickled(flag):
    pattern = re.compile(r"a b|x.|y$\nz|\d", flag)
    constraint = pickle.loads(pickle.dumps(lx.regex(pattern)))
    for text in ["a b", "A B", "ab", "x\n", "y\nz", "٣"]:
        assert constraint.matches(text) == bool(pattern.fullmatch(text))
    assert constraint.parse("x1") == "x1"


@pytest.mark.parametrize(
    ("pattern", "accepted", "rejected"),
    [
        (r"\p{Lu}\p{Ll}+", "Émile", "émile"),
        (r"\p{Script=Greek}\p{Han}", "λ字", "l字"),
        (r"[^\p{L}\pN]\P{L}", "-1", "1-"),
        (r"(?<year>\d+)\z", "12", "a"),
        (r"\u{1F989}\x{61}\cJ", "🦉a\n", "🦉a"),
        (r"\w+(?<=a|bc+)", "xbcc", "xcc"),
    ],
)
def test_syntax_beyond_python(pattern, accepted, rejected):
    assert lx.regex(pattern).matches(accepted)
    assert not lx.regex(pattern).matches(rejected)


@pytest.mark.parametrize(
    ("pattern", "position", "reason"),
    [
        (r"(a+)b\1", 5, "backreference"),
        (r"(?P<n>a+)(?P=n)", 9, "backreference"),
        (r"(a)?(?(1)b)", 4, "conditional"),
        (r"(?>a|ab)c", 0, "atomic"),
        (r"(ab)*+", 4, "possessive"),
        (r"a(b", 1, "never closed"),
        (r"a[b", 1, "never closed"),
        (r"ab)", 2, "closes nothing"),
        (r"a|*", 2, "nothing for"),
        (r"^*", 1, "nothing for"),
        (r"a**", 2, "follows another"),
        (r"a{3,2}", 1, "wrong order"),
        (r"a[bz-a]", 3, "not a range"),
        (r"[\w-.]", 1, "not a range"),
        (r"a\q", 1, "unknown"),
        (r"a[\x4]", 2, "incomplete"),
        ("a\\", 1, "backslash"),
        (r"\U00110000", 0, "out of range"),
        (r"\N{NO SUCH}", 0, "no character"),
        (r"\p{Nosuch}", 0, "no Unicode property"),
        (r"a(?i)b", 1, "must come first"),
        (r"(?L)a", 0, "flag L"),
        (r"(?~a)", 0, "no known kind"),
    ],
)
def test_errors_give_the_position_and_the_reason(pattern, position, reason):
    with pytest.raises(lx.ConstraintError, match=f"position {position}: .*{reason}"):
        lx.regex(pattern)


@pytest.mark.parametrize("pattern", [None, b"a", re.compile(b"a"), ["a"]])
def test_only_text_is_a_pattern(pattern):
    with pytest.raises(lx.ConstraintError, match="expected a str"):
        lx.regex(pattern)


@pytest.mark.parametrize("pattern", ["a^b", "(?!a)a", r"[^\s\S]", r"[^\s\S]{3,9}", "\ud800", r"[ab]*a[ab]{40}[^\s\S]"])
def test_an_impossible_pattern_is_refused(pattern):
    with pytest.raises(lx.ConstraintError, match="no text matches"):
        lx.regex(pattern)


@pytest.mark.parametrize(
    ("pattern", "states", "lengths"),
    [
        (".{1,200}", 1, (1, 200)),
        ("^[ACGT]{2100,2200}$", 1, (2100, 2200)),
        ("[a-z][a-z0-9]{0,254}", 2, (0, 255)),
        (r"id-(?:[a-f][0-9]){1,50}\.(js|py)", 10, (0, 106)),
    ],
)
def test_a_single_counted_repeat_goes_to_the_length_counter(pattern, states, lengths):
    root = lx.regex(pattern)._root
    assert (root.automaton.state_count, (root.min_length, root.max_length)) == (states, lengths)
    assert root.source is not None


@pytest.mark.parametrize("start", ["(?=.{2,5}$)", r"^(?!b)(?=[ab\n]{1,4}\Z)", "(?=^.{,3}$)", "a(?=.{1,2}$)"])
@pytest.mark.parametrize("rest", ["(a+b?)+", r"[ab\n]*", "[ab]{2,9}"])
def test_a_lookahead_that_limits_the_length(start, rest):
    assert_agrees_with_re(start + rest, all_texts("ab\n", 6))


def test_a_large_plain_pattern_is_split_into_small_lexemes():
    pattern = r'Title: \w{1,120}\nBody: "(?:[^"\\]|\\.)*"'
    parts = lx.regex(pattern)._root.parts
    assert [part.automaton.state_count for part in parts if isinstance(part, nodes.Lexeme)] == [1, 2]
    assert_agrees_with_re(pattern, [f'Title: {"é" * count}\nBody: "a\\"b"' for count in (0, 1, 120, 121)])


def test_an_alternation_of_literals_is_a_trie():
    options = [f"mood {number} (of 100000)|\\" for number in range(100_000)]
    constraint = lx.regex("|".join(map(re.escape, options)))
    assert isinstance(constraint._root, nodes.Literals) and constraint._root.options == tuple(options)
    assert isinstance(lx.regex("good (1 of 2)|bad (2 of 2)")._root, nodes.Literals)


def test_a_plain_pattern_that_blows_up_is_left_to_the_core():
    rng = random.Random(6)
    assert_agrees_with_re("[ab]*a[ab]{40}", ["".join(rng.choices("ab", k=rng.randint(39, 60))) for _ in range(50)])
    assert_agrees_with_re("((a{50}b){50}c){2}", [(("a" * 50 + "b") * count + "c") * 2 for count in (49, 50, 51)])


@pytest.mark.parametrize(
    "pattern",
    [
        pytest.param("(" * 50_000 + ")" * 50_000, id="parentheses"),
        pytest.param("(?=" * 100 + "a" + ")" * 100 + "a", id="lookaheads"),
        pytest.param("a{" + "9" * 5_000 + "}", id="count"),
        pytest.param("a." * 1_500_000, id="length"),
        pytest.param("".join(f"[a{chr(code)}]" for code in range(0x4E00, 0x5E00)), id="classes"),
        pytest.param(r"\pL" * 3_000, id="properties"),
        "(?![ab]*a[ab]{40}$).*",
    ],
)
def test_limits(pattern):
    with pytest.raises(lx.LimitError, match="regex"):
        lx.regex(pattern)


def test_the_deepest_nesting_works_throughout():
    constraint = lx.regex("(a|b" * 500 + ")?" * 500)
    assert constraint.matches("b" * 499 + "a") and not constraint.matches("b" * 501)
    assert lx.gbnf(constraint.to_gbnf()).matches("b" * 499 + "a")
