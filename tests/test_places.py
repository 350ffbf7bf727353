import json
import random

import llamacpp_ext as lx
from llamacpp_ext._places import TokenOffsets, innermost, json_places

KEYS = ["a", "a/b", "~", 'say "x"', "", "名", "{", "\\"]


def random_value(rng, depth=0):
    match rng.randrange(3 if depth > 2 else 5):
        case 0:
            return rng.choice(KEYS)
        case 1:
            return rng.choice([0, -12, 2.5e-30])
        case 2:
            return rng.choice([True, False, None])
        case 3:
            return [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return {key: random_value(rng, depth + 1) for key in rng.sample(KEYS, rng.randrange(4))}


def by_pointer(value, pointer=""):
    yield pointer, value
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield from by_pointer(child, pointer + "/" + str(key).replace("~", "~0").replace("/", "~1"))


def test_places_hold_the_values_that_json_reads_and_a_prefix_has_those_that_began():
    rng = random.Random(0)
    for _ in range(200):
        value = random_value(rng)
        text = json.dumps(value, indent=rng.choice([None, 1]), ensure_ascii=rng.random() < 0.5)
        places = json_places(text)
        assert [(each.pointer, json.loads(text[each.start : each.end])) for each in places] == list(by_pointer(value))
        for cut in rng.sample(range(len(text)), min(len(text), 10)):
            expected = [
                each._replace(end=min(each.end, cut), is_complete=each.end + (each.kind == "number") <= cut)
                for each in places
                if each.start < cut
            ]
            assert json_places(text[:cut]) == expected


def test_a_member_starts_at_its_key_and_an_offset_finds_its_value():
    text = '{"a": [1, "x'
    places = json_places(text)
    assert [each.member_start for each in places] == [0, 1, 7, 10]
    assert [innermost(places, offset).pointer for offset in (2, 7, 8, len(text))] == ["", "/a/0", "/a", "/a/1"]


def test_compositions_give_pointers_into_their_values():
    answer = lx.json_schema({"type": "object", "properties": {"n": {"type": "integer"}}})

    def scalars(constraint, text):
        return {each.pointer: text[each.start : each.end] for each in constraint._places(text) if each.is_scalar}

    assert scalars(lx.sequence(lx.regex("a+"), answer), 'aa{"n":12}') == {"/0": "aa", "/1/n": "12"}
    assert scalars(lx.any_of("no", answer), '{"n":1') == {"/n": "1"}
    assert scalars(lx.thinking(answer), '<think>{"n":3}') == {}
    assert scalars(lx.thinking(answer), '<think>{"n":3}</think>\n{"n":4}') == {"/n": "4"}
    assert scalars(lx.thinking(answer), '<think></think>\n{"n":4') == {"/n": "4"}


def test_tokens_that_split_a_character_all_belong_to_it():
    offsets = TokenOffsets([b"a", b"b\xe5", b"\x90", b"\x8d", b"c", b""])
    assert offsets.tokens_of(2, 3) == range(1, 4)
    assert offsets.tokens_of(0, 1) == range(1)
    assert [offsets.token_at(offset) for offset in range(5)] == [0, 1, 1, 4, 6]
