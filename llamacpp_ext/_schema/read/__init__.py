"""Loads a schema, resolves its references and dialects, and makes a term of each subschema that is reached."""
