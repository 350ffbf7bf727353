import functools
import json
import operator
import random
import re

import pytest
from pydantic_core import SchemaValidator, core_schema

import llamacpp_ext as lx
from llamacpp_ext._automata import ANY_TEXT
from llamacpp_ext._grammar import nodes
from llamacpp_ext._schema.sets.strings import StringSet
from tests.support.data import read_rows
from tests.support.patterns import all_texts, random_pattern

TEXTS = all_texts('ab "', 3) + all_texts("ab", 5)[15:]


def generated(strings, texts, key=False):
    node = strings.lower(key=key)
    if node is nodes.IMPOSSIBLE:
        return []
    constraint = lx.Constraint(node)
    return [text for text in texts if constraint.matches(json.dumps(text, ensure_ascii=False))]


def random_condition(rng):
    """A set, and a test for it that shares no code with it. The dialects agree on these texts."""
    kind = rng.choice(["pattern", "anchored", "length", "values"])
    if kind == "length":
        low, high = rng.randrange(4), rng.choice([None, 0, 2, 4])
        strings, holds = StringSet.length(low, high), lambda text: low <= len(text) <= (99 if high is None else high)
    elif kind == "values":
        values = rng.sample(TEXTS[:21], 8)
        strings, holds = StringSet.of(values), values.__contains__
    else:
        pattern = random_pattern(rng, 2).replace(r"\B", "").replace(r"\W", " ")
        pattern = f"^{pattern}$" if kind == "anchored" else pattern
        strings, holds = StringSet.pattern(pattern), lambda text: bool(re.search(pattern, text))
    if rng.random() < 0.4 and len(pieces := strings.complement()) == 1:
        return pieces[0], lambda text: not holds(text)
    return strings, holds


@pytest.mark.parametrize("seed", range(3))
def test_random_sets_agree_with_their_definition(seed):
    rng = random.Random(seed)
    for _ in range(100):
        sets, tests = zip(*(random_condition(rng) for _ in range(rng.randint(1, 3))), strict=True)
        strings = functools.reduce(operator.and_, sets)
        expected = [text for text in TEXTS if all(holds(text) for holds in tests)]
        assert [text for text in TEXTS if text in strings] == expected, strings
        assert generated(strings, TEXTS, key=rng.random() < 0.5) == expected, strings
        outside = strings.complement()
        assert [text for text in TEXTS if not any(text in piece for piece in outside)] == expected, strings
        assert strings.is_empty == (strings.lower() is nodes.IMPOSSIBLE), strings
        if (values := strings.finite_values(20)) is not None:
            assert set(values) & set(TEXTS) == set(expected) and all(value in strings for value in values), strings


@pytest.mark.parametrize(
    ("pattern", "inside", "disputed", "outside"),
    [
        (r"^\w$", "a", "é", "-"),
        (r"^\W$", "—", "\u0301", "a"),
        (r"^\d$", "1", "٣", "a"),
        (r"^\D$", "é", "٣", "1"),
        (r"^\s$", "\xa0", "\ufeff", "a"),
        (r"^[^\s]$", "a", "\x1c", " "),
        (r"^.$", "🦉", "\r", "\n"),
        (r"^a$", "a", "a\n", "a\n\n"),
        (r"^(?!\w)", "-", "é", "a"),
        (r"\ba", " a", "éa", "ba"),
        (r"(?i)^[ké]$", "É", "\u212a", "a"),
        (r"(?m)^a", "b\na", "b\ra", "ba"),
        (r"^[a-c&&b]$", "b", "a", "d"),
        (r"^[[a-z]*]*$", "ab", "[", "1"),
        (r"^(a|\ud83e\udd89)$", "a", "🦉", "b"),
    ],
)
def test_a_disputed_string_is_on_neither_side(pattern, inside, disputed, outside):
    strings = StringSet.pattern(pattern)
    (others,) = strings.complement()
    texts = [inside, disputed, outside]
    assert (generated(strings, texts), generated(others, texts)) == ([inside], [outside])
    assert others.complement() == [strings]
    assert not any(disputed in piece for piece in (strings & StringSet.of(texts)).complement())


