"""The supported dimensions, their Hodge numbers, and the linear relations between those."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple


class HodgeNumbers(NamedTuple):
    """The Hodge and Euler numbers of a threefold.

    `proved` is false if the values assume that one map has maximal rank.
    """

    h11: int
    h21: int
    euler: int
    proved: bool


class FourfoldHodgeNumbers(NamedTuple):
    """The Hodge and Euler numbers of a four-fold.

    `proved` is always false: the formula has been checked widely, but not proved.
    """

    h11: int
    h21: int
    h31: int
    h22: int
    euler: int
    proved: bool


@dataclass(frozen=True)
class Relation:
    """A linear equation: the sum of coefficient x value, plus `constant`, is zero.

    `terms` maps the name of each value to its coefficient.
    """

    terms: Mapping[str, int]
    constant: int = 0

    @property
    def source(self) -> str:
        """Return "euler" if the equation contains the Euler number, and "relation" otherwise."""
        return "euler" if "euler" in self.terms else "relation"

    def can_determine(self, name: str, values: Mapping[str, Any]) -> bool:
        """Return whether `name` is a term of the equation and `values` has all the other terms."""
        return name in self.terms and self.terms.keys() - {name} <= values.keys()

    def solve_for(self, name: str, values: Mapping[str, Any]) -> Any:
        """Return the value of the term `name`, given the `values` of the other terms."""
        partial_sum = sum(
            coefficient * values[term] for term, coefficient in self.terms.items() if term != name
        )
        return -(partial_sum + self.constant) // self.terms[name]


@dataclass(frozen=True, eq=False)
class Dimension:
    """A supported complex dimension. The only instances are `THREEFOLD` and `FOURFOLD`.

    `value` is 3 or 4, and `noun` names such a manifold in messages. `result_class` is the named
    tuple of its exact values, and `relations` are the equations that those values satisfy.
    """

    value: int
    noun: str
    result_class: type[HodgeNumbers] | type[FourfoldHodgeNumbers]
    hodge_names: tuple[str, ...]
    relations: tuple[Relation, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickle to the existing instance, so that `is` also works in a cluster's workers."""
        return _get_dimension, (self.value,)

    @property
    def value_names(self) -> tuple[str, ...]:
        """Return the names of the exact values, which are the fields of `result_class`."""
        return (*self.hodge_names, "euler", "proved")

    def complete_hodge_numbers(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the Hodge numbers that `values` contains or determines, in their usual order.

        `values` may also contain the Euler number.
        """
        all_values = dict(values)
        for relation in self.relations:
            for name in self.hodge_names:
                if name not in all_values and relation.can_determine(name, all_values):
                    all_values[name] = relation.solve_for(name, all_values)
        return {name: all_values[name] for name in self.hodge_names if name in all_values}

    def compute_implied_numbers(self, values: Mapping[str, Any]) -> dict[tuple[str, str], Any]:
        """Return each Hodge number that the other `values` determine, by its name and source."""
        return {
            (name, relation.source): relation.solve_for(name, values)
            for name in self.hodge_names
            for relation in self.relations
            if relation.can_determine(name, values)
        }


THREEFOLD = Dimension(
    3, "threefold", HodgeNumbers, ("h11", "h21"), (Relation({"h11": 2, "h21": -2, "euler": -1}),)
)
FOURFOLD = Dimension(
    4,
    "four-fold",
    FourfoldHodgeNumbers,
    ("h11", "h21", "h31", "h22"),
    (
        Relation({"h11": 6, "h21": -6, "h31": 6, "euler": -1}, 48),
        Relation({"h11": 4, "h21": -2, "h31": 4, "h22": -1}, 44),
        Relation({"h21": 6, "h22": -3, "euler": 2}, 36),  # a combination of the first two
    ),
)
DIMENSIONS = {dimension.value: dimension for dimension in (THREEFOLD, FOURFOLD)}
ALL_HODGE_NUMBERS = FOURFOLD.hodge_names


def _get_dimension(value: int) -> Dimension:
    return DIMENSIONS[value]
