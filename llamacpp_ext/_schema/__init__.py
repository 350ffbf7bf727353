"""The JSON Schema front end.

A schema passes through three stages, which `constraint` runs:

1. `read` makes a term, which stands for a set of JSON values, of each subschema that is reached.
2. `normal` gives a term its normal form: a union of cases for each JSON type.
3. `lower` turns forms into grammar nodes, and applies the JSON defaults.

`report` explains the outcome. Each folder imports only from those named before it, and from what they all share:
`faults` (errors and limits), `sets` (of strings and numbers) and `forms` (terms and normal forms).
"""
