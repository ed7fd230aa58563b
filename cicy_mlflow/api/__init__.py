"""The functions that `cicy_mlflow` offers to Python."""
