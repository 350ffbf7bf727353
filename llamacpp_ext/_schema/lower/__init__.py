"""Turns normal forms into grammar nodes, and applies the JSON defaults."""
