"""The flags that `generate` and `extract` share, and the host that they name."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeAlias

from .._client.pool import is_usable
from .._client.server import Server
from .._constraint import Constraint
from .._errors import BackendError
from .._generation.options import Options, Settings
from . import models, values
from .exits import UsageError

Host: TypeAlias = Server | models.LocalModel

_SERVER_OPTIONS = ("api_key", "timeout", "retries", "approximate")


def add_arguments(parser: ArgumentParser, *, streams: bool) -> None:
    models.add_arguments(parser, runs=True)
    group = parser.add_argument_group("llama-server")
    group.add_argument("--server", action="append", metavar="URL", help="in place of a local model; repeatable")
    group.add_argument("--api-key", metavar="KEY", help="default: the variable LLAMA_API_KEY")
    group.add_argument("--timeout", type=values.number(float, 0.001), metavar="SECONDS", help="default: 600")
    group.add_argument("--retries", type=values.number(int, 0), metavar="N", help="while loading or busy; default: 8")
    group.add_argument("--approximate", action="store_true", default=None, help="allow a looser grammar")
    group = parser.add_argument_group("sampling")
    group.add_argument("--max-tokens", type=values.count, metavar="N", help="the budget, the end token included")
    group.add_argument("--on-budget", choices=("hurry", "raise"), help="raise refuses an answer that the budget shaped")
    group.add_argument(
        "--thinking", nargs="?", const=True, type=values.count, metavar="N", help="think first, in at most N tokens"
    )
    group.add_argument("--chat-template-kwargs", type=values.json, metavar="JSON", help="the template's variables")
    group.add_argument("--temperature", type=values.number(float, 0), metavar="T", help="default: 0, which is greedy")
    group.add_argument("--top-k", type=values.number(int, 0), metavar="N", help="sample from the N likeliest tokens")
    group.add_argument(
        "--top-p", type=values.number(float, 0, 1), metavar="P", help="sample from this probability mass"
    )
    group.add_argument("--min-p", type=float, metavar="P", help="drop tokens below this share of the likeliest")
    group.add_argument("--repeat-penalty", type=float, metavar="X", help="default: 1, which is none")
    group.add_argument("--presence-penalty", type=float, metavar="X", help="default: 0")
    group.add_argument("--frequency-penalty", type=float, metavar="X", help="default: 0")
    group.add_argument(
        "-l", "--logit-bias", action="append", type=values.bias, metavar="ID+BIAS", help="such as 15-inf; repeatable"
    )
    group.add_argument(
        "--stop", "-r", "--reverse-prompt", action="append", type=values.text, metavar="TEXT", help="ends the text"
    )
    group.add_argument("--seed", type=int, metavar="N", help="makes sampling repeatable")
    group = parser.add_argument_group("output")
    group.add_argument("-o", "--output", metavar="FILE", help=".csv and .tsv are tables; a batch resumes from it")
    group.add_argument("--confidence", action="store_true", default=None, help="give each value's probability")
    group.add_argument(
        "--parallel", type=values.count, metavar="N", help="rows at once; default: 8, or a server's slots"
    )
    if streams:
        group.add_argument("--stream", action="store_true", help="print the answer as it grows")
    group.add_argument("-q", "--quiet", action="store_true", help="show no progress and no notes")


def check(arguments: Namespace) -> None:
    check_host(arguments, _SERVER_OPTIONS)
    try:
        Settings.take(settings(arguments))
    except (TypeError, ValueError) as error:
        raise UsageError(str(error)) from None


def check_host(arguments: Namespace, server_options: Iterable[str]) -> None:
    if not arguments.server and arguments.model is None:
        raise UsageError("name a model with --model, or a llama-server with --server.")
    if arguments.server and (local := given(arguments, *models.LOCAL_OPTIONS)):
        raise UsageError(f"{flags(local)} cannot be used with --server.")
    if not arguments.server and (remote := given(arguments, *server_options)):
        raise UsageError(f"{flags(remote)} can be used only with --server.")


def settings(arguments: Namespace) -> dict[str, Any]:
    """The shared options that shape an answer."""
    found = given(arguments, *(name for name in Options.__annotations__ if name in arguments and name != "parallel"))
    return found | ({"logit_bias": dict(found["logit_bias"])} if "logit_bias" in found else {})


def for_call(arguments: Namespace) -> dict[str, Any]:
    """The keyword arguments for the host. For servers, --parallel belongs to their pool."""
    return settings(arguments) | given(arguments, "approximate" if arguments.server else "parallel")


def servers(arguments: Namespace, constraint: Constraint[Any] | None) -> list[Server]:
    options = given(arguments, "api_key", "model", "timeout", "retries")
    options.setdefault("api_key", os.environ.get("LLAMA_API_KEY"))
    try:
        found = [Server(url, **options) for url in dict.fromkeys(arguments.server or ())]
    except ValueError as error:
        raise UsageError(str(error)) from None
    if constraint is not None:
        for server in found:
            with suppress(BackendError):  # A server that is down may come back.
                server._check(constraint, bool(arguments.approximate))  # Fails once, not in every row.
    return found


def one_host(arguments: Namespace, constraint: Constraint[Any] | None) -> Host:
    """The first server that answers, or the local model."""
    if found := servers(arguments, constraint):
        return next((server for server in found[:-1] if is_usable(server)), found[-1])
    return models.load(arguments, constraint)


def given(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def flags(names: Iterable[str]) -> str:
    return ", ".join(f"--{name.replace('_', '-')}" for name in names)
