"""Gives answers with a long text before short fields half the tokens that they take, and compares the short fields.

`stream` cannot go back, so it shows what the budget's masks do alone. The messages are made up from a seed.

    python -m scripts.score_budget model.gguf [--count 30]
"""

import argparse
import random
from datetime import date
from typing import Literal

from pydantic import BaseModel, Field

import llamacpp_ext as lx

NAMES = ["Ann Lee", "Omar Haddad", "Mia Novak", "Raj Patel", "Lucia Rossi", "Tom Becker"]
THINGS = ["desk lamp", "coffee grinder", "rain jacket", "bicycle pump", "wall clock", "camping stove"]
FAULTS = [
    "arrived two weeks late",
    "was cracked on one side",
    "stopped working after a day",
    "came in the wrong colour",
]
CITIES = ["Lisbon", "Oslo", "Nairobi", "Toronto", "Osaka", "Lima"]
AMPLE = 400


class Ticket(BaseModel):
    summary: str = Field(description="The whole story, retold in five sentences")
    customer_email: str
    order_id: int
    refund: float


class Reply(BaseModel):
    letter: str = Field(description="A long and friendly letter of apology to the customer")
    customer: str
    tone: Literal["calm", "annoyed", "furious"]
    wants_refund: bool


class Case(BaseModel):
    analysis: str = Field(description="A paragraph on what went wrong and what the shop should do")
    city: str
    ordered_on: date
    order_id: int


def message(rng):
    name, thing = rng.choice(NAMES), rng.choice(THINGS)
    return (
        f"On 2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02} I ordered a {thing} for my flat in "
        f"{rng.choice(CITIES)}, order {rng.randint(10000, 99999)}. It was meant as a present for my sister, but it "
        f"{rng.choice(FAULTS)}. I called your help line three times and nobody answered, and the courier told me to "
        f"write to you. I have been a customer for years and expected better. Please refund "
        f"{rng.randint(20, 300)}.{rng.randint(11, 99)} euros. {name}, {name.split()[0].lower()}@example.com"
    )


def streamed(llm, prompt, spec, **options):
    *_, last = lx.stream(llm, prompt, spec, **options)
    return last


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--wrong", action="store_true", help="print the answers whose short fields changed")
    arguments = parser.parse_args()
    threads = {"n_threads": arguments.threads, "n_threads_batch": arguments.threads}
    llm, rng = lx.Llama(arguments.model, n_ctx=2048, verbose=False, **threads), random.Random(0)
    ways = {"generate": lx.generate, "stream": streamed}
    equal, unnamed, possible, count = dict.fromkeys(ways, 0), dict.fromkeys(ways, 0), 0, 0
    for index in range(arguments.count):
        spec = (Ticket, Reply, Case)[index % 3]
        prompt = [{"role": "user", "content": f"A customer writes:\n{message(rng)}"}]
        free = lx.generate(llm, prompt, spec, max_tokens=AMPLE, describe=True)
        if free.hurried:
            continue
        text, *short = spec.model_fields
        half, count = len(free.tokens) // 2, count + 1
        bare = free.value.model_copy(update={text: ""}).model_dump_json()
        possible += len(llm.tokenize(bare.encode(), add_bos=False)) < half
        for way, run in ways.items():
            tight = run(llm, prompt, spec, max_tokens=half, describe=True)
            changed = [key for key in (text, *short) if getattr(tight.value, key) != getattr(free.value, key)]
            equal[way] += changed in ([], [text])
            unnamed[way] += sum(f"/{key}" not in tight.hurried for key in changed)
            if arguments.wrong and changed not in ([], [text]):
                print(f"{way}, {half} tokens: {tight.text!r} {tight.hurried}\n    free: {free.text!r}", flush=True)
    print(f"{count} answers ended by themselves. In {possible}, the short fields alone fit in half the tokens.\n")
    print("| Through | Short fields all equal | Changed values not in `hurried` |\n|---|--:|--:|")
    for way in ways:
        print(f"| `{way}` | {equal[way]} of {count} | {unnamed[way]} |")


if __name__ == "__main__":
    main()
