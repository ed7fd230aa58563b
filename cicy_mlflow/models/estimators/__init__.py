"""Saved shallow models: feature maps and fitted estimators."""
