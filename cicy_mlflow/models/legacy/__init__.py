"""Readers of the model formats and library versions of earlier releases."""
