"""Other people's clients get typed values from a real model, and the manual's recipes run as they are written."""

import asyncio
import re
from functools import partial

import instructor
import openai
import pytest
from langchain_openai import ChatOpenAI
from pydantic import BaseModel, Field
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import llamacpp_ext as lx
from tests.llama.conftest import ONE_THREAD
from tests.support.data import ROOT
from tests.support.serving import serving
from tests.test_docs import BLOCK

MESSAGES = [{"role": "user", "content": "Ada is 36 years old. Give her name and age as JSON."}]


class Person(BaseModel):
    name: str = Field(max_length=30)
    age: int = Field(ge=0, le=120)


ADA = Person(name="Ada", age=36)


def blocks(page, section=""):
    """The Python of one section of a page, or of what precedes its sections."""
    parts = re.split("^## ", (ROOT / "docs" / page).read_text(encoding="utf-8"), flags=re.MULTILINE)
    return [block[2] for block in BLOCK.finditer(next(part for part in parts if part.startswith(section)))]


def people_from(recipes, url=""):
    names, people = {"__name__": __name__}, []
    for code in recipes:
        exec(code.replace("http://127.0.0.1:8000/v1", url), names)
        if person := names.pop("person", None):
            assert isinstance(person, names["Person"])
            people.append(person.model_dump())
    return people


@pytest.fixture
def client(real):
    return openai.OpenAI(base_url=real.url, api_key="unused", max_retries=0)


def test_the_first_example_of_the_manual(real):
    assert people_from(blocks("serve.md"), real.url) == [ADA.model_dump()]


def test_the_recipes_over_serve(real):
    assert people_from(blocks("frameworks.md") + blocks("frameworks.md", "Over"), real.url) == [ADA.model_dump()] * 4


def test_the_recipes_in_the_process(real_model, tmp_path, monkeypatch):
    (tmp_path / "model.gguf").symlink_to(real_model)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lx, "Llama", partial(lx.Llama, **ONE_THREAD))
    assert people_from(blocks("frameworks.md") + blocks("frameworks.md", "In the process")) == [ADA.model_dump()] * 4


def test_parse_takes_a_hurried_answer(client):
    reply = client.chat.completions.parse(model="local", messages=MESSAGES, response_format=Person, max_tokens=11)
    assert isinstance(reply.choices[0].message.parsed, Person)
    assert reply.usage.completion_tokens <= 11


def test_an_async_stream_is_parsed_as_it_grows(real):
    async def ask():
        async with (
            openai.AsyncOpenAI(base_url=real.url, api_key="unused") as client,
            client.chat.completions.stream(model="local", messages=MESSAGES, response_format=Person) as stream,
        ):
            deltas = [event.delta async for event in stream if event.type == "content.delta"]
            return deltas, (await stream.get_final_completion()).choices[0].message

    deltas, message = asyncio.run(ask())
    assert (message.parsed, "".join(deltas), len(deltas) > 1) == (ADA, message.content, True)


def test_a_streamed_call_is_typed_and_its_result_can_be_sent_back(client):
    fields = {"model": "local", "tools": [openai.pydantic_function_tool(Person)], "parallel_tool_calls": False}
    with client.chat.completions.stream(messages=MESSAGES, tool_choice="required", **fields) as stream:
        (choice,) = stream.get_final_completion().choices
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, type(call.function.parsed_arguments)) == ("tool_calls", Person)
    result = {"role": "tool", "tool_call_id": call.id, "content": "Saved."}
    messages = [*MESSAGES, choice.message, result]
    reply = client.chat.completions.create(messages=messages, tool_choice="none", max_tokens=3, **fields)
    assert reply.choices[0].message.content


def test_the_frameworks_also_get_values_through_tool_calls(tiny):
    """The weights are random, so only the types are known."""
    client = openai.OpenAI(base_url=tiny.url, api_key="unused")
    chat = ChatOpenAI(base_url=tiny.url, api_key="unused", model="local", max_tokens=150)
    model = OpenAIChatModel("local", provider=OpenAIProvider(base_url=tiny.url, api_key="unused"))
    people = [
        instructor.from_openai(client).create(model="local", messages=MESSAGES, response_model=Person, max_retries=0),
        chat.with_structured_output(Person, method="function_calling").invoke(MESSAGES),
        Agent(model, output_type=Person, retries=0, model_settings={"max_tokens": 150}).run_sync("Ada").output,
    ]
    assert all(isinstance(person, Person) for person in people)


def test_an_error_is_the_sdks_own(client):
    with pytest.raises(openai.BadRequestError) as caught:
        client.chat.completions.create(model="local", messages=MESSAGES, logprobs=True)
    assert (caught.value.param, caught.value.code) == ("logprobs", "unsupported_parameter")


@pytest.mark.parametrize("backend", ["transformers", "mlx"])
def test_the_bridges_serve_several_choices_at_once(backend, tmp_path):
    pytest.importorskip({"mlx": "mlx_lm"}.get(backend, backend))
    from tests.support.bridges import tiny_torch_model, tokenizer_named

    tokenizer = tokenizer_named("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer.save_pretrained(tmp_path)
    tiny_torch_model(tokenizer).save_pretrained(tmp_path)
    with serving("--model", tmp_path, "--backend", backend) as front:
        client = openai.OpenAI(base_url=front.url, api_key="unused", max_retries=0)
        fields = {"model": "local", "messages": MESSAGES, "response_format": Person, "max_tokens": 24, "n": 3}
        with client.chat.completions.stream(**fields) as stream:
            choices = stream.get_final_completion().choices + client.chat.completions.parse(**fields).choices
        assert [type(choice.message.parsed) for choice in choices] == [Person] * 6
        assert len({choice.message.content for choice in choices}) > 1
