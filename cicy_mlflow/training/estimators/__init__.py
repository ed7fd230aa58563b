"""Training for shallow algorithms, which fit one estimator for each target."""
