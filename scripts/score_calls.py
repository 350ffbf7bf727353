"""Scores a model's tool calls on the Berkeley Function Calling Leaderboard, constrained and unconstrained.

Both answers to a request have the same prompt, and are greedy. An unconstrained answer's calls are the JSON objects
between `<tool_call>` tags, so the model must write those. An answer that has begun no call after 32 tokens counts as
having none. With `--answers`, each pair is kept as it comes, and a second run does only what the file lacks.

    python -m scripts.score_calls model.gguf [--count 60] [--threads N] [--answers FILE]
"""

import argparse
import json
import re
import runpy
import time
import warnings
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import jsonschema

import llamacpp_ext as lx
from llamacpp_ext._generation.call import Call
from llamacpp_ext._generation.model import CachedSequence, Query
from llamacpp_ext._generation.options import Settings
from llamacpp_ext._llama.model import LlamaModel
from scripts.datasets import DATA, read_set

MAX_TOKENS = 256
MOST_PROSE = 32
WAYS = ("constrained", "unconstrained")
EGGS = "I have 7 boxes of 12 eggs, and 9 eggs break. How many whole eggs are left? Answer as JSON."
COUNT = {"type": "object", "properties": {"answer": {"type": "integer"}}, "required": ["answer"]}


def set_of(row):
    return row["name"].rpartition("_")[0]


def sample(count):
    """As many from each set, evenly spaced. The sets take turns, so that a run that is cut short covers them all."""
    sets = [list(rows) for _, rows in groupby(read_set("bfcl"), set_of)]
    each = -(-count // len(sets))
    return [rows[at * len(rows) // each] for at in range(each) for rows in sets][:count]


def written_calls(text):
    """A call that is not JSON has no name."""
    calls = []
    for written in re.findall(r"<tool_call>(.*?)(?:</tool_call>|\Z)", text, re.DOTALL):
        calls.append((None, None))
        with suppress(ValueError, TypeError, KeyError):
            call = json.loads(written)
            calls[-1] = (call["name"], call["arguments"])
    return calls


def generated(llm, messages, **options):
    for result in lx.stream(llm, messages, max_tokens=MAX_TOKENS, **options):
        if len(result.tokens) >= MOST_PROSE and "<tool_call>" not in result.text:
            break
    return result


def is_the_free_answer(llm, messages, variables, result):
    """Whether each token, and the end, is the free model's best one. That takes one pass instead of one a token."""
    model = LlamaModel(llm)
    prompt = Call(model, None, Settings(chat_template_kwargs=variables)).start(messages).prompt
    (rows,) = model.logits([Query(CachedSequence(prompt, MAX_TOKENS), result.tokens, len(result.tokens) + 1)])
    *best, last = rows.argmax(axis=1).tolist()
    return best == result.tokens and (result.finish_reason is None or last in model.vocabulary.end_tokens)


def answer(llm, row, definitions):
    messages, variables = row["messages"], {"tools": definitions}
    free = result = generated(llm, messages, tools=row["tools"])
    if not is_the_free_answer(llm, messages, variables, result):
        free = generated(llm, messages, chat_template_kwargs=variables)
    return {
        "name": row["name"],
        "constrained": {"text": result.text, "calls": [(call.name, call.arguments) for call in result.tool_calls]},
        "unconstrained": {"text": free.text, "calls": written_calls(free.text)},
    }


def is_valid(call, definitions):
    schemas = (each["function"]["parameters"] for each in definitions if each["function"]["name"] == call[0])
    return any(jsonschema.Draft202012Validator(schema).is_valid(call[1]) for schema in schemas)


def score(llm, count, path):
    are_right = runpy.run_path(str(DATA.parent / "tools" / "score_answers.py"))["calls_are_right"]
    lines = path.read_text(encoding="utf-8").splitlines() if path and path.exists() else []
    kept = {answers["name"]: answers for answers in map(json.loads, lines)}
    table = {}
    for row in sample(count):
        definitions = lx.tools(row["tools"]).definitions
        answers = kept.get(row["name"]) or answer(llm, row, definitions)
        if path and row["name"] not in kept:
            with path.open("a", encoding="utf-8") as file:
                print(json.dumps(answers, ensure_ascii=False), file=file)
        right = [are_right(answers[way]["calls"], row["expected"]) for way in WAYS]
        invalid = [sum(not is_valid(call, definitions) for call in answers[way]["calls"]) for way in WAYS]
        for name in (set_of(row), "~all"):
            table.setdefault(name, []).append((1, *right, *invalid))
    print("| Set | Requests | Right | Right, unconstrained | Invalid calls | Invalid, unconstrained |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, rows in sorted(table.items()):
        print("|", " | ".join([name.lstrip("~"), *(str(sum(column)) for column in zip(*rows, strict=True))]), "|")


def count_eggs(llm):
    for thinking in (None, 400):
        result = lx.generate(llm, [{"role": "user", "content": EGGS}], COUNT, thinking=thinking, max_tokens=500)
        print(f"The eggs (75) with thinking={thinking}: {result.value}, after these thoughts: {result.reasoning!r}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--answers", type=Path)
    parser.add_argument("--eggs", action="store_true", help="ask for a sum with and without thinking, and nothing else")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "tools: ")
    threads = {"n_threads": arguments.threads, "n_threads_batch": arguments.threads}
    llm = lx.Llama(arguments.model, n_ctx=2048, verbose=False, **threads)
    count_eggs(llm) if arguments.eggs else score(llm, arguments.count, arguments.answers)
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
