# CMake reads this as it enters llama.cpp's project. llama-cpp-python forces on the library behind llama.cpp's own
# programs, with its HTTP client and template engine, and never loads it. An ordinary variable hides the forced one.
set(LLAMA_BUILD_COMMON OFF)
