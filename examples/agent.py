"""An agent loop with two tools. Usage: python examples/agent.py MODEL.gguf [QUESTION]"""

import sys
from typing import Literal

import llamacpp_ext as lx

QUESTION = "How much do 12 pears cost?"
CENTS = {"apple": 45, "pear": 65, "melon": 320}
MOST_TURNS = 4


def price(fruit: Literal["apple", "pear", "melon"]) -> int:
    """The price of one fruit, in cents."""
    return CENTS[fruit]


def multiply(a: int, b: int) -> int:
    """Multiplies two numbers."""
    return a * b


TOOLS = {tool.__name__: tool for tool in (price, multiply)}


def answer(llm: lx.Llama, question: str) -> str:
    messages = [{"role": "user", "content": question}]
    # The model must look something up first, and must answer in the end.
    for choice in ["required", *["auto"] * (MOST_TURNS - 2), "none"]:
        result = lx.generate(
            llm, messages, tools=TOOLS.values(), tool_choice=choice, parallel_tool_calls=False, max_tokens=100
        )
        if not result.tool_calls:
            break
        messages.append(result.message)
        for call in result.tool_calls:
            output = TOOLS[call.name](**call.arguments)
            print(f"{call.name}({call.arguments}) = {output}")
            messages.append({"role": "tool", "tool_call_id": call.id, "content": str(output)})
    return result.text


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    print(answer(lx.Llama(sys.argv[1], n_ctx=2048, verbose=False), sys.argv[2] if sys.argv[2:] else QUESTION))
