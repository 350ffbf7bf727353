"""Run the llama-server on PATH with the plugin loaded. All arguments are its own, except --plugin-path."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path

from .._errors import BackendError
from .exits import Exit, UsageError

PLUGIN = Path(__file__).resolve().parents[1] / f"libllamacpp_ext.plugin.{'dylib' if sys.platform == 'darwin' else 'so'}"
_LOADED = "llamacpp-ext plugin: loaded."
_WAY_OUT = "Without the plugin, llama-server still runs exported grammars, but with no token budget."


def add_arguments(parser: ArgumentParser) -> None:
    """It has none to parse."""


def launch(arguments: list[str]) -> Exit:
    """The server takes this process's place, so signals and the exit code are its own."""
    if sys.platform == "win32":
        raise BackendError(f"Windows has no way to load the plugin into llama-server. {_WAY_OUT}")
    if not PLUGIN.is_file():
        raise BackendError(f"the plugin is missing from this installation: {PLUGIN}. Install llamacpp-ext again.")
    if "--plugin-path" in arguments:
        if len(arguments) > 1:
            raise UsageError("--plugin-path prints the plugin's path, and takes no other arguments.")
        print(PLUGIN)
        return Exit.OK
    program = shutil.which("llama-server")
    if program is None:
        raise BackendError("there is no llama-server on PATH. Install llama.cpp, for example from conda-forge.")
    environment = environment_with(PLUGIN)
    _check_loading(program, environment)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(program, [program, *arguments], environment)


def environment_with(plugin: Path) -> dict[str, str]:
    """This process's environment, with the plugin before whatever else is preloaded."""
    if ":" in str(plugin) or ";" in str(plugin):
        raise BackendError(f"the loader cannot read a path with a colon or semicolon in it: {plugin}.")
    if sys.platform == "darwin":
        added = {"DYLD_INSERT_LIBRARIES": str(plugin)}
    elif " " in str(plugin):  # A space ends a name in LD_PRELOAD, but not a folder in the search path.
        added = {"LD_PRELOAD": plugin.name, "LD_LIBRARY_PATH": str(plugin.parent)}
    else:
        added = {"LD_PRELOAD": str(plugin)}
    return os.environ | {name: ":".join(filter(None, [first, os.environ.get(name)])) for name, first in added.items()}


def _check_loading(program: str, environment: dict[str, str]) -> None:
    """The loader only warns about a library that it cannot load, and a static program never asks it."""
    command = [program, "--version"]
    trial = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    if _LOADED not in trial.stderr:
        printed = (trial.stderr + trial.stdout).strip()[-1000:]
        raise BackendError(
            f"the plugin cannot be loaded into {program}. It needs a llama-server that runs on this machine and uses "
            f"libllama as a shared library: conda-forge's, or one built with -DBUILD_SHARED_LIBS=ON. {_WAY_OUT}"
            + (f"\nWith the plugin, `llama-server --version` printed:\n{printed}" if printed else "")
        )
