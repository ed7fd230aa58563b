"""Figures, as pure functions of result tables."""
