"""Summarizing the child runs of a job with `repeats`."""

import pandas as pd

from cicy_mlflow.evaluation.evaluate import get_short_metrics
from cicy_mlflow.formats.markdown import format_list
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking.runs import Run
from cicy_mlflow.training.metrics import MetricKey, get_primary_metrics
from cicy_mlflow.workflows.run_logging import format_resolved_params
from cicy_mlflow.workflows.run_summaries import DIGEST_TAG, combine_digests, load_summary
from cicy_mlflow.workflows.train.job import TrainingJob

_SUMMARIZED_QUALIFIERS = ("via_euler", "via_relation", "non_favourable", "resplit")


def log_repeats(job: TrainingJob, child_ids: list[str], run: Run) -> dict[str, float]:
    """Log the mean and the std of the runs `child_ids` of `job` to `run`, and return them."""
    children = list(map(load_summary, child_ids))
    targets = job.split_dataset.targets
    table = pd.DataFrame(child.metrics for child in children)
    keys = [key for name in ("train", "val", "test") for key in get_primary_metrics(name, targets)]
    for name in job.split_dataset.dataset.dimension.hodge_names:
        keys += [
            MetricKey("test", "accuracy", name, qualifier) for qualifier in _SUMMARIZED_QUALIFIERS
        ]
    columns = [*map(str, keys), "fit_seconds", "wall_time_seconds"]
    summary = table.filter(columns).agg(["mean", "std"])
    metrics = {
        f"{name}_{statistic}": value
        for name in summary
        for statistic, value in summary[name].items()
    }
    metrics |= get_short_metrics(job.split_dataset, metrics, "_mean")
    run.log_metrics(metrics | {"train_rows_mean": table["train_rows"].mean()})
    run.log_params(format_resolved_params(job.hyperparameters.to_dict(targets)))
    if job.member_config.references:
        run.log_params(format_resolved_params({"members": job.member_config.references}))
    run.set_tags({DIGEST_TAG: combine_digests(child.test_digest for child in children)})
    lines = []
    for key in get_primary_metrics("test", targets):
        number_format = ".2%" if key.measure == "accuracy" else ".4f"
        mean, std = summary[str(key)]
        lines.append(
            f"Learned {key.target} over {len(table)} splits: test {key.measure} "
            f"{mean:{number_format}}, standard deviation {std:{number_format}}"
        )
    links = [f"[{child.get_param('split_seed')}]({child.link})" for child in children]
    run.set_description(
        f"{format_list(lines)}\n\nOne child run for each split seed: {', '.join(links)}."
    )
    logger.info("\n".join(lines))
    return metrics
