"""llama.cpp's own grammar engine, as the judge of what a GBNF grammar means.

The engine needs a model's vocabulary, so a tiny model is written whose token b is byte b, as in `byte_vocabulary`. The
library is called through ctypes alone, so that any build can be asked. It aborts the process when it is given a token
that it does not allow, or asked to go on with no grammar, so neither is ever done.
"""

import ctypes
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import gguf
import numpy as np

SPECIAL_TOKENS = {"<think>": 256, "</think>": 257}
END = 258


class RefusedGrammarError(Exception):
    """llama.cpp cannot load the grammar."""


class _Candidate(ctypes.Structure):
    _fields_ = (("id", ctypes.c_int32), ("logit", ctypes.c_float), ("p", ctypes.c_float))


class _Candidates(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("size", ctypes.c_size_t),
        ("selected", ctypes.c_int64),
        ("sorted", ctypes.c_bool),
    )


class _ModelOptions(ctypes.Structure):
    """Passed back as it came, and larger than in any version."""

    _fields_ = (("words", ctypes.c_uint64 * 64),)


_Log = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)
_SILENCE = _Log(lambda level, text, context: None)
_POINTER = ctypes.c_void_p
_SIGNATURES = {
    "llama_log_get": (None, _POINTER, _POINTER),
    "llama_log_set": (None, _POINTER, _POINTER),
    "llama_model_default_params": (_ModelOptions,),
    "llama_model_load_from_file": (_POINTER, ctypes.c_char_p, _ModelOptions),
    "llama_model_get_vocab": (_POINTER, _POINTER),
    "llama_sampler_init_grammar": (_POINTER, _POINTER, ctypes.c_char_p, ctypes.c_char_p),
    "llama_sampler_clone": (_POINTER, _POINTER),
    "llama_sampler_apply": (None, _POINTER, ctypes.POINTER(_Candidates)),
    "llama_sampler_accept": (None, _POINTER, ctypes.c_int32),
    "llama_sampler_free": (None, _POINTER),
}


class Engine:
    def __init__(self, library):
        self.llama = llama = ctypes.CDLL(str(library))
        for name, (result, *arguments) in _SIGNATURES.items():
            function = getattr(llama, name)
            function.restype, function.argtypes = result, arguments
        log, context = _POINTER(), _POINTER()
        llama.llama_log_get(ctypes.byref(log), ctypes.byref(context))
        llama.llama_log_set(_SILENCE, None)
        llama.llama_backend_init()
        with tempfile.TemporaryDirectory() as folder:
            path = _write_model(Path(folder, "bytes.gguf"))
            model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
        llama.llama_log_set(log, context)
        assert model, f"{library} cannot load the byte model"
        self.vocab = llama.llama_model_get_vocab(model)

    def load(self, grammar):
        # llama.cpp takes an empty grammar for no constraint at all.
        sampler = grammar.strip() and self.llama.llama_sampler_init_grammar(self.vocab, grammar.encode(), b"root")
        if not sampler:
            raise RefusedGrammarError(grammar[:2000])
        return Reader(self.llama, sampler)


class Reader:
    """A grammar, some way into a text. It never allows NUL."""

    def __init__(self, llama, sampler):
        self._llama = llama
        self._sampler = sampler

    def __del__(self):
        self._llama.llama_sampler_free(self._sampler)

    def fork(self):
        return Reader(self._llama, self._llama.llama_sampler_clone(self._sampler))

    def allowed(self):
        candidates = np.zeros(END + 1, [("id", "i4"), ("logit", "f4"), ("p", "f4")])
        candidates["id"] = np.arange(END + 1)
        self._llama.llama_sampler_apply(self._sampler, _Candidates(candidates.ctypes.data, END + 1, -1, False))
        return np.flatnonzero(candidates["logit"] == 0).tolist()

    def advance(self, token):
        """False, with nothing changed, if the token is not allowed."""
        candidate = _Candidate(token)
        self._llama.llama_sampler_apply(self._sampler, _Candidates(ctypes.addressof(candidate), 1, -1, False))
        if candidate.logit:
            return False
        self._llama.llama_sampler_accept(self._sampler, token)
        return True

    def accepts(self, text):
        """Whether a str, or a list of tokens, completes the grammar from here."""
        reader = self.fork()
        return all(map(reader.advance, text.encode() if isinstance(text, str) else text)) and reader.advance(END)


@cache
def engine():
    """The engine inside llama-cpp-python, or the libllama that LLAMACPP_EXT_LIBLLAMA names."""
    if library := os.environ.get("LLAMACPP_EXT_LIBLLAMA"):
        return Engine(library)
    package = Path(importlib.util.find_spec("llama_cpp").origin).parent
    return Engine(_library_in(package / "lib"))


def server_library():
    """The library of the installed llama-server, which is often another version, or None."""
    program = os.environ.get("LLAMACPP_EXT_LLAMA_SERVER") or shutil.which("llama-server")
    if not program:
        return None
    folder = Path(program).resolve().parent
    return _library_in(folder) or _library_in(folder.parent / "lib")


def ask_in_another_process(library, cases):
    """For each (grammar, texts), whether each text is accepted, or None if the grammar does not load.

    Two builds of llama.cpp cannot be trusted to share a process.
    """
    command = [sys.executable, __file__, str(library)]
    return json.loads(subprocess.run(command, input=json.dumps(cases), stdout=subprocess.PIPE, text=True).stdout)


def _library_in(folder):
    return next(filter(Path.exists, (folder / name for name in ("libllama.so", "libllama.dylib", "llama.dll"))), None)


def _write_model(path):
    width, kinds = 32, gguf.TokenType
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(8)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(width)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list([*(f"<0x{byte:02X}>" for byte in range(256)), *SPECIAL_TOKENS, "<|end|>"])
    writer.add_token_types([kinds.BYTE] * 256 + [kinds.CONTROL] * (len(SPECIAL_TOKENS) + 1))
    writer.add_add_space_prefix(False)
    for add_token_id in (writer.add_bos_token_id, writer.add_eos_token_id, writer.add_unk_token_id):
        add_token_id(END)
    matrices = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    shapes = {"token_embd": (END + 1, width), "output_norm": width, "blk.0.attn_norm": width, "blk.0.ffn_norm": width}
    for name, shape in (shapes | {f"blk.0.{name}": (width, width) for name in matrices}).items():
        writer.add_tensor(f"{name}.weight", np.zeros(shape, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _verdicts(judge, grammar, texts):
    try:
        return list(map(judge.load(grammar).accepts, texts))
    except RefusedGrammarError:
        return None


if __name__ == "__main__":
    other = Engine(sys.argv[1])
    json.dump([_verdicts(other, grammar, texts) for grammar, texts in json.load(sys.stdin)], sys.stdout)
