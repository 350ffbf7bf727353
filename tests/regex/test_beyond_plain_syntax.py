"""Backreferences, word boundaries that change nothing, and POSIX classes."""

import itertools
import json
import random
import re
import string

import pytest

import llamacpp_ext as lx
from llamacpp_ext._regex.dialects import Bound, Dialect, Mode
from llamacpp_ext._regex.language import language_of


def texts_over(letters, longest):
    return ["".join(text) for size in range(longest + 1) for text in itertools.product(letters, repeat=size)]


def check_against_re(pattern, texts):
    expected = [text for text in texts if re.fullmatch(pattern, text)]
    try:
        constraint = lx.regex(pattern)
    except lx.ConstraintError as error:
        assert "no text matches" in str(error) and not expected, pattern
    else:
        assert [text for text in texts if constraint.matches(text)] == expected, pattern


@pytest.mark.parametrize(
    "pattern",
    [
        r"(a|bb)-+\1",
        r"(?P<quote>[ab]?)-*(?P=quote)",
        r"(a)?-\1",
        r"(?:(a)|b)(?:\1|-)",
        r"((a|b)-?)\2\1",
        r"(?:([ab])\1)+",
        r"([ab])(?!\1).\1{2}",
        r"(?:([ab-])(?!\1))*",
        r"(?i)(a|b-)\1",
        r"(a|b)(?i:\1)",
        r"([ab])([ab])\2\1|-",
        r"^(a|b)\b(\1$|-)",
    ],
)
def test_backreferences_mean_what_they_do_in_re(pattern):
    check_against_re(pattern, texts_over("abA-", 5))


def random_pattern(rng, atoms, depth=0):
    parts = []
    for _ in range(rng.randint(1, 3)):
        part = rng.choice(atoms)
        if depth < 2 and rng.random() < 0.4:
            part = "(" + "|".join(random_pattern(rng, atoms, depth + 1) for _ in range(rng.randint(1, 2))) + ")"
        parts.append(part + ("" if part == r"\b" else rng.choice(["", "", "", "?", "*", "{2}"])))
    return "".join(parts)


@pytest.mark.parametrize("special", [[r"\1", r"\2"], [r"\b", r"\b"]])
def test_random_patterns(special):
    rng, texts, checked = random.Random(0), texts_over("ab-", 4), 0
    while checked < 120:
        pattern = "(?a)" + random_pattern(rng, ["a", "[ab]", "-", "[b-]", *special])
        try:
            re.compile(pattern)
            lx.regex(pattern)
        except (re.error, lx.ConstraintError) as error:
            if "no text matches" not in str(error):
                continue
        if any(atom in pattern for atom in special):
            check_against_re(pattern, texts)
            checked += 1


def test_independent_backreferences_do_not_multiply():
    pairs = lx.regex("".join(rf"([a-z])\{number}" for number in range(1, 31)))
    assert pairs.matches("aazz" * 15) and not pairs.matches("aazz" * 14 + "aazy")


def test_a_backreference_that_ignores_case_compares_as_re_does():
    check_against_re(r"(?i)([sk])\1", texts_over("sS\u017fkK\u212a", 2))


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (r"(\w+) \1", "position 6: a backreference cannot be enforced where its group has more than 1,000 values"),
        (r"([ab])+\1", "is inside a repeat"),
        (r"(?=(a|b))\1", "is inside a lookaround"),
        (r"(a\b)-\1", "holds an anchor"),
        (r"(?:(a)?b\1)+", "an earlier round"),
        (r"\1(a)", r"position 0: \1 refers to no group"),
        (r"(a\1)", "refers to no group"),
        (r"(a)\k<name>", "refers to no group"),
    ],
)
def test_other_backreferences_are_refused_with_the_reason(pattern, message):
    with pytest.raises(lx.ConstraintError, match=re.escape(message)):
        lx.regex(pattern)


def test_too_many_combinations_of_groups_are_a_limit():
    with pytest.raises(lx.LimitError, match="backreferences"):
        lx.regex(r"([a-z])" * 5 + r"\1\2\3\4\5")


def test_a_group_that_has_not_matched_is_disputed_in_a_schema():
    pattern = {"pattern": r"^(?<dash>-)?a\k<dash>$"}
    inside, outside = lx.json_schema(pattern), lx.json_schema({"not": pattern})
    assert inside.matches('"-a-"') and outside.matches('"-a"')
    assert not inside.matches('"a"') and not outside.matches('"a"')


@pytest.mark.parametrize("pattern", [r"\b(yes|no)\b", r"(?i:go|wait)\b", r"(\b\w+\b )+", r"x?\d+\b[,.]?"])
def test_a_boundary_that_always_holds_needs_no_automaton(pattern):
    is_plain = language_of(pattern, Mode(Dialect.PYTHON, Bound.EXACT), search=False).is_plain
    assert is_plain


def test_a_boundary_in_a_search_still_counts():
    word = lx.json_schema({"type": "string", "pattern": r"\bgo\b"})
    assert word.matches('"we go on"') and not word.matches('"ago"') and not word.matches('"gone"')


POSIX = {
    "alnum": string.ascii_letters + string.digits,
    "alpha": string.ascii_letters,
    "digit": string.digits,
    "punct": string.punctuation,
    "space": string.whitespace,
    "upper": string.ascii_uppercase,
    "xdigit": string.hexdigits,
}


@pytest.mark.parametrize("name", POSIX)
def test_posix_classes(name):
    inside, outside = lx.regex(f"[[:{name}:]]"), lx.regex(f"[[:^{name}:]]")
    in_schema = lx.json_schema({"type": "string", "pattern": f"^[é[:{name}:]]$"})
    for character in map(chr, range(256)):
        assert inside.matches(character) is (character in POSIX[name]) is not outside.matches(character)
        assert in_schema.matches(json.dumps(character, ensure_ascii=False)) is (character in POSIX[name] + "é")


def test_a_misspelt_posix_class_is_refused():
    with pytest.raises(lx.ConstraintError, match="position 1: no POSIX class is named 'alfa'"):
        lx.regex("[[:alfa:]]")
