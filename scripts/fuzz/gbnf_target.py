"""Fuzzes the GBNF parser and the passes behind it: whatever is imported must export, and import again unchanged."""

import llamacpp_ext as lx

SEEDS = [
    b'root ::= "a" | "b" root?\n',
    b'root ::= sum\nsum ::= sum [+-] term | term\nterm ::= [0-9]+ | "(" sum ")"\n',
    b'root ::= x y\nx ::= y? root "a" | ""\ny ::= (x | "b")*\n',
    b'root ::= "\\"" ([^"\\\\] | "\\\\" .){0,40} "\\"" ws # a string\nws ::= ([ \\t\\n] ws)?\n',
    b'root ::= (\n  "\\x41\\u00e9\\U0001F600" |\n  [^\\]a-z-]{2,}\n){3,2500}\r\n',
    b"root ::= <think> !</think>* </think> [a-z] [a-z0-9]{0,9}\n",
    b"root ::= <[100]> | <[1-5,9]> | !<[7]>\n",
]


def run_one(data: bytes) -> None:
    try:
        constraint = lx.gbnf(data.decode(errors="surrogateescape"))
        exported = constraint.to_gbnf()
    except (lx.ConstraintError, lx.LimitError):
        return
    try:
        again = lx.gbnf(exported)
        if constraint._program.names_token_ids:
            return
        for text in _texts(constraint, data):
            assert again.matches(text) == constraint.matches(text), text
    except lx.LimitError:
        return


def _texts(constraint: lx.Constraint[str], data: bytes) -> list[str]:
    """A text that matches, and some near it. None is long, since a very ambiguous grammar takes cubic time."""
    shortest = constraint._scanner.shortest()
    assert shortest is not None
    noise = data.decode(errors="ignore")[-8:]
    near = [shortest[1:], shortest[:-1], shortest * 2, *(shortest + character for character in noise)]
    return [shortest, *near] if len(shortest) < 200 else []
