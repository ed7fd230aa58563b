"""How models are fitted: data splits, metrics, searches and the algorithm interface."""
