"""Compares a constraint with a GBNF grammar on llama.cpp's engine: on texts, along walks, and on their mutations.

GBNF cannot forbid a repeated key or a repeat in a set, so it is compared with the texts that `parse` reads.
"""

from functools import cache

import llamacpp_ext as lx
from llamacpp_ext._engine.tables import compile_tables
from llamacpp_ext._grammar.program import flatten

from .gbnf_oracle import END, SPECIAL_TOKENS, engine
from .masks import allowed, byte_vocabulary

_INSERTED = [*'"\\,:{}[]-.0123456789aefnuAEZ /\n\t', "é", "😀", "\x7f", "\\u0041", "\\n", "\\ud83d"]


@cache
def oracle_vocabulary():
    return byte_vocabulary(special_tokens=SPECIAL_TOKENS)


def check_agreement(constraint, grammar, rng, texts=(), walks=3, mutations=10, spare_tokens=30):
    """Raises AssertionError where they differ. Returns the texts that were compared."""
    start = engine().load(grammar)
    # At a negated set, llama.cpp withholds the first byte of any character that begins like a member of the set.
    untried = {0, *range(0x80, 0x100)} if "[^" in grammar else {0}
    walked = [walk_together(constraint, start.fork(), rng, spare_tokens, untried) for _ in range(walks)]
    texts = [text for text in (*texts, *walked) if _is_readable(text)]
    texts += [mutate(rng.choice(texts), rng) for _ in range(mutations if texts else 0)]
    for text in texts:
        ours, theirs = constraint._can_read(text), start.accepts(text)
        assert ours == theirs, f"parse gives {ours} and llama.cpp {theirs} for {text[:500]!r}"
    return texts


def walk_together(constraint, reader, rng, spare_tokens, untried):
    """A random text. At each step llama.cpp must allow all that we do, and no other ASCII character or end."""
    vocabulary = oracle_vocabulary()
    tables = compile_tables(flatten(constraint._root, lenient=True), vocabulary)
    free, budgeted = tables.matcher(), tables.matcher(max_tokens=tables.min_tokens + spare_tokens)
    while True:
        ours, theirs = set(allowed(free, vocabulary).tolist()) - untried, set(reader.allowed())
        different = (ours - theirs) | {token for token in theirs - ours if token < 0x80 or token == END}
        assert not different, f"after {free.text[-200:]!r}, only one of the two allows the tokens {sorted(different)}"
        choices = [token for token in allowed(budgeted, vocabulary).tolist() if token in ours]
        structural = [token for token in choices if chr(token) in '"\\,[{']
        token = rng.choice(structural if structural and rng.random() < 0.3 else choices or [END])
        if token == END:
            return free.text
        free.advance(token)
        budgeted.advance(token)
        reader.advance(token)


def mutate(text, rng):
    start = rng.randint(0, len(text))
    end = min(len(text), start + rng.choice([0, 1, 1, 2, 6]))
    middle = rng.choice(["", rng.choice(_INSERTED), rng.choice(_INSERTED), text[start:end] * 2, text[:start][-8:]])
    return text[:start] + middle + text[end:]


def check_export(constraint, rng, texts=(), **options):
    """The export agrees with `parse` on llama.cpp's engine, and again when it is imported. Returns the export."""
    grammar = constraint.to_gbnf()
    check_import(constraint, grammar, check_agreement(constraint, grammar, rng, texts, **options))
    return grammar


def check_import(constraint, grammar, texts):
    imported = lx.gbnf(grammar)
    for text in texts:
        assert imported.matches(text) == constraint._can_read(text), f"the import of the export differs on {text!r}"


def _is_readable(text):
    """llama.cpp never accepts NUL, and a lone surrogate has no bytes."""
    return not any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text)
