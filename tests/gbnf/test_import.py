import pickle
import random

import pytest

import llamacpp_ext as lx
from llamacpp_ext._gbnf import parser
from tests.support.data import ROOT
from tests.support.gbnf_checks import check_agreement, oracle_vocabulary
from tests.support.gbnf_oracle import END, RefusedGrammarError, engine
from tests.support.masks import allowed, byte_vocabulary, random_text
from tests.support.random_grammars import ALL_TEXTS, RandomGrammar

LANGUAGE = ROOT / "scripts" / "benchmarks" / "data" / "language.gbnf"


@pytest.mark.parametrize(
    ("grammar", "accepted", "refused"),
    [
        (r'root ::= "\x41\u00e9\U0001F600\t\r\n\\\"\[\]\-"', ['Aé😀\t\r\n\\"[]-'], ["A"]),
        (r'root ::= "\x41b"', ["Ab"], ["Л"]),
        ('root ::= "ab"* "c"+ "d"?', ["c", "ababccd"], ["abbc", "ab"]),
        ('root ::= "a"{2} "b"{ 1 , } "c"{0,2} "d"{0}', ["aab", "aabbbcc"], ["ab", "aabccc", "aabd"]),
        ('root ::= "a"{2}{2}? "b"+?', ["", "aaaabb"], ["aa"]),
        (r"root ::= [a-c-] [-x] [\]^] [a\-z]", ["--]-", "bx^z"], ["dx^z", "bx^b"]),
        ('root ::= [^"é] .', ["a\n", "😀é"], ["éa", '"a', "a"]),
        ("root ::= [z-a0] [] [_-.a]", ["0a"], ["ma", "0_"]),
        ('root ::= | "a" (| "b") ("c" |)', ["", "a", "abc"], ["b"]),
        ('# c\n\nroot ::= # c\n  "a" | # c\n  ( # c\n "b"\n | "#" ) # c', ["a", "b", "#"], [""]),
        ('root ::= a-1 2\r\na-1 ::= "a"\r2::="b"\r\n', ["ab"], ["a"]),
        ('root ::= "a\nb"', ["a\nb"], ["ab"]),
        ('root ::= "a"\nroot ::= "b"', ["b"], ["a"]),
        (r'root ::= "\uD800" | "\UFFFFFFFF" | [\uD7FF-\uE000] | "a" loop' + '\nloop ::= "b" loop', ["\ue000"], ["ab"]),
    ],
)
def test_syntax_means_what_it_does_in_llama_cpp(grammar, accepted, refused):
    constraint, theirs = lx.gbnf(grammar), engine().load(grammar)
    for text in accepted + refused:
        assert constraint.matches(text) == theirs.accepts(text) == (text in accepted), text


@pytest.mark.parametrize(
    ("grammar", "text"),
    [
        ('root ::= my_rule\nmy_rule ::= "a"', "a"),
        ('root ::= "a"\n  # or\n  | "b"', "b"),
        ('\ufeffroot ::= ""? "a"', "a"),
        ('root ::= ("a"{0,50} "b"){0,50}', "ab" * 50),
    ],
)
def test_reads_some_that_llama_cpp_refuses(grammar, text):
    with pytest.raises(RefusedGrammarError):
        engine().load(grammar)
    assert lx.gbnf(grammar).parse(text) == text


def test_a_large_count_is_kept():
    constraint = lx.gbnf('root ::= "ab"{0,2001}')
    assert constraint.matches("ab" * 2001)
    assert not constraint.matches("ab" * 2002)


@pytest.mark.parametrize(
    ("grammar", "message"),
    [
        ("", "line 1, column 1: there is no rule named root"),
        ('root ::= "a" nmae\nname ::= "b"', "line 1, column 14: the rule 'nmae' is not defined. Did you mean 'name'?"),
        ('x ::= "é"\r\nroot ::= "a', "line 2, column 10: this literal is never closed"),
        ("root ::= [a-", "line 1, column 10: this character set is never closed"),
        ('root ::= ("a"\n| "b"', "line 1, column 10: this parenthesis is never closed"),
        ('root ::= "a")', "line 1, column 13: this parenthesis closes nothing"),
        ('root ::= "a" | *', "line 1, column 16: there is nothing before * to repeat"),
        ('root ::= "a"{3,1}', "line 1, column 13: the minimum count, 3, is above the maximum, 1"),
        ('root ::= "a"{,1}', "line 1, column 14: expected a number, found ',1}'"),
        ('root ::= "a"{1', "line 1, column 15: expected }, found the end of the line"),
        (r"root ::= [\d]", r"line 1, column 11: GBNF has no escape \d"),
        (r'root ::= "\u12"', r"line 1, column 11: \u takes 4 hexadecimal digits"),
        ('root = "a"', "line 1, column 6: expected ::= after 'root'"),
        ('root ::= "a"\n  "b"', "line 2, column 3: expected the name of a rule"),
        ('root ::= "a" |\nb ::= "b"', "line 2, column 3: a new rule begins"),
        ("root ::= 'a'", "Literals take double quotes"),
        ("root ::= <think", "line 1, column 10: this token is never closed"),
        ("root ::= <[2-1]>", "line 1, column 10: this range of tokens ends before it begins"),
        ('root ::= !"a"', "line 1, column 11: expected a token"),
    ],
)
def test_errors_give_the_line_and_column(grammar, message):
    with pytest.raises(lx.ConstraintError) as raised:
        lx.gbnf(grammar)
    assert message in str(raised.value)
    with pytest.raises(RefusedGrammarError):
        engine().load(grammar)


