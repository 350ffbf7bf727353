"""Results that version 0.1.0 pickled name this module."""

from .._generation.result import Result as Result