@pytest.mark.parametrize("pattern", [r"^\w", r"^\W", r"^\d", r"^\D", r"^\s", r"^\S", "^.", r"^\b", "(?i)^[^a-zσ]"])
def test_both_sides_hold_in_python_and_in_rust(pattern):
    in_rust = SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
    strings = StringSet.pattern(pattern)
    (others,) = strings.complement()
    for code in (*range(0x500), *range(0x2000, 0x2200), *range(0xE000, 0x110000, 1013), 0xFEFF):
        verdicts = {in_rust(chr(code)), bool(re.search(pattern, chr(code)))}
        assert (chr(code) not in strings or verdicts == {True}) and (chr(code) not in others or verdicts == {False})


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        (r"^[\w-.]+$", "a-.", "a,"),
        (r"^[^]$", "\n", "ab"),
        (r"^[\s\S]$", "\x1c", ""),
        (r"^\p{Letter}\cC\i$", "é\x03i", "1\x03i"),
        (r"^(?i)ab$", "AB", "AC"),
        (r"^*a{,2}b$", "aab", "ba"),
        (r"^[\ud800\udc00-\udbff\udfff]$", "🦉", "a"),
    ],
)
def test_syntax_that_only_some_dialects_have(pattern, inside, outside):
    assert generated(StringSet.pattern(pattern), [inside, outside]) == [inside]


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        (r"(a+)\1", "backreference"),
        ("*.js", "position 0"),
        ("^[a[b]]+$", "so differently"),
        (5, "must be a string"),
    ],
)
def test_bad_patterns_are_refused_at_once(pattern, reason):
    with pytest.raises(lx.ConstraintError, match=reason):
        StringSet.pattern(pattern)


def test_spellings():
    def accepted(strings, key=False):
        constraint = lx.Constraint(strings.lower(key=key))
        return [constraint.matches(text) for text in ('"aé"', r'"a\u00e9"', r'"\u0061é"')]

    assert accepted(StringSet.ANY) == accepted(StringSet.length(2, 2)) == [True, True, True]
    assert accepted(StringSet.pattern("a")) == [True, True, False]
    assert accepted(StringSet.of(["aé"])) == accepted(StringSet.pattern("a"), key=True) == [True, False, False]


def test_any_other_key_shares_one_automaton():
    (others,) = StringSet.of(["b", "a", "\ud800"]).complement()
    key = others.lower(key=True)
    assert (key.automaton, key.excluded) == (ANY_TEXT, ("a", "b"))
    assert (others & StringSet.pattern("^a")).lower(key=True).excluded == ("a",)
    assert generated(others & StringSet.pattern("^(a|c+d)$"), ["a", "cd"], key=True) == ["cd"]


@pytest.mark.parametrize(
    ("strings", "states", "lengths"),
    [
        (StringSet.pattern("^.{1,200}$") & StringSet.length(5, 300), 1, (5, 200)),
        (StringSet.pattern(r"^[\w-]+$") & StringSet.length(8, 256), 1, (8, 256)),
        (StringSet.pattern("^[a-z]{1,255}"), 2, (0, None)),
        (StringSet.pattern(r"(?=^.{1,253}$)(^([a-z]+\.)+[a-z]+$)"), 4, (0, 253)),
        (StringSet.format("uuid") & StringSet.length(1, 36), 37, (0, None)),
    ],
)
def test_lengths_are_counted_and_not_unrolled(strings, states, lengths):
    lexeme = strings.lower()
    assert (lexeme.automaton.state_count, (lexeme.min_length, lexeme.max_length)) == (states, lengths)


def test_a_pattern_too_large_for_an_automaton_works_alone():
    strings = StringSet.pattern('^[a"]*a[a"]{40}$')
    texts = ['"a' + '"' * 40, 'a"' + "a" * 40]
    assert generated(strings, texts) == [text for text in texts if text in strings] == texts[:1]
    assert not strings.is_empty
    with pytest.raises(lx.LimitError, match="regex"):
        strings.complement()[0].lower()


@pytest.mark.parametrize("strings", [StringSet.ANY, StringSet.pattern("^a+b+$")])
def test_a_huge_minimum_length_is_a_limit_error(strings):
    with pytest.raises(lx.LimitError):
        (strings & StringSet.length(10**12, None)).lower()


def test_maskbench_patterns_compile():
    patterns = set()

    def collect(members):
        if isinstance(members.get("pattern"), str):
            patterns.add(members["pattern"])
        if isinstance(members.get("patternProperties"), dict):
            patterns.update(members["patternProperties"])
        return members

    for row in read_rows("maskbench.jsonl.gz"):
        json.loads(json.dumps(row["schema"]), object_hook=collect)
    too_large = []
    for pattern in patterns:
        try:
            assert not StringSet.pattern(pattern).is_empty, pattern
        except lx.LimitError:
            too_large.append(pattern)
    assert len(patterns) > 900 and len(too_large) <= 1
