import json
import random
import re

import pytest

import llamacpp_ext as lx
from llamacpp_ext._engine import scanner

WORDS = lx.json_schema({"type": "array", "items": {"type": "string"}})
LETTERS = lx.regex("[a-z]*")


def words(count):
    return json.dumps(["né"] * count, ensure_ascii=False)


STREAMS = {
    "sequence": (lx.sequence("A: ", WORDS, "."), lambda size: f"A: {words(size)}."),
    "any_of": (lx.any_of(lx.regex(r"[^\]]*"), WORDS), words),
    "thinking": (lx.thinking(WORDS), lambda size: f"<think>{'hm ' * size}</think>\n{words(size)}"),
    "nested": (lx.sequence(lx.any_of("no", lx.sequence(WORDS, "!")), WORDS), lambda size: "!".join([words(size)] * 2)),
    "ambiguous": (lx.sequence(LETTERS, LETTERS, "!", LETTERS), lambda size: f"{'ab' * size}!{'ab' * size}"),
}


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_scans_each_byte_a_few_times(name, monkeypatch):
    constraint, make_text = STREAMS[name]
    text, scanned, encode = make_text(200), [], scanner._encode
    monkeypatch.setattr(scanner, "_encode", lambda piece: scanned.append(len(piece)) or encode(piece))
    read = constraint._partial_reader()
    values = [read(text[:length]) for length in range(len(text) + 1)]
    assert len(text) / 3 < sum(scanned) < 10 * len(text)
    assert values[-1] == constraint.parse(text)


def test_a_reader_agrees_with_a_new_one_when_the_text_goes_back():
    rng = random.Random(0)
    for constraint, make_text in STREAMS.values():
        whole, read, length = make_text(4), constraint._partial_reader(), 0
        for _ in range(300):
            length = min(max(length + rng.choice([1, 1, 2, 3, 0, -4]), 0), len(whole) + 2) % (len(whole) + 2)
            text = whole[:length] + rng.choice(["", "", "", "", "x", "\ud800"])
            assert read(text) == constraint._partial_reader()(text), text


def test_earlier_parts_take_all_that_they_can_as_in_re():
    rng, patterns = random.Random(0), ["a*", "[ab]*", "b?", "(?:ab)*", "[bc]{0,2}", "c*"]
    for _ in range(60):
        chosen = rng.choices(patterns, k=3)
        read = lx.sequence(*map(lx.regex, chosen), "!")._partial_reader()
        text = "".join(rng.choices("aabbc", k=rng.randrange(5))) + "!"
        values = [read(text[:length]) for length in range(len(text) + 1)]
        found = re.fullmatch("".join(f"({pattern})" for pattern in [*chosen, "!"]), text)
        assert values[-1] == (found.groups() if found else ())


def test_a_failing_callback_shows_no_value():
    def next_options(text):
        return {"": ["a"]}[text]

    read = lx.sequence("<", lx.dynamic(next_options))._partial_reader()
    assert [read("<"), read("<ab"), read("<abc"), read("<")] == [("<",), (), (), ("<",)]
