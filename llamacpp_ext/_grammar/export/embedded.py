"""The embedded form: GBNF whose first line, a comment, holds the program and a token budget for the plugin.

It is a stored format, which docs/gbnf.md describes and `native/llama/plugin/embedded.c` reads.
"""

from __future__ import annotations

import zlib
from base64 import b64encode
from numbers import Integral

from ..._errors import BudgetError, LimitError

_MARK = "# llamacpp-ext:program:1"
_LARGEST_PROGRAM = 16 << 20
_LARGEST_BUDGET = 2**31 - 1


def embed(program: bytes, rules: str, max_tokens: int, *, report: bool = False) -> str:
    """`rules` after the comment. With `report`, the plugin tells after the answer whether the budget shaped it."""
    if isinstance(max_tokens, bool) or not isinstance(max_tokens, Integral):
        raise TypeError(f"max_tokens must be an integer, not {max_tokens!r:.80}.")
    if max_tokens < 1:
        raise BudgetError(f"max_tokens={max_tokens} is too small: even the end token needs one.")
    if len(program) > _LARGEST_PROGRAM:
        raise LimitError(
            f"The constraint's program takes {len(program) / 2**20:.1f} MB, and the llama-server plugin accepts "
            f"{_LARGEST_PROGRAM >> 20} MB. Make the constraint smaller, or generate on a local model."
        )
    lines = (line.strip(b" \t") for line in rules.encode().splitlines())
    checksum = zlib.crc32(b"".join(line for line in lines if not line.startswith(b"#")), zlib.crc32(program))
    budget = f"max_tokens={min(max_tokens, _LARGEST_BUDGET)}{' report' * report}"
    return f"{_MARK} {budget} crc32={checksum:08x} base64={b64encode(program).decode()}\n{rules}"
