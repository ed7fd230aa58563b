import io

import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.tables import write_result_table
from cicy_mlflow.workflows import run_summaries
from cicy_mlflow.workflows.analysis.leaderboard import build_leaderboard
from cicy_mlflow.workflows.analysis.leaderboard_table import create_leaderboard_table
from tests.support.summaries import create_summary

EXPECTED_LATEX = r"""% \usepackage{booktabs}
\begin{tabular}{llrr}
\toprule
algorithm & features & validation (\%) & test $h^{1,1}$ (\%) \\
\midrule
\multicolumn{4}{l}{\emph{original, h11: manifold split, keep outliers, seed 0, 80\% training}} \\
{}linear\_svr & matrix & 70.00 & 30.00 \\
{}linear & matrix & 60.00 & 40.00 \\
\midrule
\multicolumn{4}{l}{\emph{original, h11: manifold split, keep outliers, seed 0-2, 80\% training}} \\
{}linear & matrix & 50.00 & 50.00 $\pm$ 1.25 \\
\bottomrule
\end{tabular}
"""


def create_run(run_id, algorithm, val_accuracy, **params):
    """Return a run whose test accuracy ranks opposite to `val_accuracy`."""
    suffix = "_mean" if "repeats" in params else ""
    metrics = {
        f"val_accuracy_h11{suffix}": val_accuracy,
        f"test_accuracy_h11{suffix}": 1 - val_accuracy,
        "test_accuracy_h11_std": 0.0125,
    }
    return create_summary(run_id, algorithm, metrics, **params)


def mock_search(monkeypatch, runs):
    monkeypatch.setattr(
        run_summaries,
        "search_summaries",
        lambda tags: [r for r in runs if r.job == tags["cicy.job"]],
    )


def format_leaderboard(output_format, columns=None):
    file = io.StringIO()
    table = create_leaderboard_table(
        build_leaderboard({"split": "manifold"}), columns, output_format
    )
    write_result_table(table, output_format, file)
    return file.getvalue()


def list_run_ids(filters=None):
    return [entry.run.run_id for group in build_leaderboard(filters) for entry in group.entries]


@pytest.fixture(autouse=True)
def finished_runs(monkeypatch):
    runs = [
        create_run("extrapolated", "linear", 0.9, split="extrapolate", threshold="8"),
        create_run("linear", "linear", 0.6),
        create_run("svr", "linear_svr", 0.7),
        create_run("parent", "linear", 0.5, repeats="3"),
        create_run("child", "linear", 0.99, tags={"mlflow.parentRunId": "parent"}),
    ]
    mock_search(monkeypatch, runs)


@pytest.fixture
def ablation(monkeypatch):
    """Two seeds for each of two values of `alpha`, and a search that found two other values."""
    searched = {"cicy.searched": "alpha"}
    runs = [
        create_run(
            f"{alpha}-{seed}",
            "linear",
            alpha / 10 + seed / 100,
            alpha=str(alpha),
            seed=str(seed),
            tol="3",
        )
        for alpha in (1, 2)
        for seed in (0, 1)
    ]
    runs += [
        create_run(f"found-{i}", "linear", i / 10, alpha=str(i), tol="3", tags=searched)
        for i in (5, 6)
    ]
    mock_search(monkeypatch, runs)


def test_runs_are_ranked_on_validation_within_groups():
    assert list_run_ids() == ["svr", "linear", "parent", "extrapolated"]


def test_row_holds_best_seed_of_equal_settings(ablation):
    assert list_run_ids() == ["found-6", "2-1", "1-1"]


def test_terminal_shows_differing_settings_and_run_count(ablation):
    notes = [line.strip() for line in format_leaderboard("table").splitlines()[3::2]]
    assert notes == [f"alpha={value}; best of 2 on validation" for value in ("auto", 2, 1)]


