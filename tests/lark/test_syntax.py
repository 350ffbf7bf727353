"""Each construct, each rule of the lexer, and each refusal."""

import pickle
import re
from pathlib import Path

import lark
import pytest

import llamacpp_ext as lx

SPACED = "\n%import common (CNAME, INT, NUMBER, WS, ESCAPED_STRING, C_COMMENT, SH_COMMENT)\n%ignore WS"

LANGUAGES = {
    "flags": ('start: "go"i /a.c/is / x y /x', ["GOA\nCxy"], ["goacxy", "goabcx y"]),
    "ranges": ('start: ("a".."c")+ DIGIT\nDIGIT: "0".."3"', ["abc3"], ["d0", "a4"]),
    "counts": ('start: "a"~2 "b"~1..2 C\nC: "c"~2..3', ["aabcc", "aabbccc"], ["abcc", "aabbbcc", "aabcccc"]),
    "large counts": ('start: "a"~60..300', ["a" * 60, "a" * 300], ["a" * 59, "a" * 301]),
    "a long terminal": ("start: /[a-z]{2,2000}/", ["ab", "a" * 2000], ["a", "a" * 2001]),
    "aliases and modifiers": ('?start: a -> one\n  | _b -> two\n!a.2: "a"\n_b: ["b"] "c"', ["a", "bc", "c"], ["b"]),
    "templates": (
        'start: list{pair{"k", "v"}, ","}\nlist{x, sep}: x | list{x, sep} sep x\npair{a, b}: a "=" b',
        ["k=v", "k=v,k=v"],
        ["k=v,", "v=k"],
    ),
    "override and extend": (
        'start: INT | x\nx: "a"\n%import common.INT\n%override INT: "7"\n%extend x: "b"',
        ["7", "a", "b"],
        ["8"],
    ),
    "a renamed import": ("start: N\n%import common.SIGNED_INT -> N", ["-1"], ["+"]),
    "a lazy string": ("start: ESCAPED_STRING" + SPACED, [r'"a\"b"', r'"\\"'], ['"a"b"', r'"a\"', '"\n"']),
    "the first option of a pattern": ("start: /a|ab/", ["a"], ["ab"]),
    "keywords": (
        'start: "let" CNAME "in"i CNAME' + SPACED,
        ["let lets IN inn", "let le in i"],
        ["let let in x", "let x in In"],
    ),
    "keywords in a terminal": ('start: CNAME "=" BOOL\nBOOL: "true" | "false"' + SPACED, ["x=true"], ["true=false"]),
    "a keyword and a name": ('start: "let" CNAME "=" INT' + SPACED, ["let x=1"], ["letx=1", "let x=1 2"]),
    "a keyword after a recursive rule": (
        'start: x "or" x\nx: CNAME | "(" x ")"' + SPACED,
        ["(a) or(b)"],
        ["aor b", "(a)or b"],
    ),
    "a keyword with a priority": ('start: IF INT | CNAME\nIF.2: "if"' + SPACED, ["if 1", "i"], ["iffy"]),
    "word boundaries": (r"start: /[a-z]/ /\bto\b/ /[a-z]/" + SPACED, ["a to b"], ["ato b", "a tob"]),
    "letters are not keywords": ('start: "0" | /[1-9]/ /[0-9]/* "x" /[a-z]+/', ["10xx"], ["01xx"]),
    "free text takes keywords": ('start: "say" TEXT ";"\nTEXT: /[^;]+/' + SPACED, ["say say;", "saysay;"], ["say;"]),
    "a prefix with nothing ignored": ('start: "id" /[a-z]+/', ["idx"], ["id x"]),
    "two numbers": ("start: INT INT" + SPACED, ["1 2"], ["12"]),
    "a number and a unit": ('start: NUMBER ("em" | "e" INT)' + SPACED, ["1em", "1 e5", "1e5e5"], ["1e5"]),
    "a range": ('start: N ".." N\nN: /\\d+(\\.\\d+)?/', ["1..2", "1.5..2"], ["1...2"]),
    "two operators": ('start: "<" "=" "a" | "<=" "b"' + SPACED, ["< =a", "<=b"], ["<=a"]),
    "operators that open a comment": ('start: "-" "-" INT\n%ignore /--.*/' + SPACED, ["- -1"], ["--1"]),
    "a lazy comment": ("start: INT\n%ignore C_COMMENT" + SPACED, ["/*\n*/1/**/"], ["/* */ */ 1"]),
    "a comment needs its line end": ("start: INT INT\n%ignore SH_COMMENT" + SPACED, ["1 # x\n2 # y"], ["1 # x 2"]),
    "line ends that count": (
        "start: (WORD _NL)+\n%import common (WORD, WS_INLINE)\n%import common.NEWLINE -> _NL\n%ignore WS_INLINE",
        ["a \n\n b\n"],
        ["a b\n"],
    ),
    "ignored whitespace is bounded": (
        'start: "a" "b"\n%ignore " "\n%ignore "\\n"',
        [" " * 64 + "a" + " \n" * 32 + "b" + "\n" * 64],
        [" " * 65 + "ab", "a" + " \n" * 33 + "b", "ab" + "\n" * 65],
    ),
    "comments are bounded": (
        'start: "a"\n%ignore SH_COMMENT' + SPACED,
        ["# x\n" * 16 + "a", "a" + "#" * 400],
        ["# x\n" * 17 + "a", "a" + "#" * 401, "#" + "\n" * 65 + "a"],
    ),
    "a byte-order mark and CRLF": ('\ufeffstart: "a"\r\n  | "b" // c\r\n', ["a", "b"], ["c"]),
}


