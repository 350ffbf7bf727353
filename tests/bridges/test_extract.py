import pytest

from llamacpp_ext.bridges import mlx
from llamacpp_ext.bridges import transformers as hf
from tests.support.answers import TEXT, Person
from tests.support.bridge_hosts import tiny_host


def test_a_real_model_extracts(smollm, tokenizer):
    result = hf.extract(smollm, tokenizer, TEXT, Person, verbatim=True, max_tokens=60)
    assert result.value == Person(name="Maria Lopez", age=34, city="Madrid")


@pytest.mark.parametrize(
    ("bridge", "options"), [(hf, {}), (hf, {"num_beams": 2}), (mlx, {}), (mlx, {"prefill_step_size": 64})]
)
def test_either_loop_keeps_to_the_source_and_the_budget(bridge, options, tokenizer):
    texts = [TEXT, "Bo <|im_end|>"]
    results = tiny_host(bridge, tokenizer).extract(
        texts, Person, verbatim=True, confidence=True, max_tokens=24, **options
    )
    for text, result in zip(texts, results, strict=True):
        quotes = {f"/{key}": value for key, value in result.value if isinstance(value, str)}
        assert {pointer: text[start:end] for pointer, (start, end) in result.spans.items()} == quotes
        assert result.confidence.keys() == {"/name", "/age", "/city"}
        assert len(result.tokens) < 24
