"""Regular expressions and hand-built automata as constraints, and the patterns of JSON Schema."""
