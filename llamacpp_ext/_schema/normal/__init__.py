"""Computes the normal form of a term from its keywords."""
