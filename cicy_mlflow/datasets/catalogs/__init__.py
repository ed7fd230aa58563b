"""Catalogs, the named lists of matrices: packaged, derived on first use, or added by a user."""
