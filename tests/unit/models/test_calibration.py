import pytest

from cicy_mlflow.models.calibration import compute_rounding_distance, round_outputs


@pytest.mark.parametrize(("offset", "expected"), [(0.5, [1, 2]), (0.0, [1, 1])])
def test_offset_moves_rounding_boundary(offset, expected):
    assert round_outputs([1.4, 1.6], offset).tolist() == expected


@pytest.mark.parametrize(("offset", "expected"), [(0.5, [0, 0.25, 0.5]), (0.0, [0.5, 0.25, 0])])
def test_rounding_distance_is_measured_from_interval_centre(offset, expected):
    assert compute_rounding_distance([1.0, 1.25, 1.5], offset).tolist() == expected
