"""`lx.Llama` and the hooks: what runs inside llama-cpp-python's own loop, and overrides its private methods."""
