import enum
import itertools
import random

import pytest

import llamacpp_ext as lx
from examples.character import Weapon
from examples.mood import next_options
from tests.support.masks import allowed, byte_vocabulary, random_text


def pieces_allowed(constraint, text, *extra, max_tokens=None):
    vocabulary = byte_vocabulary(*extra)
    matcher = constraint.compile(vocabulary).matcher(max_tokens=max_tokens)
    for byte in text.encode():
        matcher.advance(byte)
    return {vocabulary.pieces[token] for token in allowed(matcher, vocabulary)}


def test_an_option_that_begins_another_may_end_or_go_on():
    assert pieces_allowed(lx.choice(["Good", "Good enough", "Good"]), "Good", b" en", b" up") == {None, b" ", b" en"}


@pytest.mark.parametrize("option", ["(1 of 10)", 'a|b*"c"\\', "root ::= [x]", "猫🦉", "\0\n", "", "\ufffd"])
def test_options_are_literal_text(option):
    constraint = lx.choice(iter([option, "other"]))
    assert constraint.parse(option) == option
    assert not constraint.matches(option + "x")
    assert option == "" or not constraint.matches(option[:-1])


def test_an_enum_gives_its_members():
    Level = enum.Enum("Level", {"low": 1, "high": 10, "top": 10})
    assert lx.choice(Level).parse("10") is Level.high
    assert lx.choice(Weapon, leading_space=True).parse(" axe") is Weapon.axe
    assert not lx.choice([Weapon.bow]).matches("axe")


def test_a_leading_space_is_in_the_text_but_not_in_the_value():
    constraint = lx.choice(["yes", " no"], leading_space=True)
    assert [constraint.parse(" yes"), constraint.parse("  no"), constraint.matches("yes")] == ["yes", " no", False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "no options"),
        ("yes", r"Write one option as \[text\]"),
        (3, "expected a list of strings"),
        (["a", 1], "option 1 is 1, not a string"),
        (["a", "\udcc3\udca9"], "option 1 holds a lone surrogate"),
        (enum.Enum("Twins", {"number": 1, "text": "1"}), "both written '1'"),
        ([Weapon.axe, None], "option 1 is None"),
    ],
)
def test_bad_options_are_a_clear_error(options, message):
    with pytest.raises(lx.ConstraintError, match=message):
        lx.choice(options)


def test_a_mismatch_says_where_and_what_was_expected():
    with pytest.raises(lx.ParseError, match="line 2, column 2: expected 'c' or 'x', found 'z'"):
        lx.choice(["a\néc", "a\néx"]).parse("a\néz")


def test_masks_of_a_long_list_equal_a_search_of_the_list():
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdeé", k=rng.randint(1, 4))) for _ in range(60)]
    options = [" ".join(rng.choices(words, k=rng.randint(2, 4))) for _ in range(33_000)]
    vocabulary = byte_vocabulary(*{piece.encode() for word in words for piece in (word, f" {word}", f"{word} a")})
    tables = lx.choice(options).compile(vocabulary)
    for budget in (None, 12, None):
        matcher, rests = tables.matcher(max_tokens=budget), {option.encode() for option in options}
        while not matcher._has_ended:
            beginnings = {rest[:size] for rest in rests for size in range(1, 12)}
            expected = [token for token, piece in enumerate(vocabulary.pieces) if piece in beginnings]
            tokens = allowed(matcher, vocabulary).tolist()
            expected += [*vocabulary.end_tokens] * (b"" in rests)
            assert set(tokens) <= set(expected) if budget else tokens == expected
            matcher.advance(token := rng.choice(tokens))
            piece = vocabulary.pieces[token] or b""
            rests = {rest[len(piece) :] for rest in rests if rest.startswith(piece)}
        assert matcher.text in options


def test_dynamic_options_narrow_as_the_text_grows():
    constraint = lx.dynamic(next_options)
    assert pieces_allowed(constraint, "My Mood is very bad (") == {b"1", b"2", b"3", b"4", b"5"}
    assert constraint.matches("My Mood is very good (10 points of 10)")
    assert not constraint.matches("My Mood is very bad (10 points of 10)")
    assert constraint.matches(random_text(constraint, byte_vocabulary(b"bad (", b"s very"), random.Random(0), 60))


