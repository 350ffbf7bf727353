import json
import pickle

import llama_cpp
import pytest
from pydantic import BaseModel, Field

import llamacpp_ext as lx

MESSAGES = [{"role": "user", "content": "Hello"}]


class Pet(BaseModel):
    name: str
    legs: int = Field(ge=3, le=4)


SCHEMA = Pet.model_json_schema()


def text_of(response):
    choice = response["choices"][0]
    return choice["message"]["content"] if "message" in choice else choice["text"]


def prefer(character):
    def processor(input_ids, scores):
        scores[ord(character)] += 100
        return scores

    return processor


def test_without_a_constraint_it_is_the_host(load):
    ours, plain = load(lx.Llama), load()
    assert isinstance(ours, llama_cpp.Llama)
    assert ours("Hi", None, 9, seed=1)["choices"] == plain("Hi", None, 9, seed=1)["choices"]
    options = {"seed": 1, "max_tokens": 9, "response_format": {"type": "text"}}
    assert text_of(ours.create_chat_completion(MESSAGES, **options)) == text_of(
        plain.create_chat_completion(MESSAGES, **options)
    )


@pytest.mark.parametrize("spec", [lx.json_schema(Pet), Pet, SCHEMA, json.dumps(SCHEMA), [lx.json_schema(Pet)]])
def test_a_constraint_on_the_constructor_or_the_call(load, spec):
    for llm, options in [(load(lx.Llama, logits_processor=spec), {}), (load(lx.Llama), {"logits_processor": spec})]:
        Pet.model_validate_json(text_of(llm("Hi", max_tokens=40, **options)))
        Pet.model_validate_json(text_of(llm.create_chat_completion(MESSAGES, max_tokens=40, **options)))


def test_a_generic_type_is_a_spec_and_not_a_processor(load):
    assert isinstance(json.loads(text_of(load(lx.Llama)("Hi", logits_processor=list[int]))), list)


def test_the_calls_constraint_replaces_the_constructors_and_processors_add_up(load):
    llm = load(lx.Llama, logits_processor=[lx.regex("[a-z]"), prefer("q")])
    assert text_of(llm("Hi")) == "q"
    assert text_of(llm("Hi", logits_processor=[prefer("7"), lx.regex("[0-9][n-z]")])) == "7q"
    assert next(llm.generate([1, 2], logits_processor=[prefer("7")])) == ord("q")
    assert text_of(pickle.loads(pickle.dumps(load(lx.Llama, logits_processor=lx.choice(["kept"]))))("Hi")) == "kept"


def test_a_bare_sample_cannot_follow_the_constructors_constraint(load):
    llm = load(lx.Llama, logits_processor=Pet)
    llm.eval([1, 2])
    with pytest.raises(lx.BackendError, match="keeps no state"):
        llm.sample()


def test_a_bad_constraint_is_refused_by_the_constructor(load):
    with pytest.raises(lx.ConstraintError):
        load(lx.Llama, logits_processor={"type": "strang"})


@pytest.mark.parametrize(
    "response_format",
    [
        {"type": "json_object", "schema": SCHEMA},
        {"type": "json_schema", "json_schema": {"name": "pet", "strict": True, "schema": SCHEMA}},
    ],
)
def test_response_format(load, response_format):
    llm = load(lx.Llama)
    options = {"max_tokens": 40, "response_format": response_format}
    Pet.model_validate_json(text_of(llm.create_chat_completion(MESSAGES, **options)))
    chunks = llm.create_chat_completion(MESSAGES, stream=True, **options)
    Pet.model_validate_json("".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks))


def test_json_object_without_a_schema_is_any_object_within_the_context(load):
    llm = load(lx.Llama, n_ctx=256)
    response = llm.create_chat_completion(MESSAGES, response_format={"type": "json_object"}, logit_bias={125: -99})
    assert json.loads(text_of(response)).keys()
    assert response["usage"]["total_tokens"] == 255


@pytest.mark.parametrize("response_format", [{"type": "yaml"}, {"type": "json_schema", "json_schema": {}}, "json"])
def test_a_response_format_that_is_not_understood_raises(load, response_format):
    with pytest.raises(lx.ConstraintError, match="response_format"):
        load(lx.Llama).create_chat_completion(MESSAGES, response_format=response_format)


@pytest.mark.parametrize("chat_format", [None, "chatml-function-calling"])
def test_a_named_tools_arguments_satisfy_its_schema(load, chat_format):
    tool = {"type": "function", "function": {"name": "adopt", "parameters": SCHEMA}}
    llm = load(lx.Llama, chat_format=chat_format, n_ctx=2048)
    response = llm.create_chat_completion(MESSAGES, tools=[tool], tool_choice=tool, max_tokens=40)
    Pet.model_validate_json(response["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"])


def test_a_grammar_runs_on_this_engine_and_so_finishes(load):
    llm = load(lx.Llama)
    left_recursive = llama_cpp.LlamaGrammar.from_string('root ::= sum "="\nsum ::= sum "+" [0-9] | [0-9]')
    text = text_of(llm("Hi", grammar=left_recursive, max_tokens=9, logit_bias={ord("="): -99}))
    assert (len(text), text[-1]) == (8, "=")
    json_grammar = llama_cpp.LlamaGrammar.from_string(llama_cpp.llama_grammar.JSON_GBNF)
    assert isinstance(json.loads(text_of(llm("Hi", grammar=json_grammar)), strict=False), dict)
    with pytest.raises(lx.ConstraintError, match="line 2"):
        llm("Hi", grammar=llama_cpp.LlamaGrammar.from_string('root ::= a\na ::= "x" ]'))


def test_a_grammar_may_be_its_text(load):
    assert load(lx.Llama)("Hi", grammar='root ::= "yes"')["choices"][0]["text"] == "yes"


def test_a_dynamic_constraints_failures_reach_the_caller(load):
    llm = load(lx.Llama)
    assert text_of(llm("Hi", logits_processor=lx.dynamic(lambda text: None if text else ["one"]))) == "one"
    with pytest.raises(ZeroDivisionError):
        llm("Hi", logits_processor=lx.dynamic(lambda text: 1 / 0 if len(text) > 5 else ["x"]))
    with pytest.raises(lx.BudgetError):
        list(llm("Hi", stream=True, logits_processor=lx.dynamic(lambda text: ["x"])))
