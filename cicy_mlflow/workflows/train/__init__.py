"""One training run, from its parameters to a registered model. `run.py` drives it."""