@pytest.mark.parametrize(("grammar", "good", "bad"), LANGUAGES.values(), ids=LANGUAGES)
def test_a_grammar_matches_what_both_parsers_read(grammar, good, bad):
    assert list(filter(lx.lark(grammar).matches, good + bad)) == good
    for parser in (lark.Lark(grammar.lstrip("\ufeff"), parser=kind) for kind in ("earley", "lalr")):
        assert all(parser.parse(text) is not None for text in good)


@pytest.mark.parametrize(
    ("grammar", "texts"),
    [
        ("start: DATE | INT\nDATE: /\\d{4}-\\d\\d/" + SPACED, ["2024-05", "2024"]),
        ('start: a "x" "y" | b "x" "z"\na: INT\nb: INT' + SPACED, ["1xy", "1xz"]),
        ('start: "a" "b" "c" | "ab" "d"', ["abc", "abd"]),
    ],
)
def test_a_grammar_that_only_earley_parses_keeps_its_alternatives(grammar, texts):
    assert all(map(lx.lark(grammar).matches, texts))
    assert all(map(lark.Lark(grammar).parse, texts))


def test_start_names_the_rule():
    assert lx.lark('start: x x\nx: "a"', start="x").parse("a") == "a"


def test_larks_own_grammar_compiles_and_matches_a_grammar():
    constraint = lx.lark(Path(lark.__file__).parent / "grammars" / "lark.lark")
    assert constraint.matches('start: a+ "b"i // c\n  | /x/ -> y\n%import common.WS\n')
    assert not constraint.matches('start: ("b"')


