"""Scoring a trained model, and the tables, figures and descriptions that report it."""
