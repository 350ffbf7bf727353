"""The shape of an imported grammar decides its speed, so these look at which lexemes it has."""

import random

import pytest

import llamacpp_ext as lx
from llamacpp_ext._automata import accepts
from llamacpp_ext._grammar.nodes import Lexeme, Spelling, children
from llamacpp_ext._grammar.walk import components, reachable


def lexemes(grammar):
    return [node for node in reachable([lx.gbnf(grammar)._root], children) if type(node) is Lexeme]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("[a-z_] [a-z0-9_]*", "snake_case2"),
        (r'([^"\\] | "\\" .)*', r"say \"hi\""),
        ('([ \\n] | "#" [^\\n]* "\\n")+', " # a comment\n "),
        ('word\nword ::= ([a-z] | "::") word?', "re::cursive"),
        ("word\nword ::= word [a-z0-9] | [A-Z]", "Recursive"),
        ('even\neven ::= [a-m] odd | [n-z] even | "."\nodd ::= [a-m] even | [n-z] odd | "!"', "automaton!"),
    ],
)
def test_what_tokens_run_through_is_one_lexeme(body, text):
    (lexeme,) = lexemes(f'root ::= "(" root ")" | {body}')
    assert accepts(lexeme.automaton, text)


def test_keywords_share_the_lexeme_of_the_word_after_them():
    found = lexemes('root ::= "def " [a-z]+ ":" | "class " [a-z]+ "{"')
    assert len({lexeme.automaton for lexeme in found}) == 1


@pytest.mark.parametrize("body", ["[a-z] [a-z0-9]{0,4999}", "(x | [0-9]){3,5000}\nx ::= [a-z]"])
def test_a_count_of_single_characters_is_a_length(body):
    (lexeme,) = lexemes(f"root ::= {body}")
    assert lexeme.max_length == 5000
    assert lexeme.automaton.state_count <= 2


@pytest.mark.parametrize(("low", "high"), [(0, None), (3, 10), (0, 65535), (2500, 2_000_001), (4000, 4000)])
def test_an_exported_json_string_comes_back_with_its_counter(low, high):
    schema = {"type": "string", "minLength": low} | ({} if high is None else {"maxLength": high})
    found = lexemes(lx.json_schema(schema, whitespace="compact").to_gbnf())
    assert [(each.spelling, each.min_length, each.max_length) for each in found] == [(Spelling.JSON_ANY, low, high)]


def test_a_part_whose_automaton_explodes_stays_as_it_is():
    constraint = lx.gbnf("root ::= [a-z]* [a-m] [a-z]{40}")
    assert constraint.matches("za" + "z" * 40)
    assert not constraint.matches("az" + "z" * 40)


def test_a_list_by_tail_recursion_needs_no_stack():
    root = lx.gbnf('root ::= "[" list "]"\nlist ::= <item> ("," list)?')._root
    assert not any(cyclic for _, cyclic in components([root], children))


def random_counts(rng, depth=3):
    """An expression over the rule `c`, and the numbers of `c` below 40 that it matches."""
    kind = rng.choice(["c", "repeat", "repeat", "sequence", "either"]) if depth else "c"
    if kind == "c":
        return "c", {1}
    text, counts = random_counts(rng, depth - 1)
    if kind == "repeat":
        low = rng.randrange(4)
        high = rng.choice([low or 1, low + 1, low + 2, None])
        reached = [{0}]
        for _ in range(high or 40):
            reached.append({done + more for done in reached[-1] for more in counts if done + more < 40})
        return f"({text}){{{low},{high or ''}}}", set().union(*reached[low:])
    other, more_counts = random_counts(rng, depth - 1)
    if kind == "either":
        return f"({text} | {other})", counts | more_counts
    return f"({text} {other})", {done + more for done in counts for more in more_counts if done + more < 40}


def test_counts_are_joined_only_where_they_leave_no_gap():
    rng = random.Random(0)
    for _ in range(300):
        text, counts = random_counts(rng)
        constraint = lx.gbnf(f'root ::= "\\"" {text} "\\"" | x\nx ::= [A-Z] ({text})\nc ::= [a-z]')
        for form in ('"{}"', "X{}"):
            assert {count for count in range(40) if constraint.matches(form.format("a" * count))} == counts, text
