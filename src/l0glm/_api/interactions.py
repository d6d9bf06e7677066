"""Selection among X's columns and all their pairwise products.

The two kinds take turns in the ordinary solver, each with the other's members as mandatory
columns. Only a shortlist of products is ever formed.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from .. import criteria, families
from .._base.checks import Floats, Indices, flag
from .._base.containers import collected
from .._data.arrays import read_array
from .._data.covariates import beside
from .._data.matrix import dense
from .._data.products import Products
from .._report import scores
from .._resample.held_out import predictors
from .._run.pair_screen import PairScreen
from .._run.planner import NO_PENALTY
from .._run.solution import Solution
from .._run.solver import select_model
from .._run.threads import resolve_threads
from .._spec.options import DEFAULTS, FitOptions, check_options, shows_options, updated
from .._spec.problem import Problem
from ..criteria import EAIC, EAICC, Criterion
from ..results import Fit, make_fit

_MOST_LISTED, _LEAST_LISTED, _LISTED_ENTRIES = 2048, 128, 1 << 23  # products on a shortlist
_MOST_ROUNDS = 20
_FAR = 300  # standard deviations from zero, beyond which a plain product is lost in rounding
_SPANNED = 1e-7  # of a product's size: if no more is left beyond its columns, it is rounding
_NO_PAIRS: Indices = np.empty((0, 2), np.intp)
_UNSUPPORTED = {
    "ridge": "the products would escape it",
    "nonnegative": "a product's sign depends on where its columns are centred",
    "start": "it has no values for the products",
    "relaxed": "it is adaptive ridge's, which needs every product in memory",
    "method": "only the local search works without every product in memory",
    "kinship": "use from_formula, with the products that are of interest",
}


@shows_options()
def interactions(
    X: object,
    y: ArrayLike,
    family: str | families.Family = "gaussian",
    *,
    hierarchy: bool = True,
    penalty: criteria.Penalty = "eaicc",
    **fit_options: Unpack[FitOptions],
) -> Fit:
    """Selects among the columns and all their pairwise products, without forming those.

    `Fit.pairs` lists the selected products, which come last in `coef` and are named "a:b".
    `Fit.predict` takes the plain X.

    Parameters
    ----------
    X, y, family, fit_options
        As in `fit`, for one channel. `covariates` take no part in products. `ridge`, `kinship`,
        `nonnegative`, `start`, `relaxed` and `method` are refused.
    hierarchy
        If True, a product must earn its charge beyond its two columns, and then brings them in
        as mandatory ones. If False, it is the product of the centred columns, and enters alone.
    penalty
        As in `fit`. Columns and products are each charged for their own number of candidates.
        `eaicc` and `eaic` share their α equally between the two.
    """
    check_options(fit_options, interactions)
    for name, reason in _UNSUPPORTED.items():
        default, given = dict(DEFAULTS)[name], dict(DEFAULTS | fit_options)[name]
        if given is not default and not (np.isscalar(given) and given == default):
            raise ValueError(f"interactions takes no {name}: {reason}")
    criterion = criteria.resolve(penalty)
    search = _Search(X, collected(y), family, criterion, flag(hierarchy, "hierarchy"), fit_options)
    pairs, seen = _NO_PAIRS, set[bytes]()
    while True:
        seen.add(pairs.tobytes())
        problem, solution = search.select_columns(pairs)
        if len(seen) == _MOST_ROUNDS or not solution.is_valid[0]:
            break
        pairs = search.select_products(problem, solution)
        if pairs.tobytes() in seen:
            break
    return make_fit(problem, search.criterion, solution, "a search over products")


class _Search:
    def __init__(
        self,
        X: object,
        y: object,
        family: object,
        criterion: Criterion,
        hierarchy: bool,
        options: FitOptions,
    ) -> None:
        self._y, self._hierarchy, self._options = y, hierarchy, options
        self._threads = resolve_threads(options.get("n_threads"))
        self._base = base = Problem(X, y, family, options)
        if base.spec.n_channels > 1:
            raise ValueError("interactions takes one channel of y at a time")
        self._own, self._shares = base.matrix.own, base.weight[0] / base.weight[0].sum()
        self._has_constant = base.spec.has_intercept or base.family.has_baseline
        (n, p), encoding = self._own.shape, self._own.encoding
        # Two levels of one factor have no product.
        self._source_of = np.arange(p) if encoding is None else encoding.source_of()
        self._n_pairs = (p * p - int((np.bincount(self._source_of) ** 2).sum())) // 2
        self._n_candidates = float(max(self._n_pairs, 1))
        if options.get("n_candidates") is not None:
            self._n_candidates = max(base.spec.p * (base.spec.p - 1) / 2, 1)
        self._listed = min(max(_LISTED_ENTRIES // n, _LEAST_LISTED), _MOST_LISTED)
        if criterion == NO_PENALTY:
            if self._n_pairs > n:
                raise ValueError(f"penalty=0 asks for {self._n_pairs} products from {n} rows")
            self._listed = self._n_pairs
        self._earlier = _NO_PAIRS
        if isinstance(criterion, (EAIC, EAICC)) and self._n_pairs:
            criterion = replace(criterion, alpha=1 - math.sqrt(1 - criterion.alpha))
        self.criterion, size = criterion, base.spec.sample_sizes(criterion)[0]
        # Where the two kinds are alike, one search can trade a column for a product.
        self._are_alike = (
            not hierarchy
            and criterion.is_constant
            and criterion.constant(size, base.spec.p)
            == criterion.constant(size, self._n_candidates)
        )

    @cached_property
    def _screen(self) -> PairScreen:
        return PairScreen(
            self._own, self._shares, self._has_constant, self._hierarchy, self._threads
        )

    def _room(self, taken: int) -> int | None:
        most = self._base.max_features
        return None if most is None else max(most - taken, 0)

    def _centred(self, pairs: Indices) -> tuple[Floats, Floats, Indices]:
        """The columns in these pairs, a row for each; their origins; and the pairs' places."""
        used, places = np.unique(pairs, return_inverse=True)
        rows = np.array(dense(self._own.finite_columns(used)).T, order="C")
        origins = np.zeros(len(used))
        if self._has_constant:
            origins = rows[:, self._shares.argmax()].copy()  # exact for a constant column
            origins += (rows - origins[:, None]) @ self._shares
        rows -= origins[:, None]
        return rows, origins, places.reshape(-1, 2)

    def select_columns(self, pairs: Indices) -> tuple[Problem, Solution]:
        """Given these products."""
        rows, origins, places = self._centred(pairs)
        mandatory = self._base.spec.blocks.first(self._own.shape[1]).mandatory
        if self._hierarchy:  # any origin gives the same model, so the plainest is reported
            mandatory = np.union1d(mandatory, pairs)
            origins[np.abs(origins) < _FAR * np.sqrt(rows**2 @ self._shares)] = 0
        products = Products(pairs, origins[places], self._n_candidates)
        own: FitOptions = {
            "always_include": mandatory,
            "max_features": self._room(len(pairs)),
            "n_candidates": self._base.spec.p,
        }
        matrix = products.appended_to(self._base.matrix)
        problem = Problem(matrix, self._y, self._base.family, self._options | own)
        problem.spec = replace(problem.spec, products=products)
        return problem, select_model(problem, self.criterion, self._threads)

    def select_products(self, problem: Problem, solution: Solution) -> Indices:
        """Given the columns of this model."""
        pairs, blocks = self._shortlist(problem, solution), self._base.spec.blocks
        if not len(pairs):
            return pairs
        selected = solution.column[scores.selected_entries(problem.spec, solution)]
        given = np.union1d(selected, problem.spec.blocks.first(blocks.n_columns).mandatory)
        values, rivals = self._product_columns(pairs), np.empty(0, np.intp)
        own: dict[str, object] = dict.fromkeys(("always_include", "groups", "covariates"))
        own |= {
            "n_candidates": self._n_candidates,
            "max_features": self._room(int(solution.size[0])),
        }
        if self._are_alike:
            given, rivals = (
                blocks.mandatory,
                np.setdiff1d(range(blocks.n_columns), blocks.mandatory),
            )
            values = np.hstack([dense(self._base.matrix.columns(rivals)), values])
            groups = np.append(blocks.containing(rivals), blocks.n_columns + np.arange(len(pairs)))
            own |= {"groups": groups, "max_features": self._room(0)}
        matrix = beside(
            read_array(values, compress=False),
            dense(self._base.matrix.columns(given)),
            tuple(problem.spec.names_of(given)),
        )
        among = Problem(matrix, self._y, problem.family, updated(self._options, own))
        found = select_model(among, self.criterion, self._threads)
        chosen = np.sort(found.column[scores.selected_entries(among.spec, found)]) - len(rivals)
        return np.asarray(pairs[chosen[chosen >= 0]])

    def _shortlist(self, problem: Problem, solution: Solution) -> Indices:
        """In rising order. It has the model's products, and the best of the earlier lists."""
        if self._n_pairs <= self._listed:
            pairs = np.column_stack(np.triu_indices(self._own.shape[1], 1))
        else:
            assert problem.spec.products is not None
            best = self._screen.best(*_residuals(problem, solution), self._listed)
            pairs = np.unique(np.vstack([problem.spec.products.pairs, self._earlier, best]), axis=0)
            self._earlier = np.vstack([self._earlier, best[: self._listed // 8]])
        return np.asarray(pairs[self._source_of[pairs[:, 0]] != self._source_of[pairs[:, 1]]])

    def _product_columns(self, pairs: Indices) -> Floats:
        """Under hierarchy, what is left of each after regression on its two columns."""
        rows, _, places = self._centred(pairs)
        values = np.empty((len(pairs), rows.shape[1]))
        for first in range(0, len(pairs), _LEAST_LISTED):
            span = slice(first, first + _LEAST_LISTED)
            a, b = rows[places[span, 0]], rows[places[span, 1]]
            values[span] = self._beyond(a * b, a, b) if self._hierarchy else a * b
        return values.T

    def _beyond(self, products: Floats, a: Floats, b: Floats) -> Floats:
        def dot(left: Floats, right: Floats) -> Floats:
            return np.asarray((left * right) @ self._shares)[:, None]

        def without(rows: Floats, others: Floats) -> Floats:
            before, size = dot(rows, rows), dot(others, others)
            rows = rows - others * (dot(rows, others) / np.where(size > 0, size, 1))
            return np.asarray(rows * (dot(rows, rows) > _SPANNED**2 * before))

        if self._has_constant:
            products = without(products, np.ones((1, products.shape[1])))
        return without(without(products, a), without(b, a))


def _residuals(problem: Problem, solution: Solution) -> tuple[Floats, Floats]:
    """The score by predictor and row, and a weight per row that stands for the curvature."""
    eta = next(predictors(problem, [solution], np.arange(problem.matrix.shape[0])))[0]
    kernel, weight = problem.family.kernel(problem.spec.link, problem.response), problem.weight[0]
    _, score, curvature = kernel.derivatives(problem.y[0], weight, eta, np.ones_like(eta))
    is_usable = problem.family.rowwise and (curvature >= 0).all() and curvature.any()
    return score, curvature[0] if is_usable else weight