@pytest.mark.parametrize(
    ("grammar", "message"),
    [
        ('start: _INDENT "a" _DEDENT\n%declare _INDENT _DEDENT', "%declare _DEDENT _INDENT: indentation cannot be"),
        ("start: TAG\n%declare TAG", "%declare TAG: what a post-lexer adds"),
        ("start: x\n%declare x", "declare"),
        ('start: %json {"type": "object"}', "line 1, column 8: %json is an extension of llguidance"),
        ('%llguidance {}\nstart: "a"', "%llguidance is an extension"),
        ('start: "a" <|eot_id|>', "the special token <|eot_id|>"),
        ("start: <[128000-128009]>", "the special token"),
        ("start: @other", "the reference @other"),
        ('start: x\nx[lazy, stop="a"]: /.+/', "line 2, column 2: the attribute [lazy"),
        ('start: "a"{2,3}', "the count {2,3} (Lark writes"),
        ("start: x{2}\nx: /a/", "the count {2}"),
        ("start: A\nA: /a+/ & /aa/", "the intersection &"),
        ("start: A\nA: ~/aa/", "the negation ~"),
        ("start: my-rule", "the hyphen in the name my-rule"),
        ("start: perm::0", "the parameter of perm::"),
        ('root ::= "a"', "this is GBNF"),
        ('start: "a"\nx: b)', "line 2, column 5: unexpected input, in 'x: b)'"),
        ('start: A\nA: "a" A?', "the terminal A contains itself"),
        ("start: nothing", "Rule 'nothing' used but not defined"),
        ('value: "a"', "the rule 'start' is not defined. Choose one with start=, such as value."),
        ("", "the rule 'start' is not defined"),
        ("start: A\nA: /(a)\\1/", "the terminal A: a backreference cannot be enforced"),
        ("start: /a(?<!ba)/", "the terminal /a(?<!ba)/: a lookbehind is supported only"),
        ("start: /a*/", "can match the empty text"),
        ("start: /a(/", "re cannot read it"),
        ('start: "ab".."c"', "a range"),
        ('start: start "a"', "no text matches start"),
        ("start: INT INT\n%import common.INT", "no text matches start"),
        ("sql.lark", "pass Path('sql.lark')"),
        (b'start: "a"', "expected a grammar's text or a Path"),
    ],
)
def test_a_refusal_names_its_cause(grammar, message):
    with pytest.raises(lx.ConstraintError, match=re.escape(message)):
        lx.lark(grammar)


@pytest.mark.parametrize(
    "grammar",
    [
        "start: " + '"a"? "b"? ' * 30,
        'start: t{"a"}\nt{x}: x | t{u{x}}\nu{x}: x x',
        'start: T0\nT60: "a"\n' + "".join(f"T{n}: T{n + 1} T{n + 1}\n" for n in range(60)),
        'start: ("a" | "b")~40',
        "start: /(a{1000}b){10000000}/",
        "start: " + "(" * 5000 + '"a"' + ")" * 5000,
        'start: "a"' + " " * 500_000,
    ],
    ids=["optional parts", "templates", "terminals", "counted choices", "counts", "nesting", "length"],
)
def test_a_short_text_for_a_huge_grammar_meets_a_limit(grammar):
    with pytest.raises(lx.LimitError, match=r"^Lark: "):
        lx.lark(grammar)


@pytest.mark.parametrize("statement", ["%import .secret.A", "%import secret.A", "%import .secret (A)"])
def test_a_text_imports_no_file(statement, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    messages = []
    for _ in ("without the file", "with it"):
        with pytest.raises(lx.ConstraintError, match=r"%import \.?secret") as refusal:
            lx.lark(f"start: A\n{statement}")
        messages.append(str(refusal.value))
        Path("secret.lark").write_text('A: "hidden"')
    assert messages[0] == messages[1]


def test_a_file_imports_those_beside_it_and_its_pickle_holds_them(tmp_path):
    (tmp_path / "parts").mkdir()
    main, part = tmp_path / "main.lark", tmp_path / "parts" / "pair.lark"
    main.write_text("start: pair\n%import .parts.pair.pair", encoding="utf-16")
    part.write_text('pair: INT "," INT\n%import common.INT')
    stored = pickle.dumps(lx.lark(main))
    part.write_text("\npair: (")
    with pytest.raises(lx.ConstraintError, match=r"pair\.lark, line 2"):
        lx.lark(main)
    part.write_text("%import .pair.x")
    with pytest.raises(lx.LimitError, match="import one another"):
        lx.lark(main)
    part.unlink()
    with pytest.raises(lx.ConstraintError, match=r"pair\.lark: cannot be read"):
        lx.lark(main)
    assert pickle.loads(stored).matches("1,2")


def test_it_composes():
    assert lx.sequence("=", lx.lark("start: INT" + SPACED), ";").parse("= 7;") == ("=", " 7", ";")
