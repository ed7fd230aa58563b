"""Commands that open the local store or serve its UI."""

import os
from typing import Annotated

import typer

from cicy_mlflow.cli.app import app
from cicy_mlflow.errors import UserError


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def ui(
    context: typer.Context,
    port: Annotated[int, typer.Option("--port", "-p", min=1, max=65535)] = 5000,
) -> None:
    """Open MLflow's UI on the local store. Other options go to `mlflow ui`."""
    from cicy_mlflow.tracking.ui import serve_ui

    serve_ui(port, context.args)


@app.command(hidden=True)
def prepare_store() -> None:
    """Create or repair the local store, before `mlflow run` opens it."""
    from cicy_mlflow.tracking import store

    with store.translate_store_errors():
        client = store.open_store()
        experiment_variables = {"MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"}
        uses_default_experiment = experiment_variables.isdisjoint(os.environ)
        if uses_default_experiment and client.get_experiment("0").lifecycle_stage != "active":
            raise UserError(f"the experiment Default, with ID 0, {store.DELETED_EXPERIMENT_HINT}")
