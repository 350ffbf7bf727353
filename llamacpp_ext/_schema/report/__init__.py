"""Tells the user what a schema enforces, why it is impossible, or why a document fails it."""
