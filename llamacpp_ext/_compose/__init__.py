"""Constraints made of other constraints."""
