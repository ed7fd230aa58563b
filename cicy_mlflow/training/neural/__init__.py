"""Training for neural networks."""
