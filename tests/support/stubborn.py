"""Simulated models that never want to stop: each takes an end token only when nothing else is allowed."""

import numpy as np
from jsonschema.validators import Draft7Validator, Draft202012Validator, validator_for
from referencing import Registry


def offline_validator(schema):
    """It asserts formats, as we do: without that, a `oneOf` of formats has no valid value. It fetches no reference."""
    kind = validator_for(schema, default=Draft7Validator)
    return kind(schema, registry=Registry(), format_checker=Draft202012Validator.FORMAT_CHECKER)


class StubbornModels:
    NAMES = ("random", "digits", "whitespace", "nesting", "longest")

    def __init__(self, vocabulary):
        self.vocabulary = vocabulary
        pieces = [piece or b"" for piece in vocabulary.pieces]
        wishes = {
            "random": lambda piece: 0,
            "digits": lambda piece: piece.isdigit(),
            "whitespace": lambda piece: piece.isspace(),
            "nesting": lambda piece: sum(map(piece.count, b"[{,")) - 2 * sum(map(piece.count, b"]}")),
            "longest": len,
        }
        noise = np.random.default_rng(0).random(2 * len(pieces)).astype(np.float32) / 2
        self.noise = np.lib.stride_tricks.sliding_window_view(noise, len(pieces))
        self.wishes = {name: np.array([wish(piece) for piece in pieces], np.float32) for name, wish in wishes.items()}
        for wish in self.wishes.values():
            wish[list(vocabulary.end_tokens)] = -1e6

    def run(self, name, matcher, max_tokens, rng):
        """The text, or None if it did not end within `max_tokens`."""
        for _ in range(max_tokens):
            logits = self.wishes[name] + self.noise[rng.randrange(len(self.noise))]
            matcher._mask_logits(logits)
            token = int(logits.argmax())
            matcher.advance(token)
            if token in self.vocabulary.end_tokens:
                return matcher._bytes.decode()
        return None
