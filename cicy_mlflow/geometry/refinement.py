"""Colour refinement on the bipartite graph whose vertices are the rows and columns of a matrix.

The colour of a vertex is the number of vertices on its side that rank below it, so tied vertices
have the same colour.
"""

from typing import NamedTuple

import numpy as np

from cicy_mlflow.geometry.matrix_ops import ONE
from cicy_mlflow.runtime.jit import register_kernel, register_nonallocating_kernel


class AdjacencyLists(NamedTuple):
    """The non-zero entries of all the rows, or of all the columns, indexed by vertex.

    `neighbour_counts` counts them, `neighbours` holds their indices on the opposite side, and
    `entries` holds their values. `keys` is a work buffer for sorting.
    """

    neighbour_counts: np.ndarray
    neighbours: np.ndarray
    entries: np.ndarray
    keys: np.ndarray


@register_kernel
def build_adjacency_lists(matrix: np.ndarray) -> tuple[AdjacencyLists, AdjacencyLists]:
    """Return the adjacency lists of the rows of `matrix`, and those of its columns."""
    row_count, column_count = matrix.shape
    row_lists = _allocate_lists(row_count, column_count)
    column_lists = _allocate_lists(column_count, row_count)
    for row in range(row_count):
        for column in range(column_count):
            entry = matrix[row, column]
            if entry:
                row_slot = row_lists.neighbour_counts[row]
                row_lists.neighbours[row, row_slot] = column
                row_lists.entries[row, row_slot] = entry
                row_lists.neighbour_counts[row] = row_slot + 1
                column_slot = column_lists.neighbour_counts[column]
                column_lists.neighbours[column, column_slot] = row
                column_lists.entries[column, column_slot] = entry
                column_lists.neighbour_counts[column] = column_slot + 1
    return row_lists, column_lists


@register_kernel
def compute_initial_colours(lists: AdjacencyLists) -> np.ndarray:
    """Return the colours that rank the vertices of `lists` by sum, and then by maximum entry."""
    vertex_count = len(lists.neighbour_counts)
    keys = np.empty(vertex_count, np.int64)
    for vertex in range(vertex_count):
        entry_sum = max_entry = 0
        for index in range(lists.neighbour_counts[vertex]):
            entry_sum += lists.entries[vertex, index]
            max_entry = max(max_entry, lists.entries[vertex, index])
        keys[vertex] = entry_sum << 8 | max_entry
    colours = np.zeros(vertex_count, np.int64)
    for vertex in range(vertex_count):
        for other in range(vertex_count):
            colours[vertex] += keys[other] < keys[vertex]  # branchless, for speed
    return colours


@register_kernel
def refine_colours(
    row_lists: AdjacencyLists,
    column_lists: AdjacencyLists,
    row_colours: np.ndarray,
    column_colours: np.ndarray,
) -> int:
    """Refine `row_colours` and `column_colours` in place, until the row colours are stable.

    `row_lists` and `column_lists` describe the graph. Return the lowest colour that several rows
    have, or -1.
    """
    while _find_tied_colour(row_colours) >= 0:
        _update_colours(column_lists, column_colours, row_colours)
        if not _update_colours(row_lists, row_colours, column_colours):
            break
    return _find_tied_colour(row_colours)


@register_kernel
def _allocate_lists(vertex_count: int, max_neighbour_count: int) -> AdjacencyLists:
    buffers = np.empty((3, vertex_count, max_neighbour_count + 1), np.int64)
    return AdjacencyLists(np.zeros(vertex_count, np.int64), buffers[0], buffers[1], buffers[2])


@register_nonallocating_kernel
def _find_tied_colour(colours: np.ndarray) -> int:
    """Return the lowest of `colours` that occurs more than once, or -1."""
    used_colours = 0
    for colour in colours:
        used_colours |= ONE << colour
    for colour in range(1, len(colours)):
        if not used_colours >> colour & 1:
            return colour - 1
    return -1


@register_kernel
def _update_colours(
    lists: AdjacencyLists, colours: np.ndarray, neighbour_colours: np.ndarray
) -> bool:
    """Break ties in `colours` in place, and return whether any colour changed.

    Tied vertices are ranked by their sorted pairs of (neighbour's colour, entry).
    """
    neighbour_counts, neighbours, entries, keys = lists
    for vertex in range(len(colours)):
        for index in range(neighbour_counts[vertex]):
            key = neighbour_colours[neighbours[vertex, index]] << 8 | entries[vertex, index]
            insert_index = index
            while insert_index and keys[vertex, insert_index - 1] > key:
                keys[vertex, insert_index] = keys[vertex, insert_index - 1]
                insert_index -= 1
            keys[vertex, insert_index] = key
        keys[vertex, neighbour_counts[vertex]] = -1  # sentinel
    previous_colours = colours.copy()
    has_changed = False
    for vertex in range(len(colours)):
        for other in range(vertex):
            if previous_colours[other] == previous_colours[vertex]:
                index = 0
                while keys[vertex, index] == keys[other, index] >= 0:
                    index += 1
                if keys[vertex, index] != keys[other, index]:
                    colours[vertex if keys[vertex, index] > keys[other, index] else other] += 1
                    has_changed = True
    return has_changed
