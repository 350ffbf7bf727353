"""Says how to install what an optional part of the package needs.

The package's name is not ours on any index, and the clone or wheel that it came from may be gone. So the advice names
the extra's own packages, which it reads from the installed metadata.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ._errors import BackendError

_NAME = "llamacpp-ext"


class MissingExtraError(BackendError, ImportError):
    """An optional dependency is not installed. Code that guards an import with `except ImportError` catches it."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the imports of the packages that `extra` installs."""
    try:
        yield
    except MissingExtraError:
        raise
    except ImportError as error:
        raise MissingExtraError(f"{error}. {install_advice(extra)}") from error


def install_advice(extra: str) -> str:
    """A sentence that ends in a command for the running interpreter."""
    from importlib.metadata import PackageNotFoundError, distribution

    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    with suppress(PackageNotFoundError):
        installed = distribution(_NAME)
        if packages := " ".join(f'"{each}"' for each in _requirements(installed.requires or [], extra)):
            has_no_pip = (installed.read_text("INSTALLER") or "").strip() == "uv"
            install = f"uv pip install --python {python}" if has_no_pip else f"{python} -m pip install"
            return f"Install the extra [{extra}] with: {install} {packages}"
    return f'Install the extra from a clone of {_NAME} with: {python} -m pip install ".[{extra}]"'


def _requirements(declared: list[str], extra: str) -> Iterator[str]:
    for line in declared:
        if found := re.fullmatch(rf"(.*?) *(?:;|and) *extra == '{extra}'", line.replace('"', "'")):
            if included := re.fullmatch(rf"{_NAME}\[(.*)\]", found[1]):
                for other in included[1].split(","):
                    yield from _requirements(declared, other.strip())
            else:
                yield found[1]
