"""What a constraint writes and matches, compared with lark's own parsers and with `re`."""

import itertools
import random
import re
from functools import cache

import lark
import pytest

import llamacpp_ext as lx
from tests.support.data import ROOT
from tests.support.gbnf_checks import check_export, mutate
from tests.support.masks import allowed, byte_vocabulary

DATA = ROOT / "scripts" / "benchmarks" / "data"
GRAMMARS = ["sql", "json", "arithmetic"]
PIECES = b"select SELECT from as or order by not in is null join on let mod true e5 2. .5 -- ** \\\" '' ();"
WORDS = [*PIECES.split(), b"1 ", b"x ", b", "]


@cache
def loaded(name):
    path = DATA / f"{name}.lark"
    return lx.lark(path), [lark.Lark(path.read_text(), parser=parser) for parser in ("earley", "lalr")]


def parses(parser, text):
    try:
        parser.parse(text)
    except lark.UnexpectedInput:
        return False
    except RuntimeError as error:  # lark 1.3.1 fails on finding two parses that differ in the last ignored text.
        assert "multiple start symbol items" in str(error)
    return True


def all_texts(letters, longest):
    return ["".join(text) for length in range(longest + 1) for text in itertools.product(letters, repeat=length)]


def crowded_output(constraint, vocabulary, rng):
    """Prefers whole keywords, pieces of numbers and punctuation, so that they often meet with no space."""
    tables = constraint.compile(vocabulary)
    budget = tables.min_tokens + rng.randint(0, 30)
    matcher = tables.matcher(max_tokens=budget)
    liked = {*range(256, 256 + len(WORDS)), *b"\"\\'()[]{},:=<*-1e"}
    for _ in range(budget):
        tokens = allowed(matcher, vocabulary).tolist()
        token = rng.choice((rng.random() < 0.8 and sorted(liked.intersection(tokens))) or tokens)
        matcher.advance(token)
        if token in vocabulary.end_tokens:
            return matcher.text
    raise AssertionError(f"{matcher.text!r} is not finished within {budget} tokens")


@pytest.mark.parametrize("name", GRAMMARS)
def test_every_output_finishes_in_its_budget_and_parses_with_earley_and_lalr(name):
    constraint, parsers = loaded(name)
    vocabulary, rng = byte_vocabulary(*WORDS), random.Random(0)
    outputs = {crowded_output(constraint, vocabulary, rng) for _ in range(150)}
    assert len(outputs) > 75
    assert [text for text in outputs if not all(parses(parser, text) for parser in parsers)] == []


@pytest.mark.parametrize("name", GRAMMARS)
def test_written_texts_match_and_so_do_their_mutations_that_the_basic_lexer_reads(name):
    constraint, (_, lalr) = loaded(name)
    basic = lark.Lark((DATA / f"{name}.lark").read_text(), parser="lalr", lexer="basic")
    text, rng = (DATA / f"{name}.txt").read_text(), random.Random(1)
    assert constraint.matches(text) and constraint.matches("\n" + text.replace("\n", "\r\n\r\n"))
    for changed in (mutate(text, rng) for _ in range(150)):
        if not re.search("[\ud800-\udfff]", changed):
            assert parses(lalr, changed) if constraint.matches(changed) else not parses(basic, changed), changed


@pytest.mark.parametrize("name", GRAMMARS)
def test_the_export_has_the_same_language_in_llama_cpp(name):
    grammar = check_export(loaded(name)[0], random.Random(2), [(DATA / f"{name}.txt").read_text()], walks=2)
    assert len(grammar) < 30_000


def random_pattern(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(["a", "b", "ab", "[ab]", "-", ".", "[^a]"])
    first, second = random_pattern(rng, depth - 1), random_pattern(rng, depth - 1)
    count = rng.choice(["*", "+", "?", "{2}", "{1,2}", "{0,2}"]) + rng.choice(["", "?"])
    look = rng.choice([f"(?={second})", f"(?!{second})", r"\b", r"\B", "(?<!a)", "(?<=[b-])", "$", "^"])
    return rng.choice([first + second, f"(?:{first}|{second})", f"(?:{first}){count}", first + look, look + first])


@pytest.mark.parametrize("seed", range(4))
def test_a_terminal_is_the_match_that_re_prefers(seed):
    rng, texts, compared = random.Random(seed), all_texts("ab-", 5), 0
    for pattern in (random_pattern(rng, 3) for _ in range(60)):
        found = {text: re.compile(pattern).match(text, 1) for text in texts}
        expected = [text for text in texts if found[text] and re.fullmatch("(b.*)?", text[found[text].end() :])]
        try:
            constraint = lx.lark(f"start: ANY TOKEN REST?\nANY: /(?s:.)/\nTOKEN: /{pattern}/\nREST: /b.*/")
        except lx.ConstraintError as error:
            assert "can match the empty text" in str(error) or not expected, pattern
        else:
            assert list(filter(constraint.matches, texts)) == expected, pattern
            compared += 1
    assert compared > 25


def random_grammar(rng):
    choices = ['"a"', '"-"', '"--"', '"a-"', '"1"', "/a+/", "/[a1]+/", "/1+(-1+)?/", "/-.*?-/", "/a1?/"]
    terminals = rng.sample(choices, 3)

    def option():
        symbols = rng.choices([*terminals, *terminals, "x"], k=rng.randint(1, 3))
        return " ".join(symbol + rng.choice("   ?*+") for symbol in symbols)

    ignored = rng.choice(["", '%ignore " "', "%ignore / +/", '%ignore " "\n%ignore /--a*/'])
    return f"start: {option()} | {option()}\nx: {option()} | {rng.choice(terminals)}\n{ignored}"


@pytest.mark.parametrize("seed", range(3))
def test_random_grammars_match_only_what_earley_parses(seed):
    rng, texts, matched = random.Random(seed), all_texts("a1- ", 4), 0
    for grammar in (random_grammar(rng) for _ in range(20)):
        try:
            earley, constraint = lark.Lark(grammar), lx.lark(grammar)
        except (lark.GrammarError, lx.ConstraintError):
            continue
        for text in filter(constraint.matches, texts):
            assert parses(earley, text), (grammar, text)
            matched += 1
    assert matched > 200
