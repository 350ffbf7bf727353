"""Says how to install what an optional part of the package needs."""

from collections.abc import Iterator
from contextlib import contextmanager

from ._errors import BackendError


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
        raise MissingExtraError(f'{error}. Install it with: pip install "llamacpp-ext[{extra}]"') from error
