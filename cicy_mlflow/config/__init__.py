"""Typed parameters: their declarations, their shared groups, and their parsing."""
