"""Which of a formula's terms lie below which, and its columns made blind to their origins."""

import pickle
from dataclasses import replace
from itertools import combinations

import numpy as np

from .._base.checks import Floats
from .arrays import read_array
from .matrix import Matrix, dense

_SPANNED = 1e-9  # of a column's size: if no more is left beyond the lower terms, it is rounding


def lower_terms(matrix: Matrix) -> list[list[int]]:
    """For each term, the others whose factors it has too."""
    assert matrix.encoding is not None and matrix.encoding.formula is not None
    spec = pickle.loads(matrix.encoding.formula)
    terms = [
        sorted(factor.expr for factor in term.factors)
        for term, own in spec.term_indices.items()
        if own and str(term) != "1"
    ]
    numbers = {tuple(term): number for number, term in enumerate(terms)}
    return [
        [
            numbers[part]
            for size in range(1, len(term))
            for part in combinations(term, size)
            if part in numbers
        ]
        for term in terms
    ]


def beyond_lower_terms(
    matrix: Matrix, lower: list[list[int]], weight: Floats, has_constant: bool
) -> Matrix:
    """Each interaction's residual on its lower terms. A hierarchical model spans the same."""
    assert matrix.encoding is not None
    source_of, root = matrix.encoding.source_of(), np.sqrt(weight)[:, None]
    values = np.asfortranarray(dense(matrix.finite_columns(np.arange(matrix.shape[1]))))
    means = has_constant * (weight @ values) / weight.sum()
    for term in sorted(range(len(lower)), key=lambda term: len(lower[term])):
        if not lower[term]:
            continue
        own, below = source_of == term, np.isin(source_of, lower[term])
        columns, basis = values[:, own] - means[own], values[:, below] - means[below]
        basis /= np.maximum(np.linalg.norm(root * basis, axis=0), np.finfo(float).tiny)
        left = columns - basis @ np.linalg.lstsq(root * basis, root * columns)[0]
        sizes = [np.linalg.norm(root * each, axis=0) for each in (left, values[:, own])]
        values[:, own], means[own] = left * (sizes[0] > _SPANNED * sizes[1]), 0
    return replace(read_array(values, compress=False), **matrix.labels())