def test_parameter_is_column(ablation):
    assert format_leaderboard("csv", "ALPHA,seed,best_of").splitlines()[-1] == "1,1,2"


def test_equal_digests_share_group_whatever_their_settings(monkeypatch):
    runs = [create_run("all", "linear", 0.6), create_run("few", "svr", 0.5, train_fraction="0.1")]
    mock_search(monkeypatch, runs)
    (group,) = build_leaderboard()
    assert group.entries[1].differences == {"train_fraction": "0.1"}


def test_different_digests_are_ranked_apart(monkeypatch):
    relabelled = create_run("other", "svr", 0.7, tags={"cicy.test_digest": "other"})
    mock_search(monkeypatch, [create_run("linear", "linear", 0.6), relabelled])
    assert len(build_leaderboard()) == 2


def test_terminal_table_fits_100_columns(monkeypatch):
    names = [f"{letter}_label_with_a_long_name" for letter in "abcdefgh"]
    metrics = {
        f"{partition}_accuracy_{name}": 0.5 for partition in ("val", "test") for name in names
    }
    tags = {"cicy.outputs": ",".join(names), "cicy.kind": "whole"}
    runs = [create_summary("f" * 32, "a" * 60, metrics, tags, note=text * 300) for text in "xy"]
    mock_search(monkeypatch, runs)
    text = format_leaderboard("table")
    assert max(map(len, text.splitlines())) <= 100
    assert all(f"test_{name}" in text for name in names)


def test_column_names():
    assert format_leaderboard("csv").splitlines()[0] == (
        "dataset,target,algorithm,train_fraction,val,test_h11,test_h11_low,test_h11_high,test_h21,"
        "test_h21_low,test_h21_high,test_h21_via_euler,test_h11_sd,baseline_h11,seconds,run_id,"
        "features,split,outliers,split_seeds,max_rows"
    )


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"algorithm": "mlp, LINEAR_SVR", "target": None}, ["svr"]),
        ({"split": "extrapolate"}, ["extrapolated"]),
        ({"split": "extrapolate>8"}, ["extrapolated"]),
        ({"split_seeds": "0-2"}, ["parent"]),
    ],
)
def test_filter_selects_runs(filters, expected):
    assert list_run_ids(filters) == expected


def test_unmatched_filter_lists_values():
    with pytest.raises(UserError, match="algorithm mlp; expected one of linear, linear_svr"):
        build_leaderboard({"algorithm": "mlp"})


def test_empty_store_is_refused(monkeypatch):
    mock_search(monkeypatch, [])
    with pytest.raises(UserError, match="holds no finished training run"):
        build_leaderboard()


def test_unknown_column_is_refused():
    with pytest.raises(UserError, match="no column 'score'"):
        format_leaderboard("csv", "val,score")


def test_latex_table():
    assert format_leaderboard("latex") == EXPECTED_LATEX


def test_markdown_shows_std_with_mean():
    last_line = format_leaderboard("markdown", "Run_Id, test_h11").splitlines()[-1]
    assert last_line == "| parent | 50.00 ± 1.25 |"


@pytest.mark.parametrize("column", ["test_h21", "test_h11_sd"])
def test_aligned_table_omits_empty_and_std_columns(column):
    assert column not in format_leaderboard("table").splitlines()[1].split()


def test_different_training_data_is_not_one_row(monkeypatch):
    runs = [create_run(name, "linear", 0.5, outliers=name) for name in ("keep", "drop")]
    mock_search(monkeypatch, runs)
    assert [entry.differences for entry in build_leaderboard()[0].entries] == [
        {},
        {"outliers": "drop"},
    ]


def test_other_validation_rows_rank_after_the_rest(monkeypatch):
    filtered = create_run("filtered", "linear", 0.9, train_filter="num_cp < 4")
    mock_search(monkeypatch, [filtered, create_run("whole", "linear", 0.6)])
    assert list_run_ids() == ["whole", "filtered"]
