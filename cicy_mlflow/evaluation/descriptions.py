"""Descriptions of runs and models, for the terminal and the MLflow UI."""

import json
import textwrap
from collections.abc import Mapping
from typing import Any

import pandas as pd

from cicy_mlflow.evaluation.evaluate import MAJORITY_BASELINE, ROW_COUNT_BASELINE
from cicy_mlflow.formats.markdown import format_code, format_list
from cicy_mlflow.models.metadata import ModelMetadata
from cicy_mlflow.models.targets import Target, Targets
from cicy_mlflow.training.metrics import MetricKey, get_primary_metrics

_EXAMPLES_BY_DIMENSION = {3: [[[5]], [[1, 1], [4, 1]]], 4: [[[6]], [[1, 1], [5, 1]]]}
_DESCRIPTION_BY_SPLIT = {
    "manifold": (
        "No test row has the manifold id of a training row, or the Hodge numbers, intersection "
        "numbers and c2 of a listed matrix of one."
    ),
    "random": "The split is by matrix, so a test manifold may be in training as another matrix.",
    "extrapolate": "The test rows have a larger h11 than any that it trained on.",
}
_METRICS_DESCRIPTION = """
Its metrics:

- `test_*`: on rows used for neither fitting nor selection; report these
- `val_*`: on the rows that select hyperparameters and champions
- `test_score`, `val_score`: the mean over the targets of the score that ranks runs
- `*_low`, `*_high`: the ends of the 95% interval
- `*_via_euler`, `*_via_relation`: not learned: it follows from learned numbers by a formula
- `*_non_favourable`: where h11 differs from the matrix's number of rows
- `*_resplit`: on the same manifolds, written as other matrices

In Artifacts, `mistakes.csv` lists the wrong answers, worst first, and `plots/` has each figure as \
PNG and PDF."""
_DESCRIPTION_BY_COLUMN = {
    "euler": "the Euler number, computed exactly",
    "learned": "what this model learned",
    "in_domain": "whether the matrix is like those that it trained on",
    "confidence": "the chance that the learned values are right; 0 outside the domain",
    "agrees": "whether its answers equal the exact values",
    "seen": "whether this manifold, or another of its group, was among its training rows",
}
_DESCRIPTION_BY_BASELINE = {
    ROW_COUNT_BASELINE: "Guessing h11 = m, the number of rows of the matrix",
    MAJORITY_BASELINE: "Guessing the commonest answer",
}


def describe_scores(targets: Targets, metrics: Mapping[str, float]) -> list[str]:
    """Return a line of `metrics` for each of `targets`, and a line for any baseline.

    tracking/notes.py recognizes these lines in stored descriptions by their wording.
    """
    lines = [
        f"Learned {target.name}: {_format_target_scores(target, metrics)}" for target in targets
    ]
    return lines + [
        f"{description}: {metrics[key]:.2%}"
        for key, description in _DESCRIPTION_BY_BASELINE.items()
        if key in metrics
    ]


def describe_stack(
    targets: Targets, members: pd.DataFrame, metrics: Mapping[str, float]
) -> list[str]:
    """Return lines that describe how a stack combines its members for each of `targets`.

    `members` comes from `create_member_table`, and `metrics` are those of the stack.
    """
    lines = []
    for metric in get_primary_metrics("test", targets):
        if (weights := members.get(f"weight_in_{metric.target}")) is None:
            return [f"It learns a correction to the frozen {', '.join(members['uri'].unique())}."]
        weighted_members = members.assign(weight=weights)[weights.abs() >= 5e-4].to_dict("records")
        terms = [
            f"{member['weight']:.3f} x {member['algorithm']} ({member['uri']}, {member['output']})"
            for member in weighted_members
        ]
        candidates = members[members["output"] == metric.target]
        best = candidates.loc[candidates["val_accuracy"].idxmax()]
        gain = 100 * (metrics[str(metric)] - best["test_accuracy"])
        lines.append(
            f"For {metric.target} the stack is {' + '.join(terms) or 'a constant'}, which scores "
            f"{gain:+z.2f} points on the test rows against its best member on validation, "
            f"{best['algorithm']}."
        )
    return lines


def describe_run(introduction: str, lines: list[str], notes: list[str]) -> str:
    """Return the Markdown description of a run that scored a model.

    `lines` report the scores after the `introduction`, and `notes` are about the artifacts.
    """
    paragraphs = [introduction, format_list(lines), _METRICS_DESCRIPTION.strip(), *notes]
    return "\n\n".join(paragraphs)