@pytest.mark.parametrize("grammar", [None, b'root ::= "a"', 'root ::= "a" root', 'root ::= "\0"', 'root ::= "\ud800"'])
def test_what_is_no_grammar_is_refused(grammar):
    with pytest.raises(lx.ConstraintError):
        lx.gbnf(grammar)


def test_a_path_is_read_as_saved_and_named_in_errors(tmp_path):
    path = tmp_path / "saved.gbnf"
    path.write_bytes('root ::= x\r\nx ::= "é"'.encode("utf-16"))
    assert lx.gbnf(path).matches("é")
    path.write_text("\nroot ::= x")
    with pytest.raises(lx.ConstraintError, match=r"saved\.gbnf, line 2, column 10"):
        lx.gbnf(path)


def test_pickles():
    assert pickle.loads(pickle.dumps(lx.gbnf('root ::= root "a" | "b"'))).matches("baa")


@pytest.mark.parametrize(
    "grammar",
    [
        "root ::= " + "(" * 50_000 + '"a"' + ")" * 50_000,
        'root ::= "a"{1000000000000}',
        'root ::= "a"{' + "9" * 5000 + "}",
        "root ::= " + "x " * (parser.MOST_SYMBOLS + 1),
    ],
    ids=["nesting", "count", "digits", "symbols"],
)
def test_limits(grammar):
    with pytest.raises(lx.LimitError, match="line 1, column"):
        lx.gbnf(grammar)


def test_deep_and_doubling_grammars_work():
    assert lx.gbnf("root ::= " + '("a" ' * 1500 + ")?" * 1500).matches("a" * 1500)
    chain = "".join(f'r{at} ::= r{at + 1} "a" | "b"\n' for at in range(3000))
    assert lx.gbnf(f"root ::= r0\n{chain}r3000 ::= root").matches("baa")
    doubling = "".join(f"r{at} ::= r{at + 1} r{at + 1}\n" for at in range(25))
    assert not lx.gbnf(f"root ::= r0\n{doubling}r25 ::= [a-z]").matches("abc")


def test_random_grammars_have_their_fixed_point_as_language():
    """Most of them are left-recursive, ambiguous or loop over the empty text."""
    rng = random.Random(1)
    for _ in range(300):
        grammar = RandomGrammar(rng)
        language = grammar.language()
        try:
            constraint = lx.gbnf(grammar.text)
        except lx.ConstraintError:
            assert not language, grammar.text
            continue
        assert set(filter(constraint.matches, ALL_TEXTS)) == language, grammar.text


def test_random_grammars_agree_with_llama_cpp():
    rng = random.Random(2)
    for _ in range(150):
        grammar = RandomGrammar(rng, for_llama=True).text
        theirs = engine().load(grammar)
        texts = [*ALL_TEXTS[:40], *rng.sample(ALL_TEXTS, 20), "aé", "a😀b"]
        try:
            ours = lx.gbnf(grammar).matches
        except lx.ConstraintError:
            assert not any(map(theirs.accepts, texts)), grammar
            continue
        assert list(map(ours, texts)) == list(map(theirs.accepts, texts)), grammar


@pytest.mark.parametrize("name", ["ARITHMETIC", "C", "CHESS", "JAPANESE", "JSON", "JSON_ARR", "LIST"])
def test_the_example_grammars_of_llama_cpp(name):
    from llama_cpp import llama_grammar

    grammar = getattr(llama_grammar, f"{name}_GBNF")
    try:
        engine().load(grammar)
    except RefusedGrammarError:
        with pytest.raises(lx.ConstraintError):
            lx.gbnf(grammar)
    else:
        check_agreement(lx.gbnf(grammar), grammar, random.Random(3))


def test_a_programming_language():
    program = LANGUAGE.with_suffix(".txt").read_text(encoding="utf-8")
    constraint = lx.gbnf(LANGUAGE)
    assert constraint.matches(program)
    check_agreement(constraint, LANGUAGE.read_text(), random.Random(4), [program[:600], program[:260]], mutations=40)


def test_left_recursion_finishes_within_a_budget():
    constraint = lx.gbnf('root ::= root "+" root | "(" root ")" | [0-9]')
    rng = random.Random(5)
    for _ in range(10):
        assert isinstance(eval(random_text(constraint, byte_vocabulary(b"((", b")+"), rng, 12)), int)


@pytest.mark.parametrize(
    ("grammar", "tokens"),
    [
        ('root ::= <think> !</think>* </think> "a"', [256, 120, 60, 257, 97]),
        ("root ::= <[97]> <[98-100]> <[101,103-104]> <[256]>", [97, 99, 104, 256]),
        ("root ::= !<[97]> !<[97-99]> !<[97,99]>", [98, 100, 98]),
    ],
)
def test_token_terminals_agree_with_llama_cpp(grammar, tokens):
    vocabulary = oracle_vocabulary()
    matcher, reader = lx.gbnf(grammar).compile(vocabulary).matcher(), engine().load(grammar)
    for token in [*tokens, END]:
        ours, theirs = set(allowed(matcher, vocabulary).tolist()), set(reader.allowed())
        assert {each for each in ours ^ theirs if 0 < each < 0x80 or each == END} == set()
        assert token in ours and reader.advance(token)
        matcher.advance(token)
