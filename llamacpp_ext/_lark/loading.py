"""Has the `lark` package read a grammar, and expand it to terminals and plain productions."""

from __future__ import annotations

import os
import re
from typing import Any, NamedTuple

from lark.exceptions import LarkError, UnexpectedInput
from lark.grammar import Rule as Production
from lark.lexer import TerminalDef
from lark.load_grammar import GrammarBuilder, _parse_grammar, stdlib_loader

from .._errors import ConstraintError, Error, LimitError
from .._files import read_text
from .limits import MAX_CHARACTERS, check_rules, check_terminals

_EXTENSIONS = {
    r"%(?:json|regex|llguidance|lark|if)\b": "{0}",
    r"<[^\s<>]+>": "the special token {0}",
    r"@\w+": "the reference {0} to another grammar",
    r"\[\s*(?:capture|lazy|stop|stop_capture|suffix|max_tokens|temperature)\b[^\n]*?\](?=\s*:)": "the attribute {0}",
    r"\{\s*\d*\s*,?\s*\d*\s*\}": "the count {0} (Lark writes x~2 and x~2..5)",
    r"&": "the intersection & of terminals",
    r"~\s*[^\s\d]": "the negation ~ of a terminal",
    r"\w+::": "the parameter of {0}",
    r"\w+(?:-\w+)+": "the hyphen in the name {0}",
}
_GBNF_RULE = re.compile(r"^\s*[\w-]+\s*::=", re.MULTILINE)


class Grammar(NamedTuple):
    source: str
    start: str
    productions: list[Production]
    terminals: dict[str, TerminalDef]
    ignored: list[str]


class Importer:
    """Answers every %import, so that lark never opens a file itself. It would look in the working directory."""

    def __init__(self, files: dict[str, str], reads_files: bool) -> None:
        self.files = files
        self.reads_files = reads_files

    def __call__(self, folder: Any, file: str) -> tuple[Any, str]:
        name = file.removesuffix(".lark").replace(os.sep, ".")
        if not isinstance(folder, str):
            try:
                return stdlib_loader(folder, file)
            except OSError:
                raise ConstraintError(
                    f"%import {name}: lark has no such library. For a file beside the grammar, write %import .{name}"
                ) from None
        path = os.path.join(folder, file)
        if path not in self.files:
            if not self.reads_files:
                raise ConstraintError(f"%import .{name}: a grammar given as text cannot import files. Pass its Path.")
            self.files[path] = read_text(path)
        return path, self.files[path]


def load(text: str, source: str, start: str, importer: Importer) -> Grammar:
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"it is longer than {MAX_CHARACTERS:,} characters.")
    text = text.removeprefix("\ufeff")
    builder = GrammarBuilder(import_paths=[importer])
    try:
        check_terminals(_parse_grammar(text, source))  # type: ignore[no-untyped-call]
        builder.load_grammar(text, source)
        definitions = builder.build()
        check_rules(definitions)
        terminals, productions, ignored = definitions.compile([start], set())
    except ConstraintError as error:
        raise ConstraintError(f"{source}: {error}") from None
    except (Error, RecursionError):
        raise
    except Exception as error:  # Besides its own errors, lark fails with assertions and built-in ones on bad input.
        raise ConstraintError(_explained(error, text, source, importer.files)) from None
    grammar = Grammar(source, start, productions, {terminal.name: terminal for terminal in terminals}, ignored)
    _check_names(grammar, [name for name, parameters, _, _ in definitions.rule_defs if not parameters])
    return grammar


def _check_names(grammar: Grammar, rule_names: list[str]) -> None:
    if grammar.start not in rule_names:
        hint = f" Choose one with start=, such as {rule_names[0]!s}." if rule_names else ""
        raise ConstraintError(f"{grammar.source}: the rule {grammar.start!r:.80} is not defined.{hint}")
    defined = {*grammar.terminals, *(production.origin.name for production in grammar.productions)}
    used = {symbol.name for production in grammar.productions for symbol in production.expansion}
    if declared := sorted(map(str, used.union(grammar.ignored) - defined)):
        is_indentation = any("DENT" in name for name in declared)
        cause = "indentation cannot be enforced" if is_indentation else "what a post-lexer adds cannot be enforced"
        raise ConstraintError(
            f"{grammar.source}: %declare {' '.join(declared)}: {cause}. Give each a pattern, such as a bracket."
        )


def _explained(error: Exception, text: str, source: str, files: dict[str, str]) -> str:
    error = getattr(error, "orig_exc", error)
    cause = str(error).strip().partition("\n")[0] if isinstance(error, LarkError | ValueError) else ""
    syntax = error if isinstance(error, UnexpectedInput) else error.__context__
    if not isinstance(syntax, UnexpectedInput):
        return f"{source}: {cause or 'a range, an %import or a name from %declare is misused.'}"
    if _GBNF_RULE.search(text):
        return f"{source}: this is GBNF, whose rules have ::=. Read it with gbnf, or name the file .gbnf."
    # The parser's state holds the text that it was reading, which may be that of an imported file.
    read = getattr(getattr(getattr(syntax.state, "lexer", None), "state", None), "text", text)
    read = getattr(read, "text", read)
    source, text = next(((path, held) for path, held in files.items() if held + "\n" == read), (source, text))
    line = (text + "\n").split("\n")[syntax.line - 1][: syntax.column + 200]
    place = f"{source}, line {syntax.line}, column {syntax.column}"
    near = max(0, syntax.column - 200)
    for pattern, name in _EXTENSIONS.items():
        for found in re.compile(pattern).finditer(line, near):
            if found.start() < syntax.column <= found.end() + 1:
                return (
                    f"{place}: {name.format(found[0])} is an extension of llguidance, not Lark, and is not supported."
                )
    cause = "unexpected input" if cause.startswith("Unexpected") else cause.partition(", at line")[0]
    return f"{place}: {cause[0].lower()}{cause[1:]}, in {line[near:].strip()!r}."
