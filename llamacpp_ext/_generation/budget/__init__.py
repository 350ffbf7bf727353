"""Spends `max_tokens` on the values that matter, and names those that it shaped."""
