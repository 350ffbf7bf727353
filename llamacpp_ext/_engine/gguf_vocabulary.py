"""The vocabulary of a GGUF file, as llama.cpp would load it, without llama.cpp.

A file stores each token as a string and a type. An ordinary token's string is an encoding of its bytes, which depends
on the kind of tokenizer. A user-defined token is its string, a byte token is written <0xNN>, control tokens are
special, and the other types are never generated.
"""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable
from typing import Any

from .._errors import BackendError
from .gguf_metadata import read_metadata
from .token_roles import Roles, roles_by_spelling

_NORMAL, _CONTROL, _USER_DEFINED, _BYTE = 1, 3, 4, 6
_END_KEYS = ("eos_token_id", "eot_token_id", "eom_token_id")
# A later key overrides an earlier one with the same role, and llama.cpp lets the older names win.
_INFILL_KEYS = {
    **{f"fim_{role}_token_id": f"fim_{role}" for role in ("pre", "suf", "mid", "pad", "rep", "sep")},
    **{f"{name}_token_id": f"fim_{name[:3]}" for name in ("prefix", "suffix", "middle")},
}
_PREFIX = "tokenizer.ggml."
_KEYS = frozenset(_PREFIX + key for key in ("model", "pre", "tokens", "token_type", *_END_KEYS, *_INFILL_KEYS))
_DEFAULT_EOS = {"gpt2": 11, "llama": 2, "plamo2": 2, "plamo3": 2, "t5": 1}
_METASPACE_PRE_TOKENIZERS = ("domyn-small", "gemma4", "granite-embed-multi-311m", "mmbert", "sarvam-moe")

# Byte-level BPE writes a printable Latin-1 byte as itself, and the others, in order, from U+0100.
_PRINTABLE = bytes([*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)])
_HIDDEN = [byte for byte in range(256) if byte not in _PRINTABLE]
_CHARACTERS = "".join(chr(byte if byte in _PRINTABLE else 0x100 + _HIDDEN.index(byte)) for byte in range(256))
_BYTE_OF_CHARACTER = {ord(character): byte for byte, character in enumerate(_CHARACTERS)}
_BYTE_TOKEN = re.compile(rb"<0x([0-9A-Fa-f]{2})>")


def read_vocabulary(path: str | os.PathLike[str]) -> tuple[list[bytes | None], list[int], dict[str, int]]:
    """The pieces, the end tokens and the special tokens."""
    tokenizer = _Tokenizer(path)
    spellings, types = tokenizer.tokens()
    decode = tokenizer.decoder()
    roles = tokenizer.roles(spellings)
    for token in roles.special:
        types[token] = _CONTROL
    for token in roles.text:
        types[token] = _USER_DEFINED
    pieces: list[bytes | None] = []
    special: dict[str, int] = {}
    for token, (spelling, kind) in enumerate(zip(spellings, types, strict=True)):
        if token in roles.end or (token in roles.padding and kind != _CONTROL):
            pieces.append(None)
        elif kind == _NORMAL:
            pieces.append(decode(spelling))
        elif kind == _USER_DEFINED:
            pieces.append(spelling)
        elif kind == _BYTE:
            pieces.append(tokenizer.byte(token, spelling))
        else:
            pieces.append(None)
            if kind == _CONTROL:
                special[spelling.decode(errors="replace")] = token
    return pieces, sorted(roles.end), special