def test_every_reading_stays_alive_and_a_token_may_span_segments():
    constraint = lx.dynamic({"": ["1", "10"], "1": ["!", ""], "10": ["?"]}.get)
    assert pieces_allowed(constraint, "1", b"0?", b"0!") == {b"0", b"!", b"0?", None}
    assert pieces_allowed(constraint, "", b"1!", b"10?", b"10!") == {b"1", b"1!", b"10?"}


def test_the_callback_is_asked_once_for_each_text_and_sees_only_its_own():
    asked = []

    def count_to_three(text):
        asked.append(text)
        return None if len(text) >= 3 else (option for option in ["a", "aa"])

    constraint = lx.sequence("x", lx.dynamic(count_to_three), "y")
    for size in range(7):
        assert constraint.matches("x" + "a" * size + "y") == (size in (3, 4))
    assert pieces_allowed(constraint, "xaa", b"aay") == {b"a", b"aay"}
    assert sorted(asked) == ["", "a", "aa", "aaa", "aaaa"]


def test_a_dynamic_part_that_may_be_empty_can_be_shared():
    part = lx.sequence(*"abcdefghi", lx.dynamic({"": ["", "z"]}.get))
    maybe = lx.dynamic({"": ["", "z"]}.get)
    for first, second in itertools.product(["", "z"], repeat=2):
        assert lx.sequence(maybe, part, part).matches(f"{first}abcdefghi{second}abcdefghi")


def test_an_exception_in_the_callback_reaches_the_caller_and_changes_nothing():
    failures = [KeyError("once")]

    def flaky(text):
        if text and failures:
            raise failures.pop()
        return None if text else ["a"]

    matcher = lx.dynamic(flaky).compile(byte_vocabulary()).matcher()
    with pytest.raises(KeyError, match="once"):
        matcher.advance(ord("a"))
    matcher.advance(ord("a"))
    assert (matcher.text, matcher.is_complete) == ("a", True)


@pytest.mark.parametrize(
    ("answer", "message"), [([], "returned no options"), ("ab", "expected a list"), ([1], "not a string")]
)
def test_a_bad_answer_names_the_text(answer, message):
    with pytest.raises(lx.ConstraintError, match=rf"next_options\('a'\).*{message}"):
        lx.dynamic(lambda text: answer if text else ["a"]).matches("ab")


def test_dynamic_raises_rather_than_give_a_cut_text():
    with pytest.raises(lx.BudgetError) as caught:
        pieces_allowed(lx.dynamic(lambda text: ["ab"]), "aba", max_tokens=4)
    assert caught.value.text == "aba"
    assert pieces_allowed(lx.dynamic(lambda text: ["a", ""]), "aaa", max_tokens=4) == {None}


def test_dynamic_cannot_be_exported_or_saved(tmp_path):
    with pytest.raises(lx.ConstraintError, match="dynamic"):
        lx.dynamic(next_options).to_gbnf()
    with pytest.raises(lx.ConstraintError, match="cannot be saved"):
        lx.dynamic(next_options).compile(byte_vocabulary()).save(tmp_path / "mood.tables")


def test_a_failed_callback_leaves_no_question_for_other_calls():
    options = {"": ["xa", "xb", "y"], "y": None}
    vocabulary = byte_vocabulary(b"xa!", b"xb!")
    matcher = lx.dynamic(options.__getitem__).compile(vocabulary).matcher()
    with pytest.raises(KeyError):
        allowed(matcher, vocabulary)
    matcher.advance(ord("y"))
    assert matcher.is_complete


def test_options_that_the_vocabulary_cannot_spell_name_their_text():
    vocabulary = lx.Vocabulary([b"a", None], end_tokens=[1])
    with pytest.raises(lx.ConstraintError, match=r"next_options\(''\): this vocabulary can spell no"):
        lx.dynamic(lambda text: None if text else ["é"]).compile(vocabulary)
