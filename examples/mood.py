"""One answer out of 2,000, and options that narrow as the text grows. Usage: python examples/mood.py MODEL.gguf"""

import sys

import llamacpp_ext as lx

PROMPT = [{"role": "user", "content": "You have just won a holiday by the sea. What is your mood?"}]
OPENING = "My Mood is "
POINTS = {"very bad": range(1, 6), "bad": range(2, 7), "good": range(5, 10), "very good": range(6, 11)}

# Options are literal text, so the parentheses need no escaping.
OPTIONS = [f"{OPENING}{mood} ({points} points of 500)" for mood in POINTS for points in range(1, 501)]


def next_options(text: str) -> list[str] | None:
    """First the opening, then a mood, then only the points that suit that mood."""
    if not text:
        return [OPENING]
    mood = text.removeprefix(OPENING)
    if not mood:
        return list(POINTS)
    if mood in POINTS:
        return [f" ({points} points of 10)" for points in POINTS[mood]]
    return None


def main(model_path: str) -> None:
    llm = lx.Llama(model_path, verbose=False)
    print(lx.generate(llm, PROMPT, lx.choice(OPTIONS)).value)
    print(lx.generate(llm, PROMPT, lx.dynamic(next_options)).value)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
