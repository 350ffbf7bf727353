"""Finds a template's format by rendering small conversations and comparing the texts. It knows no model by name."""
