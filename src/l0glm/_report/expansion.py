"""One channel of a fit at its data, and the quadratic model of its deviance there.

With H half the Hessian and V its inverse, dropping the coefficients J while the others adjust
moves all of them by V[:, J] inverse(V[J, J]) θ[J], and raises the deviance by Wald's statistic
θ[J]' inverse(V[J, J]) θ[J].
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from .._base.checks import Floats, Indices
from .._core.inference.derivatives import Derivatives
from .._core.solve.report import weak_prior
from .._run.solution import Solution
from .._spec.problem import Problem

_MOST_INFLATION = 1e4  # of a variance by collinearity, beyond which a downdate would cancel


class FittedChannel:
    """The predictor of a channel's model, and the family's derivatives at it."""

    def __init__(self, problem: Problem, channel: int, solution: Solution, number: int) -> None:
        """`number` is the channel's in `solution`."""
        entries = np.flatnonzero(solution.channel == number)  # the intercept's is the first
        self.problem, self.channel, self.constant = problem, channel, solution.coef[entries[0]]
        entries = entries[1:][solution.coef[entries[1:]].any(axis=1)]
        entries = entries[solution.column[entries].argsort()]
        self.columns: Indices = solution.column[entries]  #: those with a nonzero coefficient
        self.coef, self.diverges = solution.coef[entries], solution.diverges[entries]
        self.values = problem.matrix.finite_columns(self.columns)
        eta = (self.values @ self.coef + self.constant).T
        if problem.offset is not None:
            eta = eta + self.own(problem.offset)
        self.eta: Floats = np.ascontiguousarray(eta)  #: width × n
        self.derivatives = Derivatives(problem.task, channel)
        self.deviance = self.derivatives.move_to(self.eta)

    def own(self, values: Floats) -> Floats:
        """From one row per channel, or one for all."""
        return np.asarray(values[self.channel % len(values)])


def by_rows(values: Floats | sparse.csc_array) -> Floats:
    """A new dense array with a row for each column."""
    return np.array(values.T if isinstance(values, np.ndarray) else values.T.toarray(), order="C")


class Expansion:
    """Coefficients are standardised, and lie column by column after any constant's.

    A change in the predictors is a row of width · n numbers.
    """

    def __init__(self, fitted: FittedChannel) -> None:
        self.fitted, self.derivatives = fitted, fitted.derivatives
        problem, derivatives = fitted.problem, fitted.derivatives
        self.width, self.n = fitted.eta.shape
        self.weight, self.score = derivatives.row_weights(), derivatives.score().ravel()
        is_held = problem.spec.is_bounded and not fitted.constant.any()
        #: whether `basis` starts with a constant; thresholds and baseline hazards are profiled out
        self.first = int(problem.spec.has_intercept and not (derivatives.is_coupled or is_held))
        self.is_centred = bool(self.first) or derivatives.is_coupled

        columns, shares = by_rows(fitted.values), fitted.own(problem.weight)
        shares = shares / shares.sum()
        self.centre = columns @ shares * self.is_centred
        columns -= self.centre[:, None]
        self.scale = np.sqrt(columns**2 @ shares)
        self.basis = np.ones((self.first + len(columns), self.n))
        np.divide(columns, self.scale[:, None], out=self.basis[self.first :])
        self.theta = np.zeros(len(self.basis) * self.width)  #: with the constant's left at zero
        self.theta[self.first * self.width :] = (fitted.coef * self.scale[:, None]).ravel()

        self.changes = self.as_changes(self.basis)
        hessian = self.curve(self.changes) @ self.changes.T
        if fitted.diverges.any():
            tamed = np.append(np.zeros(self.first), fitted.diverges).repeat(self.width)
            hessian += np.diag(tamed * weak_prior() * derivatives.smallness)
        self.hessian = hessian
        self.variance: Floats = np.linalg.inv(hessian)  #: at unit dispersion

    def as_changes(self, columns: Floats) -> Floats:
        """One for each coefficient of these columns."""
        if self.width == 1:
            return columns
        changes = np.eye(self.width)[:, :, None] * columns[:, None, None]
        return changes.reshape(len(columns) * self.width, self.width * self.n)

    def curve(self, changes: Floats) -> Floats:
        stacked = changes.reshape(len(changes), self.width, self.n)
        return self.derivatives.curve(stacked).reshape(changes.shape)

    def split_score(self, changes: Floats) -> Floats:
        return self.derivatives.split_score(changes.reshape(len(changes), self.width, self.n))

    def split_information(self, changes: Floats) -> Floats:
        """Each row's part of the curvature along each change."""
        curved = self.curve(changes)
        if self.derivatives.is_coupled:  # less what the thresholds or the baseline take up
            changes = curved / np.maximum(self.weight, np.finfo(float).tiny)
        parts: Floats = (curved * changes).reshape(len(changes), self.width, self.n).sum(axis=1)
        return parts

    def by_cluster(self, parts: Floats) -> Floats:
        """Sums over rows, for the clusters that are present."""
        problem = self.fitted.problem
        assert problem.cluster is not None
        size = int(problem.cluster.max()) + 1
        sums = np.array([np.bincount(problem.cluster, row, size) for row in parts])
        present = np.bincount(problem.cluster, self.fitted.own(problem.weight)) > 0
        return sums.reshape(len(parts), size)[:, present]

    @cached_property
    def repeats(self) -> Floats:
        """How many observations each row stands for."""
        problem = self.fitted.problem
        present = self.fitted.own(problem.weight) > 0
        return present * (1.0 if problem.frequency is None else problem.frequency)

    def sandwich(self) -> tuple[Floats, Floats]:
        """The covariance from the scores of clusters or rows, as the core's `Sandwich` has it; and
        each coefficient's degrees of freedom, from how evenly those share its information."""
        directions = self.variance @ self.changes
        influence, parts = self.split_score(directions), self.split_information(directions)
        if self.fitted.problem.cluster is None:
            count, roots = self.repeats.sum(), np.sqrt(np.maximum(self.repeats, 1))
            whole, influence, parts = parts.sum(axis=1), influence / roots, parts / roots
        else:
            influence, parts = self.by_cluster(influence), self.by_cluster(parts)
            count, whole = influence.shape[1], parts.sum(axis=1)
        freedom = np.maximum(whole**2 / (parts**2).sum(axis=1) - 1, 1)
        return count / (count - 1) * influence @ influence.T, freedom

    def in_units(self, covariance: Floats) -> Floats:
        """As columns × columns × width × width in X's units, with the intercept's first."""
        count, first = len(self.scale), self.first
        to_units = np.full((1 + count, len(self.basis)), 0.0 if first else np.nan)
        to_units[1:] = np.eye(count, len(self.basis), first) / self.scale[:, None]
        if first:
            to_units[0] = np.append(1, -self.centre / self.scale)
        to_units[1:][self.fitted.diverges] = np.nan
        whole = np.kron(to_units, np.eye(self.width)) if self.width > 1 else to_units
        shape = (1 + count, self.width) * 2
        return np.asarray((whole @ covariance @ whole.T).reshape(shape).swapaxes(1, 2))


