"""The grammar of tool calls in a given format, and the way back from their text to JSON."""
