"""Takes the plugin's report off the end of an answer. `native/llama/plugin/sampler.c` writes it, a token a symbol."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from .endpoints import Piece

LONGEST_REPORT = 24
_STEERED = re.compile(r"~(\d+),(\d+)")


def without_report(pieces: Iterable[Piece], ending: str, failure: Callable[[int], Exception]) -> Iterator[Piece]:
    """`ending` is how the server spells the end token. `failure` makes the error for a status that is reported."""
    report = re.compile(rf"(~[0-9,!]*)(?:{re.escape(ending)})?")
    text, held = "", list[Piece]()
    for piece in pieces:
        text += piece.text
        held.append(piece)
        start = text.rfind("~")
        found = report.fullmatch(text, start) if start >= 0 else None
        if found is None:
            yield from held
            held.clear()
        elif piece.is_last:
            if found[1].startswith("~!"):
                raise failure(int(found[1][2:] or 0))
            yield _last_piece(held, text[:start], found)
        else:
            while sum(len(later.text) for later in held[1:]) >= len(found[0]):
                yield held.pop(0)


def _last_piece(held: list[Piece], answer: str, report: re.Match[str]) -> Piece:
    """The held pieces as one, as if the end token had followed the answer."""
    last, symbols = held[-1], report[1]
    text, tokens = "".join(piece.text for piece in held), [token for piece in held for token in piece.tokens]
    # The report's first symbol stays, in the end token's place.
    extra = len(symbols) - last.is_cut
    count = None if last.token_count is None else last.token_count - extra
    piece = Piece(text[: -len(report[0])], tokens[: len(tokens) - extra], count, is_last=True, is_cut=False)
    piece = piece._replace(steps=tuple(step for each in held for step in each.steps), prompt_tokens=last.prompt_tokens)
    if last.is_cut:  # The context had no room for the rest of the report.
        return piece._replace(is_steered=True)
    if not (distances := _STEERED.fullmatch(symbols)):
        return piece
    data = answer.encode(errors="replace")
    first, final = (len(data[: max(len(data) - int(back), 0)].decode(errors="ignore")) for back in distances.groups())
    return piece._replace(is_steered=True, steered_at=(first, final))
