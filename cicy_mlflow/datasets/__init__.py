"""Labelled matrices: input sources, exact labels, manifold ids, groups and features."""
