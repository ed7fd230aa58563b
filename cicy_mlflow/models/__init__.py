"""Trained models: their regressors, their saved bundles and inference."""
