"""Logging parameters in their standard spelling."""

from collections.abc import Mapping
from typing import Any

from cicy_mlflow.config.parsing import format_value
from cicy_mlflow.tracking.runs import Run


def log_settings(run: Run, settings: Mapping[str, Any]) -> None:
    """Log the parsed `settings` to `run`, each under its own name and under `resolved.`."""
    run.log_params(format_params(settings) | format_resolved_params(settings))


def format_params(params: Mapping[str, Any]) -> dict[str, str]:
    """Return `params` as text, without those that are empty."""
    texts = {name: format_value(value) for name, value in params.items()}
    return {name: text for name, text in texts.items() if text}


def format_resolved_params(params: Mapping[str, Any]) -> dict[str, str]:
    """Return `params` as text under `resolved.` keys, since `mlflow run` may own the plain keys."""
    return {f"resolved.{name}": text for name, text in format_params(params).items()}
