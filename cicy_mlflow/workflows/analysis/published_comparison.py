"""Which published figures a run can be compared with."""

from cicy_mlflow.constants import FOURFOLDS
from cicy_mlflow.workflows.experiments.published_results import (
    STUDY_PROTOCOL,
    PublishedResult,
    iter_published_results,
)
from cicy_mlflow.workflows.run_summaries import RunSummary

_DEFAULT_SETTINGS = {"train_fraction": "0.8", "objective": "regression", "features": "matrix"}


def format_published_scores(run: RunSummary) -> str:
    """Return the published accuracy for the method and the protocol of `run`, for each target."""
    scores = []
    for name in run.targets.columns:
        cells = [
            c
            for c in _list_comparable_results(run)
            if c.target == name and _matches_settings(c, run)
        ]
        scores.append(f"{cells[0].accuracy:g}" if cells else "-")
    return ", ".join(scores) if set(scores) != {"-"} else ""


def describe_published_results(run: RunSummary) -> str:
    """Return a sentence on the published results for the dataset and the targets of `run`."""
    if cells := _list_comparable_results(run):
        best = ", ".join(
            f"{max(cell.accuracy for cell in cells if cell.target == name):g}% for {name}"
            for name in dict.fromkeys(cell.target for cell in cells)
        )
        source = (
            "arXiv:2108.02221 and 2405.17406" if run.dataset == FOURFOLDS else "arXiv:2007.15706"
        )
        return f"The best published is {best} ({source}), with the same protocol and other rows."
    if _list_results(run):
        protocol = " and ".join(f"{name}={value}" for name, value in _get_protocol(run).items())
        return f"No published figure is comparable: those are for {protocol}, with no filter."
    return ""


def _list_results(run: RunSummary) -> list[PublishedResult]:
    return [
        cell
        for cell in iter_published_results()
        if cell.dataset == run.dataset and cell.target in run.targets.columns
    ]


def _get_protocol(run: RunSummary) -> dict[str, str]:
    return STUDY_PROTOCOL | ({"outliers": "keep"} if run.dataset == FOURFOLDS else {})


def _list_comparable_results(run: RunSummary) -> list[PublishedResult]:
    has_protocol = all(run.get_param(name) == value for name, value in _get_protocol(run).items())
    return _list_results(run) if has_protocol and not run.get_param("test_filter") else []


def _matches_settings(cell: PublishedResult, run: RunSummary) -> bool:
    """The four-folds' figures are the best of any method, so every algorithm gets them."""
    if run.get_param("train_filter") or (
        cell.table != FOURFOLDS and cell.algorithm != run.algorithm
    ):
        return False
    if run.row_limit or run.get_param("init_model"):
        return False
    names = cell.params.keys() & {"protocol", *_DEFAULT_SETTINGS}
    expected = {name: str(cell.params[name]) for name in names}
    if "protocol" not in names:
        expected = _DEFAULT_SETTINGS | expected
    if cell.table == FOURFOLDS:
        expected = {"train_fraction": expected["train_fraction"]}
    return all(
        run.get_param(f"{cell.target}.{name}", run.get_param(name, _DEFAULT_SETTINGS.get(name)))
        == value
        for name, value in expected.items()
    )
