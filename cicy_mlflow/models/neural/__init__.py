"""Saved neural networks: the Keras backend, custom layers and input collation."""
