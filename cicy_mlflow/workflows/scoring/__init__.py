"""Scoring a model that this run does not train: logged outputs, or a stored model."""
