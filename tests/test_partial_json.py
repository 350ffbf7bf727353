import json

import pytest

from llamacpp_ext._partial_json import partial_value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("", None),
        ("tr", None),
        ('"ab', "ab"),
        ('{"na', {}),
        ('{"name":', {}),
        ('{"name": "Al', {"name": "Al"}),
        ('{"name": "Al\\ud83d', {"name": "Al"}),
        ('{"a": [1, {"b": 2', {"a": [1, {"b": 2}]}),
        ('{"a\\"": 1.', {'a"': 1}),
        ("[1.5e-", [1.5]),
        ('["version 1.', ["version 1."]),
    ],
)
def test_a_beginning_shows_what_is_written(text, value):
    assert partial_value(text) == value


def test_a_key_that_was_shown_stays():
    document = {"name": 'é"😀\n', "ratio": -1.5e-7, "tags": [True, None, {"x": []}], "count": 10**25}
    text, shown = json.dumps(document), set()
    for length in range(1, len(text) + 1):
        value = partial_value(text[:length])
        assert shown <= value.keys()
        shown = set(value)
    assert value == document


@pytest.mark.parametrize("text", ["[" * 100_000, "}", "9" * 10_000, "\ud800"], ids=len)
def test_nothing_raises(text):
    assert partial_value(text) is None
