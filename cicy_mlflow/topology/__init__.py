"""The `Invariants` of one manifold, and their rendering as text, HTML and LaTeX."""
