"""The client for llama-server. The HTTP library is imported when the first `Server` is made."""
