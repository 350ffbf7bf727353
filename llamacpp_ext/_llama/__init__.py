"""llama.cpp, through llama-cpp-python. `api` imports the rest on first use, so the package loads without the host."""
