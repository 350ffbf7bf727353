"""Runs tool calls and thinking on each chat template in llama.cpp's source, as it is and with its tags renamed.

Each template gets a tiny model with random weights, whose control tokens are the template's tags. The judge is the
template itself, as llama-cpp-python renders it.

    python -m scripts.check_templates [part of a name ...]
"""

import json
import re
import sys
import tempfile
from contextlib import suppress
from itertools import product
from pathlib import Path

import jsonschema
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

import llamacpp_ext as lx
from tests.support.templates import load_model, renamed, saying, templates

FEWEST_ROUND_TRIPS = 52
QUESTION = "What is the weather like?"
MESSAGES = [{"role": "user", "content": QUESTION}]
WORD = {"type": "string", "pattern": "^[a-z]{1,4}( [A-Z]'s)?$", "description": "A word."}
SCHEMAS = {
    "forecast": {
        "type": "object",
        "properties": {
            "city": WORD,
            "days": {"type": "integer", "minimum": 1, "maximum": 99, "description": "How many."},
            "metric": {"type": "boolean", "description": "Which units."},
            "unit": {"type": "string", "enum": ["7", "deg C"], "description": "A unit."},
            "words": {"type": "array", "items": WORD, "maxItems": 2, "description": "Some words."},
        },
        "required": ["city", "days"],
    },
    "forecast_all": {"type": "object", "properties": {"city": WORD}, "required": []},
}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "A tool.", "parameters": schema}}
    for name, schema in SCHEMAS.items()
]
THOUGHTS = [
    *((f"<{name}>", f"</{name}>") for name in ("think", "seed:think", "mm:think", "ifm|think", "think:opensource")),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("[THINK]", "[/THINK]"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
    ("<|open|>think", "<|open|>response"),
    ("<|content_thinking|>", "<|content_text|>"),
    ("<|think|>", "<|content|>"),
    (" to=self", " to=user<|message|>"),
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
]


def rendered_calls(source, calls):
    """Each way in which the template renders a turn with `calls`: templates differ in what they take."""
    formatter = Jinja2ChatFormatter(source, "</s>", "<s>", add_generation_prompt=False)
    given = ({"tools": TOOLS}, {"functions": "", "datetime": ""})
    for content, read, variables in product(("", None), (json.loads, str), given):
        functions = [{**call["function"], "arguments": read(call["function"]["arguments"])} for call in calls]
        listed = [{**call, "function": function} for call, function in zip(calls, functions, strict=True)]
        turn = {"role": "assistant", "content": content, "reasoning_content": "", "tool_calls": listed}
        with suppress(Exception):
            yield formatter(messages=[*MESSAGES, turn], **variables).prompt.rpartition(QUESTION)[2]


def squeezed(text):
    return "".join(text.split())


def check_calls(llm, source):
    """Whether every generated turn is what the template renders for it. Raises if a call is invalid."""
    round_trips = True
    for seed in range(4):
        options = {"tools": TOOLS, "tool_choice": "required", "temperature": 5, "seed": seed, "max_tokens": 400}
        result = lx.generate(llm, MESSAGES, **options)
        assert result.tool_calls
        for call in result.tool_calls:
            jsonschema.validate(call.arguments, SCHEMAS[call.name])
        again = rendered_calls(source, result.message["tool_calls"])
        round_trips &= any(squeezed(result.text) in squeezed(text) for text in again)
    answers = [{"role": "tool", "tool_call_id": call.id, "content": f"sunny {call.id}"} for call in result.tool_calls]
    with saying() as transcript:
        lx.generate(llm, [*MESSAGES, result.message, *answers], tools=TOOLS, max_tokens=100, stop="e")
    history = transcript.prompt.partition(QUESTION)[2]
    assert all(answer["content"] in history for answer in answers), "a result is lost"
    assert all(call.name in history for call in result.tool_calls), "a call is lost"
    return round_trips


def check_thinking(llm, source, rename):
    """Whether the template thinks. Raises if an answer stands inside the thoughts, or a thought outside them."""
    pairs = [tuple(map(rename, pair)) for pair in THOUGHTS]
    opening, closing = next((pair for pair in pairs if all(part.strip() in source for part in pair)), (None, None))
    for thinking in (3, None):
        with saying("hmm" if thinking else None) as transcript:
            result = lx.generate(llm, MESSAGES, lx.choice(["ANSWER"]), thinking=thinking, max_tokens=200)
        assert (result.text, result.reasoning) == ("ANSWER", thinking and "hmm")
        turn = (transcript.prompt + transcript.output).rpartition(QUESTION)[2].partition("ANSWER")[0]
        if not opening and rename is str:  # Some templates put a tag together from pieces, which keep their names.
            opening, closing = next((pair for pair in pairs if pair[0] in turn), (None, None))
        if opening and (thinking or opening in turn):
            thoughts = r"\s*(?:<[^<>]*>)?hmm" if thinking else ""
            assert re.search(f"{re.escape(opening)}{thoughts}.*{re.escape(closing)}", turn, re.DOTALL), turn
            assert turn.count(opening) == 1, turn
    return opening is not None


def check(source, rename, folder):
    source = rename(source)
    llm = load_model(folder / "model.gguf", source)
    call = {"id": "call12345", "type": "function", "function": {"name": "forecast", "arguments": '{"city": "Oslo"}'}}
    renders_call = any("forecast" in text and "Oslo" in text for text in rendered_calls(source, [call]))
    try:
        llm.create_chat_completion(MESSAGES, max_tokens=1)
    except Exception:
        if not renders_call:
            return "no chat", ""
        thinks = False
    else:
        thinks = check_thinking(llm, source, rename)
    round_trips = check_calls(llm, source)
    return "falls back" if not renders_call else "round trip" if round_trips else "valid", "thinks" if thinks else ""


def main():
    chosen = {name: text for name, text in templates().items() if any(part in name for part in sys.argv[1:] or [""])}
    rows = []
    print(f"{'Template':52}{'Calls':12}{'Renamed':12}Answer outside the thoughts")
    with tempfile.TemporaryDirectory() as folder:
        for name, source in chosen.items():
            try:
                (calls, thinks), (renamed_calls, _) = (check(source, each, Path(folder)) for each in (str, renamed))
            except (AssertionError, lx.Error, jsonschema.ValidationError) as error:
                calls, renamed_calls, thinks = "FAILED", "FAILED", f"{error!r:.300}"
            rows.append((calls, renamed_calls, thinks))
            print(f"{name:52}{calls:12}{renamed_calls:12}{thinks and thinks.replace('thinks', 'yes')}", flush=True)
    calls, renamed_calls, thinks = zip(*rows, strict=True)
    trips = calls.count("round trip"), renamed_calls.count("round trip")
    print(
        f"\n{trips[0] + calls.count('valid')} of {len(rows)} templates render a call. {trips[0]} round-trip, and "
        f"{trips[1]} when renamed. {calls.count('falls back')} fall back, and {calls.count('no chat')} take no chat. "
        f"{thinks.count('thinks')} think. {calls.count('FAILED')} failed."
    )
    return "FAILED" in calls or (len(sys.argv) == 1 and min(trips) < FEWEST_ROUND_TRIPS)


if __name__ == "__main__":
    sys.exit(main())
