"""Masks as sets of tokens, and walks through them."""

import numpy as np

import llamacpp_ext as lx


def byte_vocabulary(*extra, special_tokens=()):
    """Token b is byte b. Then come `extra`, the special tokens and the end token."""
    pieces = [bytes([byte]) for byte in range(256)] + list(extra)
    special = {spelling: len(pieces) + index for index, spelling in enumerate(special_tokens)}
    pieces += [None] * (len(special) + 1)
    return lx.Vocabulary(pieces, end_tokens=[len(pieces) - 1], special_tokens=special)


def allowed(matcher, vocabulary):
    """The allowed tokens, ascending."""
    mask = np.zeros((len(vocabulary) + 31) // 32, np.int32)
    matcher.fill_mask(mask)
    return np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little"))


def random_text(constraint, vocabulary, rng, spare_tokens=40):
    """A whole output, from uniformly random allowed tokens within a budget."""
    tables = constraint.compile(vocabulary)
    matcher = tables.matcher(max_tokens=tables.min_tokens + spare_tokens)
    while True:
        tokens = allowed(matcher, vocabulary)
        token = int(tokens[rng.randrange(len(tokens))])
        matcher.advance(token)
        if token in vocabulary.end_tokens:
            return matcher.text