class Terms:
    """What dropping each of some blocks would do, by the quadratic model."""

    def __init__(self, expansion: Expansion, blocks: Indices) -> None:
        self.expansion, self.blocks = expansion, blocks
        own = np.full(len(expansion.basis), -1)
        own[expansion.first :] = expansion.fitted.problem.spec.blocks.containing(
            expansion.fitted.columns
        )
        self.block_of = own  #: per row of the basis
        own = own.repeat(expansion.width)
        self.members = blocks[:, None] == own  #: terms × coefficients
        self._together = own[:, None] == own
        self._precision = np.linalg.inv(expansion.variance * self._together)
        pulls = self.members * (self._precision @ expansion.theta)
        self.wald: Floats = pulls @ expansion.theta  #: at unit dispersion
        #: each term's part of the predictors, which the others cannot make up for
        self.effects: Floats = pulls @ expansion.variance @ expansion.changes

    def wald_under(self, covariance: Floats) -> Floats:
        precision = np.linalg.pinv(covariance * self._together, 1e-14, hermitian=True)
        return np.asarray(self.members @ (precision @ self.expansion.theta * self.expansion.theta))

    def variance_without(self, term: int) -> Floats:
        hessian, variance, own = self.expansion.hessian, self.expansion.variance, self.members[term]
        if (hessian.diagonal() * variance.diagonal()).max(initial=0) < _MOST_INFLATION:
            part = variance[:, own]
            return np.asarray(variance - part @ self._precision[own][:, own] @ part.T)
        others, found = np.ix_(~own, ~own), np.zeros_like(variance)
        found[others] = np.linalg.inv(hessian[others])
        return found

    def losses(self) -> Floats:
        """The rise in the deviance itself, with one more Newton step for the other terms.

        It is NaN where that step is too long to trust.
        """
        expansion, fitted = self.expansion, self.expansion.fitted
        derivatives, losses = expansion.derivatives, np.where(self.wald > 0, np.nan, 0)
        if derivatives.is_quadratic:
            return self.wald.copy()
        for term, effect in enumerate(self.effects):
            rise = derivatives.move_to(fitted.eta - effect.reshape(fitted.eta.shape))
            if 0 < (rise := rise - fitted.deviance) < np.inf:
                gradient = expansion.changes @ derivatives.score().ravel()
                fall = gradient @ self.variance_without(term) @ gradient
                losses[term] = rise - fall if 4 * fall < rise else np.nan
        derivatives.move_to(fitted.eta)
        return losses

    def contributions(self) -> Floats:
        """Terms × rows: the parts of each term's score in the model without it."""
        expansion = self.expansion
        return expansion.split_score(self.effects) + expansion.split_information(self.effects)
