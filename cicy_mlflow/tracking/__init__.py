"""The interface to MLflow: the store, runs, the registry, and the pyfunc adapter."""

import os

# The only network connection is to the tracking server that the user configures.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
# A uv.lock in the working directory would be copied into each model.
os.environ.setdefault("MLFLOW_UV_AUTO_DETECT", "false")
# By default, MLflow retries an unreachable server for four minutes.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
# MLflow prints each run's URL to standard output, including any password.
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
# MLflow would record, in each model, the names of environment variables that look like API keys.
os.environ.setdefault("MLFLOW_RECORD_ENV_VARS_IN_MODEL_LOGGING", "false")
