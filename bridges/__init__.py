"""Hosts other than llama.cpp. Each bridge imports its host, so import only the one that you use."""
