"""Whole jobs, as the command line and the entry points run them."""
