import datetime
from functools import cache
from typing import Literal

import pytest

from tests.support.models import TEMPLATE
from tests.support.templates import load_model, templates

MESSAGES = [{"role": "user", "content": "Weather?"}]
COUNT = {"type": "object", "properties": {"answer": {"type": "integer"}}, "required": ["answer"]}
CLOCK = {"type": "function", "function": {"name": "clock", "description": "The time.", "parameters": {}}}

QWEN_3, QWEN_3_5, GPT_OSS, GEMMA_4 = "Qwen-Qwen3-0.6B", "Qwen3.5-4B", "openai-gpt-oss-120b", "google-gemma-4-31B-it"
SMOLLM_3, LLAMA_3, PLAIN = "HuggingFaceTB-SmolLM3-3B", "meta-llama-Llama-3.1-8B-Instruct", "plain"

# A call of `forecast` with its arguments out of order, as each family writes it.
JSON_CALL = '<tool_call>\n{"name": "forecast", "arguments": {"day": "2030-05-17", "city": "7 hills"}}\n</tool_call>'
CALLS = {
    PLAIN: JSON_CALL,
    QWEN_3: JSON_CALL,
    SMOLLM_3: JSON_CALL,
    QWEN_3_5: "<tool_call>\n<function=forecast>\n<parameter=day>\n2030-05-17\n</parameter>\n"
    "<parameter=city>\n7 hills\n</parameter>\n</function>\n</tool_call>",
    "GLM-4.7-Flash": "<tool_call>forecast<arg_key>day</arg_key><arg_value>2030-05-17</arg_value>"
    "<arg_key>city</arg_key><arg_value>7 hills</arg_value></tool_call>",
    LLAMA_3: '{"name": "forecast", "parameters": {"day": "2030-05-17", "city": "7 hills"}}',
    "unsloth-mistral-Devstral-Small-2507": '[TOOL_CALLS]forecast[ARGS]{"day": "2030-05-17", "city": "7 hills"}',
    GPT_OSS: ' to=functions.forecast<|channel|>commentary json<|message|>{"day": "2030-05-17", "city": "7 hills"}',
    "Kimi-K2-Instruct": "<|tool_calls_section_begin|><|tool_call_begin|>functions.forecast:0"
    '<|tool_call_argument_begin|>{"day": "2030-05-17", "city": "7 hills"}<|tool_call_end|><|tool_calls_section_end|>',
    GEMMA_4: '<|tool_call>call:forecast{day:<|"|>2030-05-17<|"|>,city:<|"|>7 hills<|"|>}<tool_call|>',
    "LFM2.5-8B-A1B": "<|tool_call_start|>[forecast(day='2030-05-17', city='7 hills')]<|tool_call_end|>",
}
ARGUMENTS = {"day": datetime.date(2030, 5, 17), "city": "7 hills"}


def forecast(city: str, day: datetime.date, unit: Literal["C", "F"] = "C"):
    """The weather."""


TOOLS = [forecast, CLOCK]


def source_of(name):
    return TEMPLATE if name == PLAIN else templates()[name]


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Gives a tiny `lx.Llama` with the template of a name."""
    return cache(lambda name: load_model(tmp_path_factory.mktemp("models") / "model.gguf", source_of(name)))


def joined(choices):
    """The choices of a stream's chunks as one, put together as OpenAI's client does it."""
    message = {"content": None}
    for delta in (choice["delta"] for choice in choices):
        for name in delta.keys() - {"tool_calls"}:
            message[name] = (message.get(name) or "") + delta[name]
        for entry in delta.get("tool_calls", ()):
            calls = message.setdefault("tool_calls", [])
            if entry["index"] == len(calls):
                calls.append({"id": entry["id"], "type": entry["type"], "function": {"name": "", "arguments": ""}})
            for name, text in entry["function"].items():
                calls[entry["index"]]["function"][name] += text
    assert not any(choice["finish_reason"] for choice in choices[:-1])
    return {"index": 0, "message": message, "logprobs": None, "finish_reason": choices[-1]["finish_reason"]}
