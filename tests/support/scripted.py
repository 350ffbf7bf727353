"""A Model with no weights, which wants to write one given answer."""

import math
import re

import numpy as np

from llamacpp_ext._generation import loop
from llamacpp_ext._generation.extraction import Extraction
from llamacpp_ext._generation.model import EncodedPrompt
from llamacpp_ext._generation.options import Settings

from .masks import byte_vocabulary

PIECES = ['{"', '":', ' "', '",', '"}', '","', '":"', '""', '"",', "[]", "\n  ", "null", "true", "the", " the", "ing"]
VOCABULARY = byte_vocabulary(*map(str.encode, PIECES), special_tokens=["<|turn|>"])
TURN, END = len(VOCABULARY) - 2, len(VOCABULARY) - 1
TOKENS = {piece: token for token, piece in enumerate(VOCABULARY.pieces) if piece}
KEY, NEXT_MEMBER = re.compile(rb'"\w\w+"\s*:'), re.compile(rb',\s*"\w\w+":.*', re.DOTALL)
"""Keys of one letter are for inner objects."""


class Scripted:
    """Where its text has been changed, it goes on with the member after the last one that it sees."""

    vocabulary, context_advice, rewindable = VOCABULARY, "", 0

    def __init__(self, answer, context_size=1500):
        self.host, self.answer, self.context_size = self, answer, context_size
        self.prompts, self.passes = [], 0

    def generate(self, spec, **options):
        return loop.generate(self, ["?"], spec, Settings.of(options, "generate"))[0]

    def stream(self, spec, **options):
        return list(loop.stream(self, "?", spec, Settings.of(options, "stream")))

    def extract(self, text, spec, *, instructions=None, examples=(), verbatim=False, **options):
        return Extraction(text, spec, instructions, examples, verbatim).run(self, Settings.of(options, "extract"))

    def encode(self, prompt, images, template_options):
        if not isinstance(prompt, str):
            prompt = "".join(f"<|turn|>{message['content']}" for message in prompt) + "<|turn|>"
        parts = re.split(r"(<\|turn\|>)", prompt)
        return EncodedPrompt([token for part in parts for token in ([TURN] if part == "<|turn|>" else part.encode())])

    def chat_template(self, *, with_tools):
        return None

    def next_seed(self):
        return None

    def open(self, sequence):
        self.prompts.append(sequence.prompt.tokens)
        return True

    def close(self, sequence):
        pass

    def logits(self, queries):
        self.passes += 1
        for sequence, tokens, *_ in queries:
            assert sequence.prompt.size + len(tokens) <= self.context_size
        return [
            np.stack([self._row(tokens[: len(tokens) - back]) for back in reversed(range(count))])
            for _, tokens, count, _ in queries
        ]

    def _row(self, tokens):
        wanted = self._rest(b"".join(map(VOCABULARY._spelling, tokens)))
        row = np.zeros(len(VOCABULARY), np.float32)
        row[list(b',]}"')] = 1, 2, 3, 4
        for length in range(1, 5):
            if (token := TOKENS.get(wanted[:length])) is not None:
                row[token] = 20 + 10 * len(wanted[:length])
        row[END] = 0 if wanted else 30
        return row

    def _rest(self, written):
        answer = self.answer.encode()
        if answer.startswith(written):
            return answer[len(written) :]
        own_keys = {_letters(key): key for key in KEY.findall(answer)}
        written = KEY.sub(lambda key: own_keys.get(_letters(key[0]), key[0]), written)
        seen = [key for key in KEY.finditer(written) if key[0] in answer]
        start, begun = (
            (answer.index(seen[-1][0]) + len(seen[-1][0]), written[seen[-1].end() :]) if seen else (0, written)
        )
        if (rest := _after(begun, answer[start:])) is not None:
            return rest
        later = NEXT_MEMBER.search(answer, start)
        following = later[0] if later else b"}"
        if begun.lstrip().startswith(b"[{") and later:
            return _after(begun, b"[%s]%s" % (answer[start : later.start()], following)) or b""
        is_in_string = re.sub(rb"\\.", b"", begun).count(b'"') % 2
        rests = (_after(begun[at:], following) for at in range(len(begun)) if begun[at] == following[0])
        return next((rest for rest in rests if rest is not None), b'"' * is_in_string + following)


class Chances(Scripted):
    """After each of the given beginnings it has these probabilities for its next token."""

    def __init__(self, answer, chances):
        super().__init__(answer)
        self.chances = chances

    def _row(self, tokens):
        if (chances := self.chances.get(spelled(tokens))) is None:
            return super()._row(tokens)
        row = np.full(len(VOCABULARY), -30, np.float32)
        for piece, chance in chances.items():
            row[TOKENS[piece.encode()]] = math.log(chance)
        return row


def spelled(tokens):
    return b"".join(map(VOCABULARY._spelling, tokens)).decode(errors="replace")


def _letters(key):
    return re.sub(rb"[\W_]", b"", key).lower()


def _after(beginning, text):
    """The rest of `text`, if it has this beginning but for whitespace."""
    at = 0
    for symbol in b"".join(beginning.split()):
        while text[at : at + 1].isspace():
            at += 1
        if text[at : at + 1] != bytes([symbol]):
            return None
        at += 1
    return text[at:].lstrip() if beginning[-1:].isspace() else text[at:]
