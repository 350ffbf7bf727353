"""Keeps what a model meant where the mask refuses what it wrote."""
