"""The study's exploratory analysis, as figures, tables and one self-contained report."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pydantic import Field

from cicy_mlflow.config.groups import (
    DataConfig,
    OutlierConfig,
    RunNameConfig,
    SeedConfig,
    SourceConfig,
)
from cicy_mlflow.config.parsing import parse_params
from cicy_mlflow.datasets.dataset import Dataset
from cicy_mlflow.errors import UserError
from cicy_mlflow.evaluation.html_pages import format_element, format_image, format_page
from cicy_mlflow.evaluation.plots.eda import (
    plot_against_row_count,
    plot_clusters,
    plot_correlations,
    plot_forest_importances,
    plot_label_boxes,
    plot_label_histograms,
    plot_retained_variance,
)
from cicy_mlflow.evaluation.plots.style import save_figure
from cicy_mlflow.evaluation.tables import write_table
from cicy_mlflow.geometry.dimensions import THREEFOLD
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking import runs
from cicy_mlflow.training.estimators.preprocessing import RETAINED_VARIANCE
from cicy_mlflow.training.labels import Labels
from cicy_mlflow.training.splits import describe_outliers, select_samples
from cicy_mlflow.workflows.analysis.eda_statistics import (
    MAX_CLUSTER_COUNT,
    TREE_COUNT,
    DatasetStatistics,
)
from cicy_mlflow.workflows.run_logging import log_settings

_FEATURE_GLOSSARY = (
    "The names are the study's. dim_cp holds the dimensions n of the projective spaces, deg_eqs "
    "the equations' total degrees, and dim_h0_amb their numbers of monomials. num_cp and num_eqs "
    "count the m spaces and the k equations; num_cp_1, num_cp_2 and num_cp_neq1 count the spaces "
    "with n = 1, n = 2 and n ≠ 1. num_over is the sum of n - 1, and num_ex is m + d - k, in "
    "dimension d."
)

_MAX_SHOWN_RECORDS = 3000
_WITH_OUTLIERS = "with outliers"
_WITHOUT_OUTLIERS = "without outliers"


class EdaConfig(RunNameConfig, SeedConfig, OutlierConfig, SourceConfig):
    """The parameters of the exploratory analysis."""

    target: str = Field("all", description="the labels to analyse, joined by commas")
    beside: str = Field("", description="a second list or file, to show beside the first")
    max_rows: int = Field(
        20_000, ge=16, le=10**9, description="the maximum number of rows to analyse"
    )


class _Section(NamedTuple):
    """One section of the report. `file_stem` names the files of its figure and its table."""

    file_stem: str
    title: str
    text: str
    figure: Figure
    table: pd.DataFrame


def run_eda(raw_params: Mapping[str, Any]) -> None:
    """Analyse the dataset that `raw_params` select, and log the report to a new run."""
    with runs.start_run("eda", raw_params) as run, TemporaryDirectory() as temp_directory:
        config = EdaConfig.from_overrides(parse_params(EdaConfig.model_fields, raw_params))
        dataset, label_table = _load_labels(config)
        label_groups = _create_label_groups(dataset, label_table, config)
        indices, notes = _select_analysed_samples(dataset, label_table, config)
        logger.info(notes)
        distinct_count = dataset.table["hash"].take(indices).nunique()
        if distinct_count <= MAX_CLUSTER_COUNT:
            raise UserError(
                f"dataset={config.dataset} gives {distinct_count} distinct matrices; the analysis "
                f"needs more than {MAX_CLUSTER_COUNT}"
            )
        run.set_name(f"eda {dataset.name} {config.beside}".strip(), config.run_name)
        log_settings(run, dict(config))
        run.log_dataset(dataset.name, dataset.checksum, dataset.path)
        names = list(label_table.columns.drop("num_cp"))
        statistics = DatasetStatistics(
            dataset.batch[indices], label_table.loc[indices, names], config.seed
        )
        # Fitting the forests releases the GIL, so the other figures are drawn in the meantime.
        with ThreadPoolExecutor(max_workers=1) as executor:
            importances = executor.submit(statistics.compute_importances)
            sections = chain(
                _iter_label_sections(label_groups, names, config.outliers),
                _iter_feature_sections(names, statistics, importances),
            )
            _write_report(dataset.name, notes, sections, Path(temp_directory))
        run.log_metrics({"rows": len(indices), "pca_components": statistics.component_count})
        run.set_description(
            f"For the analysis of `{dataset.name}`, open `report.html` in Artifacts. {notes}"
        )
        run.log_artifacts(Path(temp_directory))
        logger.info(f"The report is {run.get_artifact_address('report.html')}")


def _load_labels(config: EdaConfig) -> tuple[Dataset, pd.DataFrame]:
    """Return the dataset of `config`, and the labels and `num_cp` of its labelled samples."""
    target = DataConfig(target=config.target).target
    dataset = config.load_dataset(target)
    labels = Labels.from_dataset(dataset, target)
    labels.log_summary()
    table = pd.DataFrame(
        {
            name: pd.Categorical.from_codes(values, pd.Index(categories))
            if categories
            else 1 * values
            for name, (values, _, categories) in labels.columns.items()
        }
    )
    return dataset, table.assign(num_cp=dataset.batch.row_counts)[labels.is_present]


def _select_analysed_samples(
    dataset: Dataset, label_table: pd.DataFrame, config: EdaConfig
) -> tuple[np.ndarray, str]:
    """Return the indices of at most `max_rows` samples, and a description of the selection."""
    indices = np.intersect1d(select_samples(dataset, config.outliers), label_table.index)
    notes = describe_outliers(dataset, config.outliers)
    if len(indices) > config.max_rows:
        generator = np.random.default_rng(config.seed)
        indices = np.sort(generator.permutation(indices)[: config.max_rows])
        notes += f" Beyond the labels themselves, the analysis takes {len(indices):,} at random."
    return indices, notes


def _create_label_groups(
    dataset: Dataset, label_table: pd.DataFrame, config: EdaConfig
) -> dict[str, pd.DataFrame]:
    """Return the labels of each group of samples that the report shows side by side, by title."""
    if config.beside:
        second_dataset, second_table = _load_labels(config.copy_with(dataset=config.beside))
        if second_dataset.dimension is not dataset.dimension:
            raise UserError(
                f"dataset={config.dataset} and beside={config.beside} are of different dimensions; "
                f"expected {dataset.dimension.noun}s in both"
            )
        return {
            group.name: table[table.index.isin(select_samples(group, config.outliers))]
            for group, table in ((dataset, label_table), (second_dataset, second_table))
        }
    if dataset.dimension is not THREEFOLD or config.target.lower() not in ("all", "both"):
        return {
            dataset.name: label_table.loc[
                label_table.index.isin(select_samples(dataset, config.outliers))
            ]
        }
    if (is_outlier := dataset.is_outlier()).all():
        return {dataset.name: label_table}
    return {_WITH_OUTLIERS: label_table, _WITHOUT_OUTLIERS: label_table[~is_outlier]}


def _iter_label_sections(
    label_groups: dict[str, pd.DataFrame], names: list[str], outliers: str
) -> Iterator[_Section]:
    def group_labels(label_names: list[str]) -> Any:
        columns = {
            (title, n): table[n] for title, table in label_groups.items() for n in label_names
        }
        labels = pd.concat(columns, names=["rows", "label"]).rename("value")
        return labels.groupby(["rows", "label"])

    first_table = next(iter(label_groups.values()))
    numeric_names = [name for name in names if first_table[name].dtype != "category"]
    counts = group_labels(names).value_counts()
    yield _Section(
        "label_histograms",
        "The labels",
        "How many manifolds have each value, on a logarithmic scale.",
        plot_label_histograms(label_groups, names),
        (counts.sort_index() if numeric_names == names else counts).reset_index(),
    )
    if not numeric_names:
        return
    yield _Section(
        "label_boxes",
        "Their spread",
        "Boxes span the quartiles, and whiskers reach up to 1.5 times that span beyond them.",
        plot_label_boxes(label_groups, numeric_names),
        group_labels(numeric_names).describe().reset_index(),
    )
    # Each dataset gets one section, so the two outlier groups of one dataset share theirs.
    tables = label_groups
    if _WITH_OUTLIERS in label_groups:
        tables = {"": label_groups[_WITH_OUTLIERS if outliers == "keep" else _WITHOUT_OUTLIERS]}
    heading = "The labels and m, the number of projective spaces"
    for index, (title, table) in enumerate(tables.items()):
        text = "Each projective space is a row of the matrix."
        if "h11" in table:
            favourable_fraction = (table["h11"] == table["num_cp"]).mean()
            text += f" Guessing h11 = m is right for {favourable_fraction:.1%} of the manifolds."
        yield _Section(
            "against_spaces" if index == 0 else "against_spaces_beside",
            f"{heading}: {title}" if title else heading,
            text,
            plot_against_row_count(table, numeric_names),
            table.groupby("num_cp")[numeric_names].mean().add_prefix("mean_").reset_index(),
        )


def _iter_feature_sections(
    names: list[str], statistics: DatasetStatistics, importances: Future[pd.DataFrame]
) -> Iterator[_Section]:
    correlations = statistics.scalar_table.corr()
    label_columns = statistics.label_columns
    best_feature_by_label = correlations[label_columns].drop(label_columns).abs().fillna(0).idxmax()
    best_features = ", ".join(
        f"{feature} for {name}" for name, feature in best_feature_by_label.items()
    )
    yield _Section(
        "correlations",
        "Correlations",
        f"The most correlated feature is {best_features}. {_FEATURE_GLOSSARY}",
        plot_correlations(correlations),
        correlations.reset_index(names="feature"),
    )
    yield _Section(
        "retained_variance",
        "Principal components",
        f"{statistics.component_count} components retain {RETAINED_VARIANCE:.0%} of the variance "
        "of the padded matrix.",
        plot_retained_variance(statistics.retained_variance, RETAINED_VARIANCE),
        statistics.retained_variance,
    )
    yield _Section(
        "clusters",
        "Clusters",
        "k-means on the padded matrix. Mutual information is 0 for clusters that say nothing about "
        "a label, and 1 for clusters that determine it.",
        plot_clusters(statistics.cluster_scores, names),
        statistics.cluster_scores,
    )
    for group, table in importances.result().groupby("group", sort=False):
        yield _Section(
            f"importances_{group}",
            f"Random-forest importance: {group}",
            f"Each forest has {TREE_COUNT} trees and sees all the groups of features, whose "
            "importances add up to 1. A vector's importance is the sum over its components.",
            plot_forest_importances(table, names),
            table,
        )


def _write_report(
    dataset_name: str, notes: str, sections: Iterator[_Section], output_directory: Path
) -> None:
    """Write the figure and the table of each of `sections`, and report.html, which embeds them."""
    parts = [format_element("p", notes)]
    plot_directory = output_directory / "plots"
    table_directory = output_directory / "tables"
    table_directory.mkdir()
    for section in sections:
        save_figure(section.figure, plot_directory / section.file_stem)
        write_table(section.table, table_directory, section.file_stem)
        image = (plot_directory / f"{section.file_stem}.png").read_bytes()
        table_html = section.table.head(_MAX_SHOWN_RECORDS).to_html(
            index=False, border=0, float_format="{:.3f}".format
        )
        if len(section.table) > _MAX_SHOWN_RECORDS:
            table_html += format_element(
                "p", f"These are the first rows of tables/{section.file_stem}.csv."
            )
        parts += [
            format_element("h2", section.title) + format_element("p", section.text),
            format_image(section.figure, section.title, image),
            f"<details><summary>The numbers</summary>{table_html}</details>",
        ]
    page = format_page(f"Exploratory analysis of {dataset_name}", parts)
    (output_directory / "report.html").write_text(page, encoding="utf-8")
