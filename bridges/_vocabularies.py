"""Reads a Hugging Face tokenizer as a Vocabulary.

`decode` cannot give a token's bytes: it drops leading spaces, tidies punctuation and replaces parts of characters. So
each spelling goes through the steps of the tokenizer's own decoder, less those that only trim a whole text. A decoder
whose output depends on a token's neighbours has no exact pieces, and is refused. Which tokens are text, special, unused
or ends follows llama.cpp, so that a model has the same masks on every host.
"""

from __future__ import annotations

import codecs
import json
import re
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from llamacpp_ext._engine.gguf_vocabulary import _BYTE_OF_CHARACTER
from llamacpp_ext._engine.token_roles import roles_by_spelling
from llamacpp_ext._engine.vocabulary import Vocabulary
from llamacpp_ext._errors import BackendError

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
# llama.cpp's converter makes control tokens of added tokens that look like these, flagged as special or not.
_LOOKS_SPECIAL = re.compile(r"<\|.*\|>|<｜.*｜>|<unused.*>|<pad>|<mask>|<2mass>|\[@BOS@\]")
_KEPT_PER_TOKENIZER = 4

_kept: weakref.WeakKeyDictionary[Any, dict[tuple[Any, ...], Vocabulary]] = weakref.WeakKeyDictionary()
_kept_lock = threading.Lock()


def tokenizer_of(holder: Any) -> Any:
    """The transformers tokenizer itself, given it, a processor or mlx-lm's wrapper."""
    for candidate in (getattr(holder, "tokenizer", None), getattr(holder, "_tokenizer", None), holder):
        if hasattr(candidate, "get_vocab") and hasattr(candidate, "eos_token_id"):
            return candidate
    raise TypeError(f"Expected the model and then its tokenizer or processor, not a {type(holder).__name__}.")


def token_ids(value: int | Iterable[int] | None) -> list[int]:
    """A setting such as `eos_token_id`, which holds no id, one or several."""
    return [] if value is None else [int(token) for token in value] if isinstance(value, Iterable) else [int(value)]


def vocabulary_of(tokenizer: Any, width: int | None, end_tokens: Iterable[int]) -> Vocabulary:
    """The vocabulary for a model with `width` logits, kept for as long as the tokenizer lives and gains no token."""
    ends = frozenset([*end_tokens, *token_ids(tokenizer.eos_token_id)])
    added = _added_tokens(tokenizer)
    key = (width, ends, len(added), sum(token.special for token in added.values()))
    with _kept_lock:
        kept = _kept.setdefault(tokenizer, {})
        if key not in kept:
            kept[key] = _read(tokenizer, width, ends)
            if len(kept) > _KEPT_PER_TOKENIZER:
                del kept[next(iter(kept))]
        return kept[key]


@dataclass
class _Decoder:
    replacements: list[tuple[str, str]] = field(default_factory=list)
    byte_level: bool = False
    byte_fallback: bool = False

    def piece(self, spelling: str, *, literal: bool = False) -> bytes:
        """An added token is `literal`: it is matched in plain text, so its spelling is no encoding of bytes."""
        for old, new in self.replacements:
            spelling = spelling.replace(old, new)
        if not literal:
            if self.byte_fallback and (byte := _BYTE_TOKEN.fullmatch(spelling)):
                return bytes([int(byte[1], 16)])
            if self.byte_level:
                try:
                    return codecs.charmap_encode(spelling, "strict", _BYTE_OF_CHARACTER)[0]
                except UnicodeEncodeError:
                    pass  # The tokenizers library takes such a token as it is spelled.
        return spelling.encode()


_SENTENCEPIECE = _Decoder([("▁", " ")], byte_fallback=True)


@dataclass
class _Tokens:
    """What a tokenizer says of its tokens, before the rules that all hosts share."""

    ids: dict[str, int]
    pieces: dict[int, bytes]
    added: set[int]
    special: set[int]


def _added_tokens(tokenizer: Any) -> Mapping[int, Any]:
    """A tokenizer that cannot gain tokens may have a method of this name, which only raises."""
    added = getattr(tokenizer, "added_tokens_decoder", None)
    return added if isinstance(added, Mapping) else {}


def _tokens_of(tokenizer: Any) -> _Tokens:
    if (instruct := getattr(getattr(tokenizer, "tokenizer", None), "instruct_tokenizer", None)) is not None:
        return _mistral_common_tokens(instruct.tokenizer)
    decoder, never_text = _decoder_of(tokenizer)
    ids: dict[str, int] = tokenizer.get_vocab()
    added = _added_tokens(tokenizer)
    pieces = {
        token: decoder.piece(spelling, literal=token in added and token >= tokenizer.vocab_size)
        for spelling, token in ids.items()
        if token not in never_text
    }
    special = {token for token, entry in added.items() if entry.special or _LOOKS_SPECIAL.fullmatch(entry.content)}
    return _Tokens(ids, pieces, set(added), special)


