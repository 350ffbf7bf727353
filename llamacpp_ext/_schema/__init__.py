"""The JSON Schema front end.

A schema passes through three stages:

1. Reading (`loading`, `references`, `sources`) makes a term of each subschema that is reached.
2. Normalising (`normalizer`, with `assertions`, `algebra` and `overlap`) gives a term its normal form (`forms`).
3. Lowering (`lowering`, `objects`, `arrays`) turns forms into grammar nodes, and applies the JSON defaults.
"""

from .constraint import json_schema
from .specs import as_constraint

__all__ = ["as_constraint", "json_schema"]
