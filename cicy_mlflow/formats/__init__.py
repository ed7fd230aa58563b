"""File formats: the readers of matrices and the writers of tables."""
