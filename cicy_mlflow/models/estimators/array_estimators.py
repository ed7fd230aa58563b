"""Fitted shallow estimators as plain arrays.

They need neither a pickle nor scikit-learn, so a saved model outlives that library's versions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

_CHUNK_SIZE = 512  # bounds the (samples x support vectors) and (samples x trees) temporaries


@dataclass(frozen=True)
class Affine:
    """A linear model with the coefficients `weights` and the intercept `bias`."""

    weights: np.ndarray
    bias: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Return an output for each sample of the features `x`."""
        return x.astype(np.float64) @ self.weights + self.bias


@dataclass(frozen=True)
class Perceptron:
    """A multilayer perceptron with ReLU activations.

    `widths` are the layer sizes, starting with the input. `weights` and `biases` are those of all
    the layers, each flattened into one vector.
    """

    widths: np.ndarray
    weights: np.ndarray
    biases: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Return an output for each sample of the features `x`."""
        weights = np.split(self.weights, np.cumsum(self.widths[:-1] * self.widths[1:])[:-1])
        biases = np.split(self.biases, np.cumsum(self.widths[1:])[:-1])
        for depth, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
            x = (np.maximum(x, 0) if depth else x) @ weight.reshape(-1, len(bias)) + bias
        return x[:, 0]


@dataclass(frozen=True)
class GaussianExpansion:
    """The sum of `bias` and of Gaussians around `centres`, with `weights` and one `gamma`."""

    centres: np.ndarray
    weights: np.ndarray
    gamma: np.ndarray
    bias: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Return an output for each sample of the features `x`."""
        kernels = (
            compute_gaussian_kernel(chunk, self.centres, float(self.gamma))
            for chunk in _split_chunks(x)
        )
        return np.concatenate([kernel @ self.weights for kernel in kernels]) + self.bias


@dataclass(frozen=True)
class Trees:
    """A sum of regression trees and `bias`, with the nodes of all the trees concatenated.

    `roots` has the root index of each tree. For each node, `children` has the left and the right
    child, `features` and `thresholds` the split condition, and `values` the output. A leaf is its
    own child.
    """

    roots: np.ndarray
    children: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray
    bias: np.ndarray

    @classmethod
    def from_arrays(cls, trees: Sequence[tuple[np.ndarray, ...]], bias: float) -> Trees:
        """Return the sum of `trees` and `bias`.

        Each tree is a tuple of per-node arrays: (is_leaf, left, right, feature, threshold, value).
        """
        sizes = [len(tree[0]) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        is_leaf, left, right, features, thresholds, values = map(
            np.hstack, zip(*trees, strict=True)
        )
        children = np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None]
        leaves = np.flatnonzero(is_leaf)
        children[leaves] = leaves[:, None]
        features[leaves] = 0
        indices = (array.astype(np.int32) for array in (roots, children, features))
        return cls(*indices, thresholds, values, np.asarray(bias))  # type: ignore[call-arg]

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Return an output for each sample of the features `x`."""
        return (
            np.concatenate([self._sum_leaf_values(chunk) for chunk in _split_chunks(x)]) + self.bias
        )

    def _sum_leaf_values(self, x: np.ndarray) -> np.ndarray:
        nodes = np.repeat(self.roots, len(x))
        active = np.arange(len(nodes))
        while len(active):
            parents = nodes[active]
            goes_right = x[active % len(x), self.features[parents]] > self.thresholds[parents]
            children = self.children[parents, goes_right.view(np.int8)]
            nodes[active] = children
            active = active[children != parents]
        return self.values[nodes].reshape(-1, len(x)).sum(axis=0)


Estimator = Affine | Perceptron | GaussianExpansion | Trees

# Part of the model format: for each `form`, its class and the key of each field, in field order.
_STORED_FORMS: dict[str, tuple[type[Estimator], tuple[str, ...]]] = {
    "Affine": (Affine, ("weights", "bias")),
    "Perceptron": (Perceptron, ("widths", "weights", "biases")),
    "GaussianExpansion": (GaussianExpansion, ("centres", "weights", "gamma", "bias")),
    "Trees": (Trees, ("roots", "children", "features", "thresholds", "values", "bias")),
}


def serialize_estimator(estimator: Estimator) -> dict[str, Any]:
    """Return the entries of the npz file that stores `estimator`."""
    (form,) = (form for form, (cls, _) in _STORED_FORMS.items() if isinstance(estimator, cls))
    arrays = [getattr(estimator, field.name) for field in fields(estimator)]
    return {"form": form, **dict(zip(_STORED_FORMS[form][1], arrays, strict=True))}


def deserialize_estimator(entries: Mapping[str, np.ndarray]) -> Estimator:
    """Return the estimator that the npz `entries` store."""
    estimator_class, keys = _STORED_FORMS[str(entries["form"])]
    return estimator_class(*(entries[key] for key in keys))


def compute_gaussian_kernel(x: np.ndarray, y: np.ndarray, gamma: float) -> np.ndarray:
    """Return exp(-`gamma` * squared distance) between each sample of `x` and each of `y`."""
    x = x.astype(np.float64)
    y = y.astype(np.float64)
    exponent = (2 * gamma * x) @ y.T
    exponent -= gamma * (x * x).sum(axis=1)[:, None]
    exponent -= gamma * (y * y).sum(axis=1)
    # The lower bound avoids subnormal numbers, on which arithmetic is a hundred times slower.
    return np.exp(np.clip(exponent, -60, 0, out=exponent), out=exponent)


def _split_chunks(x: np.ndarray) -> list[np.ndarray]:
    return np.split(x, range(_CHUNK_SIZE, len(x), _CHUNK_SIZE))
