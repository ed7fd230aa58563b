"""Exact values for input matrices, and their comparison with the labels in the input."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np

from cicy_mlflow.datasets.manifold_ids import Identities, identify_matrices
from cicy_mlflow.formats.readers.records import Record
from cicy_mlflow.formats.readers.streams import RecordChunk
from cicy_mlflow.geometry.canonical import canonicalize_batch
from cicy_mlflow.geometry.hodge import compute_hodge_numbers
from cicy_mlflow.runtime.console import create_progress_bar, logger

_MAX_LOGGED_RECORDS = 10


class SolvedChunk(NamedTuple):
    """A `chunk` of records with its exact values.

    `is_solved` is false for product manifolds and quotients. `identities` and `values` cover only
    the solved records, and `matrix_ids` has the matrix id of every record.
    """

    chunk: RecordChunk
    is_solved: np.ndarray
    matrix_ids: list[str]
    identities: Identities
    values: dict[str, np.ndarray]

    @property
    def record_ids(self) -> list[str]:
        """Return the id of each record, or its matrix id if the input has none."""
        pairs = zip(self.chunk.records, self.matrix_ids, strict=True)
        return [record.id or matrix_id for record, matrix_id in pairs]

    @property
    def solved_records(self) -> list[Record]:
        """Return the records that are neither product manifolds nor quotients."""
        return list(compress(self.chunk.records, self.is_solved))

    def expand_to_records(self, column: Any) -> list[Any]:
        """Return `column`, which covers the solved records, with None for each other record."""
        expanded = np.full(len(self.matrix_ids), None)
        expanded[self.is_solved] = np.asarray(column, object)
        return expanded.tolist()


class LabelChecker:
    """Compares input labels with computed values, and logs the first records that differ.

    `label_counts` and `mismatch_counts` have one count for each label name.
    """

    def __init__(self) -> None:
        self.label_counts: Counter[str] = Counter()
        self.mismatch_counts: Counter[str] = Counter()
        self._labelled_record_count = 0
        self._mismatched_record_count = 0

    def check_records(
        self, records: Sequence[Record], values: Mapping[str, np.ndarray], row_counts: np.ndarray
    ) -> None:
        """Check the labels of `records`, whose matrices have `values` and `row_counts`."""
        if not records:
            return
        arrays = {**values, "favourable": np.equal(values["h11"], row_counts)}
        columns = {name: np.asarray(array).tolist() for name, array in arrays.items()}
        for index, record in enumerate(records):
            if not record.labels:
                continue
            self._labelled_record_count += 1
            self.label_counts.update(record.labels.keys())
            messages = []
            for name, label in record.labels.items():
                computed = columns[name][index] if name in columns else "none"
                if label != computed and record.parse_label(label) != computed:
                    self.mismatch_counts[name] += 1
                    messages.append(
                        f"the label is {name} = {label!s:.20}, but the computed value is {computed}"
                    )
            if messages:
                self._mismatched_record_count += 1
                if self._mismatched_record_count <= _MAX_LOGGED_RECORDS:
                    logger.warning(f"{record.description}: {'; '.join(messages)}")

    def log_summary(self) -> None:
        """Log how many labelled records contradict the computed values, if any had labels."""
        if self._labelled_record_count:
            logger.log(
                logging.WARNING if self._mismatched_record_count else logging.INFO,
                f"Of {self._labelled_record_count} labelled matrices, "
                f"{self._mismatched_record_count} contradict the computed values.",
            )


def solve_chunks(
    chunks: Iterable[RecordChunk], checker: LabelChecker | None = None
) -> Iterator[SolvedChunk]:
    """Yield each of `chunks` with its exact values, in order, and check labels with `checker`.

    After the last chunk, log the label summary and the numbers of products and quotients.
    """
    checker = checker or LabelChecker()
    product_count = 0
    quotient_count = 0
    with create_progress_bar(None, "Solving", " matrices") as progress:
        for solved in _solve_in_background(chunks):
            checker.check_records(
                solved.solved_records, solved.values, solved.identities.canonical_batch.row_counts
            )
            product_count += int(solved.chunk.is_product.sum())
            quotient_count += int(solved.chunk.is_quotient.sum())
            progress.update(len(solved.matrix_ids))
            yield solved
    checker.log_summary()
    if product_count:
        logger.warning(f"Product manifolds, which get no Hodge numbers: {product_count}.")
    if quotient_count:
        logger.warning(f"Quotients, which get no Hodge numbers: {quotient_count}.")


def _solve_in_background(chunks: Iterable[RecordChunk]) -> Iterator[SolvedChunk]:
    """Solve each chunk in a thread while the next is read; compiled geometry releases the GIL."""
    chunks = iter(chunks)
    # Only the main thread receives signals, and the first chunk may trigger a long compilation.
    yield from map(_solve_chunk, islice(chunks, 1))
    pending: list[Future[SolvedChunk]] = []
    with ThreadPoolExecutor(max_workers=1) as executor:
        for chunk in chunks:
            pending.append(executor.submit(_solve_chunk, chunk))
            if len(pending) > 1:
                yield pending.pop(0).result()
        for future in pending:
            yield future.result()


def _solve_chunk(chunk: RecordChunk) -> SolvedChunk:
    is_solved = ~(chunk.is_product | chunk.is_quotient)
    identities = identify_matrices(chunk.batch[is_solved], chunk.dimension)
    matrix_ids = np.empty(len(chunk.batch), identities.matrix_ids.dtype)
    matrix_ids[is_solved] = identities.matrix_ids
    matrix_ids[~is_solved] = canonicalize_batch(chunk.batch[~is_solved]).compute_matrix_ids()
    values = compute_hodge_numbers(identities.canonical_batch, chunk.dimension)
    return SolvedChunk(chunk, is_solved, matrix_ids.tolist(), identities, values)
