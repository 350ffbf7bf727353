"""Only for pickles of version 0.1.0."""