def describe_training(metadata: ModelMetadata, summary: str, test_filter: str = "") -> str:
    """Return sentences on the model with `metadata`, whose algorithm `summary` describes.

    `test_filter` selected the samples that it was scored on.
    """
    return f"{_describe_algorithm(metadata, summary)} {describe_split(metadata.split, test_filter)}"


def describe_split(split: Mapping[str, Any], test_filter: str) -> str:
    """Return sentences on the stored key of a `split`, and on `test_filter`."""
    filters = {"training and validation": split.get("train_filter"), "test": test_filter}
    sentences = [
        f"The {name} rows have {format_code(text)}." for name, text in filters.items() if text
    ]
    return " ".join([_DESCRIPTION_BY_SPLIT[split["split"]], *sentences])


def describe_version(introduction: str, lines: list[str], usage: str) -> str:
    """Return the description of a model's version: its `introduction`, `lines` and `usage`."""
    # A stack of many members would otherwise exceed the registry's limit on a description.
    short_lines = [textwrap.shorten(line, 400) for line in lines]
    return "\n\n".join([introduction, format_list(short_lines), usage])


def describe_registered_model(metadata: ModelMetadata, summary: str, usage: str) -> str:
    """Return the description of the registered model with `metadata`, `summary` and `usage`.

    It has no scores, since any version can be deleted without our knowledge.
    """
    pointer = "The page of each version has its scores. `champion` is the best one on validation."
    return "\n\n".join([_describe_algorithm(metadata, summary), pointer, usage])


def describe_usage(metadata: ModelMetadata, columns: list[str], store_uri: str) -> str:
    """Return how to use the model with `metadata`, and what its output `columns` mean.

    The example connects to `store_uri`, and has a {uri} placeholder that the registry replaces.
    """
    examples = _EXAMPLES_BY_DIMENSION[metadata.dimension.value]
    quoted_uri = json.dumps(store_uri, ensure_ascii=False)
    code = (
        f"```python\nimport mlflow\n\nmlflow.set_tracking_uri({quoted_uri})\n"
        f'model = mlflow.pyfunc.load_model("{{uri}}")\nprint(model.predict({examples}))\n```'
    )
    matrix_description = (
        "A configuration matrix has a row for each projective space and a column for each "
        f"equation, and holds the equations' degrees. `{examples[0]}` is one equation of "
        f"degree {examples[0][0][0]} in P{examples[0][0][0] - 1}."
    )
    column_lines = [
        "Its columns:\n",
        *(f"- `{column}`: {_describe_column(metadata, column)}" for column in columns),
    ]
    return "\n\n".join([matrix_description, code, "\n".join(column_lines)])


def _format_target_scores(target: Target, metrics: Mapping[str, float]) -> str:
    def get_score(measure: str, qualifier: str = "", partition: str = "test") -> float:
        return metrics[str(MetricKey(partition, measure, target.name, qualifier))]

    test_size = f"{metrics['test_rows']:.0f} test rows"
    if target.kind == "real":
        text = f"RMSE {get_score('rmse'):.4g} and R² {get_score('r2'):.4f} on {test_size}"
        if "val_rows" in metrics:
            text += f"; validation R² {get_score('r2', partition='val'):.4f}"
    else:
        text = (
            f"{get_score('accuracy'):.2%} of {test_size} (95% interval "
            f"{get_score('accuracy', 'low'):.2%} to {get_score('accuracy', 'high'):.2%})"
        )
        if "val_rows" in metrics:
            text += f"; validation {get_score('accuracy', partition='val'):.2%}"
    if target.kind == "yes_no":
        text += (
            f"; precision {get_score('precision'):.2%}, recall {get_score('recall'):.2%}, "
            f"MCC {get_score('mcc'):.3f}"
        )
    if metrics.get(f"uses_baseline_{target.name}"):
        text += ". The fit trailed the trivial guess on the training rows, so it is that guess"
    return text


def _describe_algorithm(metadata: ModelMetadata, summary: str) -> str:
    return (
        f"`{metadata.algorithm}`, {summary}, learned {', '.join(metadata.targets.columns)} of the "
        f"{metadata.dimension.noun}s in `{metadata.dataset}`."
    )


def _describe_column(metadata: ModelMetadata, column: str) -> str:
    name, _, suffix = column.rpartition("_")
    if column in metadata.targets.columns:
        return "learned"
    if suffix in ("raw", "exact"):
        return f"the unrounded output for {name}" if suffix == "raw" else "computed exactly"
    return _DESCRIPTION_BY_COLUMN.get(
        column, "follows from the learned values and the Euler number"
    )
