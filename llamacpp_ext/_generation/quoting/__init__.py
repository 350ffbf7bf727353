"""How `extract` gets quotes: the model writes free strings, which are then held against the source and each other."""
