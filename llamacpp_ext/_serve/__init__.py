"""An OpenAI-compatible HTTP front for `generate` and `stream`. It holds no decoding logic of its own."""
