"""Summaries of runs that were never logged."""

from cicy_mlflow.workflows.run_summaries import RunSummary

DEFAULT_PARAMS = {
    "dataset": "original",
    "target": "h11",
    "split": "manifold",
    "groups": "signature",
    "split_seed": "0",
    "outliers": "keep",
    "train_fraction": "0.8",
}


def create_summary(run_id, algorithm="linear", metrics=(), tags=(), **params):
    """Return a training run, whose test digest follows from the `params` of its split."""
    params = DEFAULT_PARAMS | params
    names = ("dataset", "target", "split", "split_seed", "repeats", "test_filter")
    default_tags = {
        "cicy.job": "repeats" if "repeats" in params else "train",
        "cicy.test_digest": " ".join(params.get(name, "") for name in names),
    }
    resolved = {f"resolved.{name}": value for name, value in params.items()}
    return RunSummary(
        run_id,
        "0",
        "run",
        {"algorithm": algorithm} | resolved,
        dict(metrics),
        default_tags | dict(tags),
    )