class _Tokenizer:
    """The tokenizer's keys, checked as they are used."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.fspath(path)
        self._values = {key.removeprefix(_PREFIX): value for key, value in read_metadata(path, _KEYS).items()}
        if "tokens" not in self._values or "model" not in self._values:
            raise self._error("it holds no vocabulary. Is it a projector, an adapter or a later part of a split model?")
        self._model = self._name("model")
        self._pre = self._name("pre")

    def tokens(self) -> tuple[list[bytes], list[int]]:
        spellings = self._list("tokens", bytes)
        types = self._list("token_type", int) if "token_type" in self._values else [_NORMAL] * len(spellings)
        if len(types) < len(spellings):
            raise self._error(f"it has {len(spellings)} tokens but only {len(types)} token types.")
        if b"" in spellings:
            spellings = [spelling or b"[EMPTY_%d]" % token for token, spelling in enumerate(spellings)]
        return spellings, types[: len(spellings)]

    def decoder(self) -> Callable[[bytes], bytes]:
        """What turns an ordinary token's spelling into its bytes."""
        if self._model in ("bert", "gemma4", "llama", "t5") or self._pre in _METASPACE_PRE_TOKENIZERS:
            return _decode_metaspace
        if self._model in ("plamo2", "plamo3") or self._pre == "soprano":
            return bytes
        if self._model == "gpt2":
            return _decode_byte_level
        if self._model == "rwkv":
            return _decode_escapes
        raise self._error(f"the tokenizer {self._model!r} is not known. Load the model and use lx.vocabulary(llm).")

    def roles(self, spellings: list[bytes]) -> Roles:
        ids = {spelling.decode(errors="replace"): token for token, spelling in enumerate(spellings)}
        declared = {"eos_token_id": _DEFAULT_EOS.get(self._model, len(spellings))}
        for key in (*_END_KEYS, *_INFILL_KEYS):
            if isinstance(token := self._values.get(key), int) and 0 <= token < len(spellings):
                declared[key] = token
        ends = [declared[key] for key in _END_KEYS if declared.get(key, len(spellings)) < len(spellings)]
        if self._pre == "flint":
            ends += [ids[spelling] for spelling in ("<|user|>", "<|observation|>") if spelling in ids]
        roles = roles_by_spelling(
            ids, ends, {role: declared[key] for key, role in _INFILL_KEYS.items() if key in declared}
        )
        if not roles.end:
            raise self._error("its vocabulary has no end token, so the model cannot generate text.")
        return roles

    def byte(self, token: int, spelling: bytes) -> bytes:
        match = _BYTE_TOKEN.fullmatch(spelling)
        if match is None:
            raise self._error(f"token {token} is marked as a byte but is spelled {spelling!r:.40}.")
        return bytes([int(match[1], 16)])

    def _name(self, key: str) -> str:
        value = self._values.get(key, b"")
        if not isinstance(value, bytes):
            raise self._error(f"{_PREFIX}{key} is not a string.")
        return value.decode(errors="replace")

    def _list(self, key: str, item_type: type) -> list[Any]:
        value = self._values[key]
        if not isinstance(value, list) or not value or not isinstance(value[0], item_type):
            raise self._error(f"{_PREFIX}{key} is empty or of the wrong type.")
        return value

    def _error(self, cause: str) -> BackendError:
        return BackendError(f"{self._path}: {cause}")


def _decode_metaspace(spelling: bytes) -> bytes:
    return spelling.replace(b"\xe2\x96\x81", b" ")


def _decode_byte_level(spelling: bytes) -> bytes:
    text = spelling.decode(errors="replace")
    try:
        return codecs.charmap_encode(text, "strict", _BYTE_OF_CHARACTER)[0]
    except UnicodeEncodeError:
        # llama.cpp prints this marker for a character outside the alphabet, so it is what the token really writes.
        return b"".join(
            bytes([_BYTE_OF_CHARACTER[ord(character)]])
            if ord(character) in _BYTE_OF_CHARACTER
            else b"[UNK_BYTE_0x%s%s]" % (character.encode().hex().encode(), spelling)
            for character in text
        )


def _decode_escapes(spelling: bytes) -> bytes:
    """RWKV spells a token as the inside of a Python bytes literal."""

    def unescape(escape: re.Match[bytes]) -> bytes:
        if escape[1]:
            return bytes([int(escape[1], 16)])
        return {b"n": b"\n", b"r": b"\r", b"t": b"\t"}.get(escape[2], escape[2])

    return re.sub(rb"\\(?:x([0-9a-f]{2})|(.))", unescape, spelling, flags=re.DOTALL)
