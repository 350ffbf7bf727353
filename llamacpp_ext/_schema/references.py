"""Pickles written by version 0.1.0 look for `Document` here."""

from .read.references import Document as Document
