import pytest

from cicy_mlflow.algorithms import load_algorithm
from cicy_mlflow.training.base import DatasetProfile
from cicy_mlflow.training.neural.schedules import LearningRateSchedule


def create_paper_schedule(intervals_per_epoch):
    algorithm = load_algorithm("inception")
    (params,) = algorithm.resolve_hyperparameters(DatasetProfile(), {"recipe": "paper"}).params
    return LearningRateSchedule(params, params.epochs * intervals_per_epoch, intervals_per_epoch)


@pytest.mark.parametrize(
    ("intervals_per_epoch", "interval_count", "expected"),
    [
        (1, 0, 1e-3),
        (1, 75, 1e-3),
        (1, 76, 3e-4),
        (1, 151, 9e-5),
        (20, 1500, 1e-3),
        (20, 1501, 3e-4),
    ],
)
def test_plateau_of_75_epochs_reduces_learning_rate(intervals_per_epoch, interval_count, expected):
    schedule = create_paper_schedule(intervals_per_epoch)
    (actual,) = schedule.compute_learning_rates([1.0] * interval_count, step_count=1)
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize(
    ("intervals_per_epoch", "interval_count", "expected"),
    [(1, 200, False), (1, 201, True), (20, 4000, False), (20, 4001, True)],
)
def test_plateau_of_200_epochs_stops_training(intervals_per_epoch, interval_count, expected):
    schedule = create_paper_schedule(intervals_per_epoch)
    assert schedule.should_stop([1.0] * interval_count) is expected
