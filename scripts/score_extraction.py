"""Scores `lx.extract` on the slots of SNIPS, beside its own prompt unconstrained and under llama.cpp's grammar.

Each task gives as many requests, from `--start` on, and its last five are the examples. With `--answers`, each answer
is kept as it comes, and a second run does only what the file lacks.

    python -m scripts.score_extraction model.gguf [--count 150] [--start 0] [--ways ...] [--answers FILE] [--wrong]
"""

import argparse
import json
import runpy
from contextlib import suppress
from pathlib import Path

import llama_cpp

import llamacpp_ext as lx
from llamacpp_ext._generation.extraction import Extraction
from scripts.datasets import DATA, read_set

EXAMPLES = slice(-5, None)
OPTIONS = {"max_tokens": 256, "parallel": 16}
AT_A_TIME = 30


def prompts(task, texts):
    return list(map(Extraction(texts, task["schema"], None, (), False).messages, texts))


def first_object(text):
    """An unconstrained answer may have words or a code fence around its JSON."""
    with suppress(ValueError):
        return json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    return {}


def unconstrained(llm, task, texts):
    results = lx.generate(llm, prompts(task, texts), **OPTIONS)
    return [{"text": result.text, "value": first_object(result.text)} for result in results]


def under_grammar(llm, task, texts):
    grammar = llama_cpp.LlamaGrammar.from_json_schema(json.dumps(task["schema"]), verbose=False)
    options = {"grammar": grammar, "max_tokens": OPTIONS["max_tokens"], "temperature": 0}
    replies = (llama_cpp.Llama.create_chat_completion(llm, messages, **options) for messages in prompts(task, texts))
    written = (reply["choices"][0]["message"]["content"] for reply in replies)
    return [{"text": text, "value": first_object(text)} for text in written]


def extracting(*, verbatim, has_examples=False):
    def answers(llm, task, texts):
        examples = [(item["text"], item["expected"]) for item in task["items"][EXAMPLES] if has_examples]
        results = lx.extract(
            llm, texts, task["schema"], verbatim=verbatim, examples=examples, confidence=True, **OPTIONS
        )
        return [{"text": each.text, "value": each.value, "confidence": each.confidence} for each in results]

    return answers


WAYS = {
    "unconstrained": unconstrained,
    "grammar": under_grammar,
    "extract": extracting(verbatim=False),
    "verbatim": extracting(verbatim=True),
    "examples": extracting(verbatim=True, has_examples=True),
}


def answered(llm, way, requests, path):
    """The answer to each (task, item) pair."""
    lines = path.read_text(encoding="utf-8").splitlines() if path and path.exists() else []
    kept = {row["request"]: row for row in map(json.loads, lines) if row["way"] == way}
    for task in {task["name"]: task for task, _ in requests}.values():
        texts = [item["text"] for each, item in requests if each is task and item["text"] not in kept]
        for start in range(0, len(texts), AT_A_TIME):
            some = texts[start : start + AT_A_TIME]
            for text, answer in zip(some, WAYS[way](llm, task, some), strict=True):
                kept[text] = {"way": way, "request": text, **answer}
                if path:
                    with path.open("a", encoding="utf-8") as file:
                        print(json.dumps(kept[text], ensure_ascii=False), file=file)
    return [kept[item["text"]] for _, item in requests]


def given_values(answer):
    return {key: str(value) for key, value in answer["value"].items() if value not in (None, "")}


def is_right(item, key, value):
    return item["expected"].get(key, "").lower() == value.strip().lower()


def auroc(right, wrong):
    """The chance that a right value has a higher confidence than a wrong one."""
    return sum((first > second) + (first == second) / 2 for first in right for second in wrong) / (
        len(right) * len(wrong)
    )


def table_row(way, answers, items):
    slot_f1 = runpy.run_path(str(DATA.parent / "tools" / "score_answers.py"))["slot_f1"]
    confidences, outside = {True: [], False: []}, 0
    for answer, item in zip(answers, items, strict=True):
        for key, value in given_values(answer).items():
            confidences[is_right(item, key, value)].append(answer.get("confidence", {}).get(f"/{key}"))
            outside += value not in item["text"]
    right, wrong = confidences[True], confidences[False]
    given, wanted = max(len(right) + len(wrong), 1), sum(len(item["expected"]) for item in items)
    figures = [slot_f1([answer["value"] for answer in answers], items), len(right) / given, len(right) / wanted]
    separation = f"{auroc(right, wrong):.3f}" if right and wrong and None not in right else ""
    return f"| {way} | {' | '.join(f'{each:.3f}' for each in figures)} | {outside / given:.0%} | {separation} |"


def show_wrong(answers, items):
    for answer, item in zip(answers, items, strict=True):
        given = given_values(answer)
        wrong = {key: value for key, value in given.items() if not is_right(item, key, value)}
        missed = {key: value for key, value in item["expected"].items() if not is_right(item, key, given.get(key, ""))}
        if wrong or missed:
            print(f"{item['text']}\n    wrong {wrong}\n    missed {missed}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--count", type=int, default=150, help="requests in all, as many from each task")
    parser.add_argument("--start", type=int, default=0, help="requests to skip in each task")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--threads", type=int)
    parser.add_argument("--answers", type=Path)
    parser.add_argument("--wrong", action="store_true", help="print the wrong and the missed values")
    arguments = parser.parse_args()
    tasks, part = list(read_set("snips")), slice(arguments.start, EXAMPLES.start)
    requests = [(task, item) for task in tasks for item in task["items"][part][: -(-arguments.count // len(tasks))]]
    items = [item for _, item in requests]
    threads = {"n_threads": arguments.threads, "n_threads_batch": arguments.threads}
    llm = lx.Llama(arguments.model, n_ctx=2048, verbose=False, **threads)
    print(f"{len(items)} requests, {sum(len(item['expected']) for item in items)} slots\n")
    print("| Way | F1 | Precision | Recall | Values not in the text | AUROC |\n|---|--:|--:|--:|--:|--:|")
    for way in arguments.ways:
        answers = answered(llm, way, requests, arguments.answers)
        if arguments.wrong:
            show_wrong(answers, items)
        print(table_row(way, answers, items), flush=True)


if __name__ == "__main__":
    main()
