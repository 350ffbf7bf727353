"""Batch work: rows of prompts go in, are scheduled on a model or on servers, and come out as rows of answers."""
