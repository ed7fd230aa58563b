"""Workflows that start several training runs: learning curves and the study's tables."""
