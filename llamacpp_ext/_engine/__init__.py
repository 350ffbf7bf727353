"""The Python face of the C core: vocabularies, token tables and matchers."""
