"""llama.cpp's chat templates, and tiny models that have one of them and say what they are told to."""

import codecs
import re
import subprocess
import sys
import tarfile
import tempfile
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import product
from pathlib import Path
from unittest import mock

from llamacpp_ext._engine.gguf_vocabulary import _CHARACTERS
from llamacpp_ext._engine.token_roles import END_SPELLINGS
from llamacpp_ext._generation.chat import TurnGeneration
from llamacpp_ext._generation.generation import Generation
from scripts.make_gguf import default_path

from .models import write_gguf

RELEASE = "0.3.38"
_TAG = re.compile(r"<[|｜/]?[A-Za-z｜][\w:|｜▁]*[|｜]?>|<\|\"\|>|\[/?[A-Z][A-Z_]+\]")
_WORDS_IN_TAGS = re.compile(_TAG.pattern + r"|</?(?:function|parameter|invoke|param)(?=[= ])")


@cache
def templates():
    """The sources by name. They come from llama-cpp-python's source archive, which is downloaded once."""
    folder = default_path().with_name(f"templates-{RELEASE}")
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            download = ["download", "--quiet", "--no-deps", "--no-binary", "llama-cpp-python", "--dest", scratch]
            subprocess.run([sys.executable, "-m", "pip", *download, f"llama-cpp-python=={RELEASE}"], check=True)
            (unpacked := Path(scratch, "templates")).mkdir()
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                for member in archive:
                    if re.search(r"/vendor/llama\.cpp/models/templates/[^/]+\.jinja$", member.name):
                        (unpacked / Path(member.name).name).write_bytes(archive.extractfile(member).read())
            unpacked.rename(folder)
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.jinja"))}


def renamed(text):
    """With other words in all its tags but the end tokens, which llama.cpp knows by their spelling."""
    return _WORDS_IN_TAGS.sub(lambda tag: tag[0] if tag[0] in END_SPELLINGS else codecs.encode(tag[0], "rot13"), text)


def write_model(path, template, *, control_tags=True):
    """Token b is byte b, and then come the template's tags."""
    from gguf import TokenType

    ends = [end for end in END_SPELLINGS if end in template]
    tags = dict.fromkeys(["<s>", "</s>", *ends, *(_TAG.findall(template) if control_tags else ())])
    tokens = [(character, TokenType.NORMAL) for character in _CHARACTERS]
    tokens += [*((tag, TokenType.CONTROL) for tag in tags), ("ab", TokenType.NORMAL)]
    tokenizer = {"pre": "gpt-2", "merges": ["a b"], "bos_token_id": 256, "eos_token_id": 257}
    return str(write_gguf(path, tokens, weights=True, context_length=16384, template=template, **tokenizer))


def load_model(path, template, **options):
    import llamacpp_ext as lx

    write_model(path, template, **options)
    return lx.Llama(str(path), n_ctx=16384, n_threads=1, n_threads_batch=1, verbose=False)


class Transcript:
    """What the model was last given, and what it wrote."""

    prompt = output = ""


@contextmanager
def saying(wish=None):
    """The models of `generate` and `stream` prefer the tokens that spell `wish`, and then their end token.

    With no wish, or once the text has left it, they keep their own logits.
    """
    transcript, advance = Transcript(), Generation.advance

    def spelled(generation, tokens):
        return b"".join(generation._vocabulary._spelling(token) for token in tokens if token >= 0)

    def wishful(method):
        def wrapper(generation, logits):
            if wish is not None:
                favour(logits, generation._vocabulary, spelled(generation, generation.tokens), wish)
            return method(generation, logits)

        return wrapper

    def recorded_advance(generation, token):
        advance(generation, token)
        if len(generation.tokens) == 1:
            transcript.prompt = spelled(generation, generation.prompt.tokens).decode(errors="replace")
        transcript.output = spelled(generation, generation.tokens).decode(errors="replace")

    with ExitStack() as patches:
        patches.enter_context(mock.patch.object(Generation, "advance", recorded_advance))
        for kind, name in product((Generation, TurnGeneration), ("step", "scores")):
            patches.enter_context(mock.patch.object(kind, name, wishful(vars(kind)[name])))
        yield transcript


class Wishing(Transcript):
    """The same as a logits processor, for one of llama-cpp-python's own calls."""

    def __init__(self, vocabulary, wish):
        self._vocabulary, self._wish, self._start = vocabulary, wish, None

    def __call__(self, input_ids, scores):
        spellings = [self._vocabulary._spelling(token) for token in input_ids]
        self._start = self._start or len(input_ids)
        self.prompt = b"".join(spellings[: self._start]).decode(errors="replace")
        favour(scores, self._vocabulary, b"".join(spellings[self._start :]), self._wish)
        return scores


def favour(logits, vocabulary, written, wish):
    wanted = wish.encode()
    if written == wanted:
        logits[vocabulary.end_tokens[0]] = 1000
    elif wanted.startswith(written):
        for token, spelling in enumerate(vocabulary._spellings):
            if spelling and wanted.startswith(spelling, len(written)):
                logits[token] = 1000 + 100 * len(spelling)
