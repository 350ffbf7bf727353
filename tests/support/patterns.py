"""Small texts and random patterns, to compare regular languages with `re`."""

import itertools

ATOMS = ["a", "b", "ab", ".", "[ab]", "[^a]", r"\w", r"\W", r"\s", r"\n", ""]
ASSERTIONS = ["^", "$", r"\A", r"\Z", r"\b", r"\B", "(?m:^)", "(?m:$)", "(?<=a)", "(?<!ab)", r"(?<=\ba)", "(?<=a(?=b))"]
QUANTIFIERS = ["?", "*", "+", "*?", "{2}", "{,2}", "{1,3}", "{2,}", "{0}", "{1,7}"]


def all_texts(letters, longest):
    return ["".join(text) for length in range(longest + 1) for text in itertools.product(letters, repeat=length)]


def random_pattern(rng, depth=3, assertions=True):
    def inner():
        return random_pattern(rng, depth - 1, assertions)

    kind = rng.choice(["atom", "sequence", "sequence", "either", "repeat", "repeat", "ahead"]) if depth else "atom"
    if kind == "sequence":
        return "".join(inner() for _ in range(rng.randint(2, 3)))
    if kind == "either":
        return f"({inner()}|{inner()})"
    if kind == "repeat":
        return f"(?:{inner()}){rng.choice(QUANTIFIERS)}"
    if kind == "ahead" and assertions:
        return f"(?{rng.choice('=!')}{inner()})"
    return rng.choice(ASSERTIONS if assertions and rng.random() < 0.25 else ATOMS)
