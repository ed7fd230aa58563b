"""The engineered features of Erbin and Finotello's study, computed from zero-padded matrices.

Each `padded` argument has the shape (samples, rows, columns). The feature names are the study's.
"""

import numpy as np


def flatten_matrices(padded: np.ndarray) -> np.ndarray:
    """Return each matrix of `padded` as one vector, in row-major order."""
    return padded.reshape(len(padded), padded.shape[1] * padded.shape[2])


def compute_num_cp(padded: np.ndarray) -> np.ndarray:
    """Return the number of projective spaces of each matrix in `padded`."""
    return padded.any(axis=2).sum(axis=1)


def compute_dim_cp(padded: np.ndarray) -> np.ndarray:
    """Return the sorted dimensions of the projective spaces in `padded`, followed by zeros."""
    return np.nan_to_num(np.sort(_sum_entries(padded, axis=2) - 1))


def compute_deg_eqs(padded: np.ndarray) -> np.ndarray:
    """Return the sorted total degrees of the equations in `padded`, followed by zeros."""
    return np.nan_to_num(np.sort(_sum_entries(padded, axis=1)))


def compute_dim_h0_amb(padded: np.ndarray) -> np.ndarray:
    """Return the number of monomials of each equation in `padded`.

    The number is the product of C(n + degree, n) over the rows, where n is the row's dimension.
    """
    dimensions = padded.sum(axis=2, keepdims=True, dtype=np.float64) - 1
    monomial_counts = np.ones(padded.shape)
    for degree in range(1, int(padded.max(initial=0)) + 1):
        monomial_counts *= np.where(padded >= degree, (dimensions + degree) / degree, 1)
    return np.rint(monomial_counts.prod(axis=1)) * padded.any(axis=1)


def compute_engineered_features(padded: np.ndarray, target: str) -> dict[str, np.ndarray]:
    """Return the feature groups of `padded` that the study selects for `target`.

    These are `num_cp` and `dim_cp`, plus `dim_h0_amb` for every target other than h11.
    """
    groups = {"num_cp": compute_num_cp(padded)[:, None], "dim_cp": compute_dim_cp(padded)}
    if target != "h11":
        groups["dim_h0_amb"] = compute_dim_h0_amb(padded)
    return groups


def concatenate_features(groups: dict[str, np.ndarray]) -> np.ndarray:
    """Return the columns of all the feature `groups` as one float32 array."""
    return np.hstack(list(groups.values())).astype(np.float32)


def compute_vector_features(padded: np.ndarray) -> dict[str, np.ndarray]:
    """Return the features that have one vector for each matrix in `padded`, by name."""
    return {
        "dim_cp": compute_dim_cp(padded),
        "deg_eqs": compute_deg_eqs(padded),
        "dim_h0_amb": compute_dim_h0_amb(padded),
    }


def compute_scalar_features(padded: np.ndarray) -> dict[str, np.ndarray]:
    """Return the features that have one number for each matrix in `padded`, by name."""
    dimensions = _sum_entries(padded, axis=2) - 1
    degrees = _sum_entries(padded, axis=1)
    space_counts = compute_num_cp(padded)
    equation_counts = padded.any(axis=1).sum(axis=1)
    p1_counts = (dimensions == 1).sum(axis=1)
    statistics = {"min": np.nanmin, "max": np.nanmax, "median": np.nanmedian, "mean": np.nanmean}
    return {
        "num_cp": space_counts,
        "num_eqs": equation_counts,
        "num_cp_1": p1_counts,
        "num_cp_2": (dimensions == 2).sum(axis=1),
        "num_cp_neq1": space_counts - p1_counts,
        "num_over": np.nansum(dimensions - 1, axis=1),
        "num_ex": np.nansum(dimensions + 1, axis=1) - 2 * equation_counts,  # m + d - k
        "rank_matrix": np.linalg.matrix_rank(padded.astype(np.float64)),
        "norm_matrix": np.linalg.norm(padded, axis=(1, 2)),
    } | {
        f"{statistic}_{name}": function(values, axis=1)  # type: ignore[operator]
        for name, values in (("dim_cp", dimensions), ("deg_eqs", degrees))
        for statistic, function in statistics.items()
    }


def _sum_entries(padded: np.ndarray, axis: int) -> np.ndarray:
    """Return the sums along `axis`, with NaN for padding, which sorts last and is not counted."""
    sums = padded.sum(axis=axis)
    return np.where(sums > 0, sums, np.nan)
