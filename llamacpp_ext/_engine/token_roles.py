"""The tokens that llama.cpp recognises by their spelling, whatever a model's files say about them.

Every host applies these rules, so that one model has the same end tokens and the same text tokens on all of them.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

END_SPELLINGS = (
    "</s>", "<EOT>", "<end_of_turn>", "<end_of_utterance>", "<eos>", "<turn|>", "<|call|>", "<|calls|>", "<|end|>",
    "<|end_of_text|>", "<|endoftext|>", "<|eom_id|>", "<|eot_id|>", "<|eot|>", "<|flush|>", "<|ifm|im_end|>",
    "<|im_end|>", "<|return|>", "<|tool_response>", "<｜end▁of▁sentence｜>", "[EOS]", "[EOT]", "[e~[", "_<EOT>",
)  # fmt: skip

# Fill-in-the-middle markers. One token has each role: the one that the model declares, or else one spelled like this.
_INFILL = {
    "fim_pre": ("<|fim_prefix|>", "<fim-prefix>", "<fim_prefix>", "<｜fim▁begin｜>", "<PRE>", "▁<PRE>",
                "<|code_prefix|>", "<|prefix|>", "<|plamo:fim_prefix|>"),
    "fim_suf": ("<|fim_suffix|>", "<fim-suffix>", "<fim_suffix>", "<｜fim▁hole｜>", "<SUF>", "▁<SUF>",
                "<|code_suffix|>", "<|suffix|>", "<|plamo:fim_suffix|>"),
    "fim_mid": ("<|fim_middle|>", "<fim-middle>", "<fim_middle>", "<｜fim▁end｜>", "<MID>", "▁<MID>",
                "<|code_middle|>", "<|middle|>", "<|plamo:fim_middle|>"),
    "fim_pad": ("<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"),
    "fim_rep": ("<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"),
    "fim_sep": ("<|file_sep|>", "<|plamo:file_separator|>"),
}  # fmt: skip
_ENDING_INFILL = ("fim_pad", "fim_rep", "fim_sep")

# Tags around thoughts and tool calls, which llama.cpp prints so that a chat parser can see them. Tokenizers and model
# files disagree on whether they are control tokens. native/llama/vocabulary.c has the same list.
VISIBLE_TAGS = (
    "<|channel|>", "<|constrain|>", "<|message|>", "<|start|>",
    "<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>", "<tool_response|>", '<|"|>',
)  # fmt: skip

# llama.cpp's converter fills the rows of the embedding that have no token with these, and has given them several types
# over time. A tokenizer made from a GGUF file keeps them. native/llama/vocabulary.c has the same rule.
_PADDING = re.compile(r"\[PAD[0-9]+\]")


@dataclass(frozen=True)
class Roles:
    end: set[int]
    special: set[int]
    """Control tokens that do not end the output."""
    text: set[int]
    """Tokens that are text, as spelled, even where they are marked as control tokens."""
    padding: set[int]
    """Tokens that are never text, even where they are marked as text."""


def roles_by_spelling(
    ids: Mapping[str, int], declared_ends: Iterable[int], declared_infill: Mapping[str, int] | None = None
) -> Roles:
    """`ids` maps spellings to tokens. `declared_infill` maps roles such as "fim_pre" to the model's own choice."""

    def tokens(spellings: Iterable[str]) -> list[int]:
        return [ids[spelling] for spelling in spellings if spelling in ids]

    infill = dict(declared_infill or {})
    special = set()
    for role, spellings in _INFILL.items():
        if role not in infill and (found := tokens(spellings)):
            infill[role] = found[0]
            special.add(found[0])
    end = {*declared_ends, *tokens(END_SPELLINGS), *(infill[role] for role in _ENDING_INFILL if role in infill)}
    text = set(tokens(VISIBLE_TAGS))
    if tokens(["<|call|>", "<|calls|>"]) and tokens(["<|return|>", "<|flush|>"]):
        # In these chat formats <|end|> closes one message of several.
        text.update(tokens(["<|end|>"]))
        end.difference_update(tokens(["<|end|>"]))
    if tokens(["<|tool_response>", '<rfl:parameter name="']) or ids.get("<|plamo:eos|>") in end:
        # In these vocabularies </s> is an HTML tag.
        text.update(tokens(["</s>"]))
        end.difference_update(tokens(["</s>"]))
    padding = {ids[spelling] for spelling in filter(_PADDING.fullmatch, ids)}
    return Roles(end, special - end, text - end, padding)
