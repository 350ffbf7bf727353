"""The `llamacpp-ext` command. Each subcommand is a module with `add_arguments` and `run`."""

from .program import main

__all__ = ["main"]
