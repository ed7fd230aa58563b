"""The Euler number of a complete intersection, Calabi-Yau or not.

The Euler number is the coefficient of prod x^n in prod (1 + x)^(n + 1) * prod L / (1 + L), over the
rows x and the columns L. The product is never expanded: a row's variable is eliminated after its
last column, so the polynomial is a small dense array over the active variables, in mixed radix. No
coefficient is divided, so wrapping 64-bit arithmetic is exact whenever the result fits in 64 bits.
"""

from typing import NamedTuple

import numpy as np

from cicy_mlflow.geometry.matrix_ops import ONE, compute_supports, count_mask_rows, find_lowest_row
from cicy_mlflow.runtime.jit import register_kernel, register_nonallocating_kernel


class _Polynomial(NamedTuple):
    """A dense polynomial. The index of a term is the sum of exponent x stride over the rows.

    `variable_masks` has the variables that divide each term. `quotient` is a work buffer.
    """

    coefficients: np.ndarray
    variable_masks: np.ndarray
    quotient: np.ndarray
    strides: np.ndarray


@register_kernel
def compute_euler_number(matrix: np.ndarray, space_dimensions: np.ndarray, rows: int) -> int:
    """Return the Euler number of the variety that `matrix` defines in the mask `rows`.

    Its equations are the columns whose supports lie within `rows`. `space_dimensions` holds the
    dimension of each row's projective space.
    """
    supports = compute_supports(matrix)
    order, rows_by_step, max_term_count = compute_elimination_order(
        supports, space_dimensions, rows
    )
    polynomial = _Polynomial(
        np.empty(max_term_count, np.int64),
        np.empty(max_term_count, np.int64),
        np.empty(max_term_count, np.int64),
        np.zeros(len(matrix), np.int64),
    )
    polynomial.coefficients[0] = 1
    polynomial.variable_masks[0] = 0
    term_count = ONE
    unused_rows = rows
    for step, column in enumerate(order):
        new_rows = supports[column] & unused_rows
        unused_rows &= ~new_rows
        while new_rows:
            row = find_lowest_row(new_rows)
            term_count = _add_variable(polynomial, term_count, row, space_dimensions[row])
            new_rows &= new_rows - 1
        _apply_equation(polynomial, term_count, matrix, column, supports[column])
        finished_rows = rows_by_step[step]
        while finished_rows:
            row = find_lowest_row(finished_rows)
            term_count = _eliminate_variable(polynomial, term_count, row, space_dimensions[row])
            finished_rows &= finished_rows - 1
    return polynomial.coefficients[0] * _count_monomials(space_dimensions, unused_rows)


@register_nonallocating_kernel
def _count_monomials(space_dimensions: np.ndarray, rows: int) -> int:
    """Return the product of n + 1 over `rows`, which is also the Euler number of their spaces."""
    product = 1
    while rows:
        product *= space_dimensions[find_lowest_row(rows)] + 1
        rows &= rows - 1
    return product


@register_kernel
def compute_elimination_order(
    supports: np.ndarray, space_dimensions: np.ndarray, rows: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Order the columns whose `supports` lie in the mask `rows`, so that few rows are active.

    Return that order, the mask of the rows that each step eliminates, and the maximum number of
    terms for projective spaces of `space_dimensions`.
    """
    order = np.empty(len(supports), np.int64)
    step_count = 0
    for column in range(len(supports)):
        if not supports[column] & ~rows:
            order[step_count] = column
            step_count += 1
    # The order is built in reverse, so a step eliminates the rows that no later step uses.
    rows_by_step = np.empty(step_count, np.int64)
    later_rows = 0
    for step in range(step_count - 1, -1, -1):
        best_index = 0
        min_cost = 99  # exceeds any cost, since a mask has 64 bits
        for index in range(step + 1):
            support = supports[order[index]]
            cost = count_mask_rows(support & ~later_rows) - count_mask_rows(support & later_rows)
            if cost < min_cost:
                best_index = index
                min_cost = cost
        order[step], order[best_index] = order[best_index], order[step]
        rows_by_step[step] = supports[order[step]] & ~later_rows
        later_rows |= supports[order[step]]
    max_term_count = 1
    active_rows = 0
    for step in range(step_count):
        active_rows |= supports[order[step]]
        max_term_count = max(max_term_count, _count_monomials(space_dimensions, active_rows))
        active_rows &= ~rows_by_step[step]
    return order[:step_count], rows_by_step, max_term_count


@register_nonallocating_kernel
def _add_variable(polynomial: _Polynomial, term_count: int, row: int, n: int) -> int:
    """Add the variable of `row`, with degree up to `n`, and return the new term count."""
    coefficients, variable_masks, _, strides = polynomial
    strides[row] = term_count
    for term in range(term_count, term_count * (n + 1)):
        coefficients[term] = 0
        variable_masks[term] = variable_masks[term - term_count] | ONE << row
    return term_count * (n + 1)


@register_nonallocating_kernel
def _apply_equation(
    polynomial: _Polynomial, term_count: int, matrix: np.ndarray, column: int, support: int
) -> None:
    """Replace P by L Q, where L is the class of `column` and Q = P / (1 + L) = P - L Q."""
    coefficients, variable_masks, quotient, strides = polynomial
    for term in range(term_count):
        product = 0
        rows = variable_masks[term] & support
        while rows:
            row = find_lowest_row(rows)
            rows &= rows - 1
            product += matrix[row, column] * quotient[term - strides[row]]
        quotient[term] = coefficients[term] - product
        coefficients[term] = product


@register_nonallocating_kernel
def _eliminate_variable(polynomial: _Polynomial, term_count: int, row: int, n: int) -> int:
    """Multiply by (1 + x)^(n + 1), keep the coefficient of x^n, and return the new term count."""
    coefficients, variable_masks, _, strides = polynomial
    stride = strides[row]
    new_term_count = 0
    for start in range(0, term_count, stride * (n + 1)):
        for term in range(start, start + stride):
            total = 0
            binomial = 1
            for power in range(n + 1):
                binomial = binomial * (n + 1 - power) // (power + 1)
                total += binomial * coefficients[term + power * stride]
            coefficients[new_term_count] = total
            variable_masks[new_term_count] = variable_masks[term]
            new_term_count += 1
    for other_row in range(len(strides)):
        if strides[other_row] > stride:
            strides[other_row] //= n + 1
    return new_term_count