def _mistral_common_tokens(model: Any) -> _Tokens:
    """mistral-common wraps either tiktoken, which gives each token's bytes, or SentencePiece."""
    spellings: list[str] = model.vocab()
    special = {*model.special_ids, model.unk_id}
    piece = getattr(model, "id_to_byte_piece", lambda token: _SENTENCEPIECE.piece(spellings[token]))
    pieces = {token: piece(token) for token in range(len(spellings)) if token not in special}
    # Where a text token is spelled like a special one, the spelling names the special one.
    ids = {spellings[token]: token for token in (*pieces, *special)}
    return _Tokens(ids, pieces, set(), special)


def _read(tokenizer: Any, width: int | None, declared_ends: frozenset[int]) -> Vocabulary:
    tokens = _tokens_of(tokenizer)
    ids = tokens.ids
    roles = roles_by_spelling(ids, declared_ends)
    size = max([*ids.values(), *tokens.pieces], default=-1) + 1
    pieces = [None if token in roles.padding else tokens.pieces.get(token) for token in range(max(size, width or 0))]
    for spelling, token in ids.items():
        if token in roles.text:
            pieces[token] = spelling.encode()

    width = width or len(pieces)
    if any(pieces[token] and token not in tokens.added for token in range(width, len(pieces))):
        raise BackendError(
            f"{_name(tokenizer)} has {len(pieces)} tokens, but the model has only {width} logits. "
            "Is it this model's tokenizer?"
        )
    special = (tokens.special | roles.special) - roles.text
    ends = [token for token in roles.end if 0 <= token < width]
    if not ends:
        raise BackendError(f"Neither {_name(tokenizer)} nor the model names an end token. Set tokenizer.eos_token.")
    vocabulary = Vocabulary(
        pieces[:width],
        end_tokens=ends,
        special_tokens={spelling: token for spelling, token in ids.items() if token in special and token < width},
    )
    # A strong reference would keep the tokenizer, and so this entry of the cache, alive for ever.
    vocabulary._encode = partial(_encode, weakref.ref(tokenizer), frozenset([*special, *ends]))
    return vocabulary


def _decoder_of(tokenizer: Any) -> tuple[_Decoder, set[int]]:
    """How spellings become bytes, and the tokens that the tokenizer's model marks as standing for no text."""
    if (backend := getattr(tokenizer, "backend_tokenizer", None)) is not None:
        unknown = getattr(backend.model, "unk_token", None)
        return _from_steps(tokenizer, backend), set(token_ids(backend.token_to_id(unknown) if unknown else None))
    if (model := getattr(tokenizer, "sp_model", None)) is not None:
        marked = (at for at in range(len(model)) if model.IsControl(at) or model.IsUnknown(at) or model.IsUnused(at))
        never_text = set(tokenizer.convert_tokens_to_ids([model.IdToPiece(at) for at in marked]))
        return _SENTENCEPIECE, never_text
    raise _refusal(tokenizer, "it is built on neither the tokenizers library nor SentencePiece")


def _from_steps(tokenizer: Any, backend: Any) -> _Decoder:
    if backend.decoder is None:
        raise _refusal(tokenizer, "it has no decoder")
    try:
        description = json.loads(backend.decoder.__getstate__())
    except Exception as error:  # The library raises a bare Exception for a decoder that is written in Python.
        raise _refusal(tokenizer, "its decoder is custom code") from error
    decoder = _Decoder(byte_fallback=getattr(backend.model, "byte_fallback", False))
    joined = False
    for step in _steps(description):
        kind = step["type"]
        if kind == "ByteLevel":
            decoder.byte_level = joined = True
        elif kind == "ByteFallback":
            decoder.byte_fallback = True
        elif kind == "Fuse":
            joined = True
        elif kind == "Metaspace":
            decoder.replacements.append((step["replacement"], " "))
        elif kind == "Replace" and len(step["pattern"].get("String", "")) == 1:
            decoder.replacements.append((step["pattern"]["String"], step["content"]))
        elif not (kind == "Strip" and joined):
            raise _refusal(tokenizer, f"with its {kind} decoder, what a token writes depends on the tokens around it")
    return decoder


def _steps(description: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if description["type"] == "Sequence":
        for step in description["decoders"]:
            yield from _steps(step)
    else:
        yield description


def _encode(reference: weakref.ref[Any], not_text: frozenset[int], data: bytes) -> list[int]:
    """No tokens if the tokenizer would take a part of the text for a special token."""
    tokenizer = reference()
    if tokenizer is None:
        return []
    tokens: list[int] = tokenizer.encode(data.decode(errors="ignore"), add_special_tokens=False, verbose=False)
    return tokens if not_text.isdisjoint(tokens) else []


def _name(tokenizer: Any) -> str:
    source = getattr(tokenizer, "name_or_path", "")
    return f"{type(tokenizer).__name__} ({source})" if source else type(tokenizer).__name__


def _refusal(tokenizer: Any, cause: str) -> BackendError:
    return BackendError(
        f"The exact bytes of the tokens of {_name(tokenizer)} cannot be read: {cause}. "
        "Byte-level BPE, SentencePiece and Unigram tokenizers are supported."
    )
