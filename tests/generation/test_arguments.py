import pytest

from llamacpp_ext._generation.arguments import checked_max_tokens, checked_prompt
from llamacpp_ext._generation.options import Sampling


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("temperature", -1),
        ("temperature", float("nan")),
        ("temperature", "hot"),
        ("top_k", 0.5),
        ("top_p", 2),
        ("seed", "a"),
    ],
)
def test_a_bad_sampling_option_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        Sampling(**{name: value})


@pytest.mark.parametrize("value", [0, 1.5, "9", True])
def test_a_bad_max_tokens_is_named(value):
    with pytest.raises((TypeError, ValueError), match="max_tokens"):
        checked_max_tokens(value, constrained=False)


@pytest.mark.parametrize("prompt", [None, [], ["a"], {"role": "user", "content": "a"}, [{"content": "a"}], b"a"])
def test_a_bad_prompt_shows_the_right_form(prompt):
    with pytest.raises(TypeError, match='"role"'):
        checked_prompt(prompt)
