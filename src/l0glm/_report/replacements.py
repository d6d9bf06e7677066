"""What every block of X would gain in the place of a member, from one product with X.

Let the model leave the share s of a column's square, and let u be the column's score. Let t be its
product with the unit vectors that a member alone spans, and e the member's effect along them. In
that member's place, the column gains (u + t'e)² / (s + t't).

That is exact, to single precision, for single columns and one predictor with independent rows.
Elsewhere it ranks the blocks, and the leading ones are measured under the true curvature.
"""

from typing import NamedTuple

import numpy as np

from .._base.checks import Floats, Indices
from .._core.inference.products import products
from .expansion import Terms, by_rows

_LEAST_SHARE = 1e-5  # of a column's square, that single precision resolves
_MOST_PRECISE = 3e3  # a member's gain over its share, for single precision to order its rivals
_MOST_MEASURED = 200  # blocks for each member
_BATCH = 1 << 22  # numbers


class Gains(NamedTuple):
    """Per block."""

    gain: Floats  #: the fall in the deviance, over the dispersion
    likeness: Floats  #: the share of the member's effect that it reproduces


class Replacements:
    def __init__(self, terms: Terms, dispersion: float, threads: int) -> None:
        expansion, problem = terms.expansion, terms.expansion.fitted.problem
        self._terms, self._problem, self._dispersion = terms, problem, dispersion
        basis, weight, block_of = expansion.basis, expansion.weight, terms.block_of
        theta = expansion.theta.reshape(len(basis), expansion.width)
        score = expansion.score.reshape(expansion.width, -1)
        self._is_plain = expansion.width == 1 and not expansion.derivatives.is_coupled
        variance = expansion.variance
        if expansion.derivatives.is_coupled:
            basis, block_of = np.vstack([basis, np.ones(expansion.n)]), np.append(block_of, -1)
            theta = np.append(theta, [[0]], axis=0)
        elif expansion.width > 1:  # the predictors become uncorrelated on average
            constants = expansion.as_changes(np.ones((1, expansion.n)))
            root = np.linalg.cholesky(expansion.curve(constants) @ constants.T / weight.sum())
            theta, score = theta @ root, np.linalg.solve(root, score)
        if not self._is_plain:
            gram = basis * weight @ basis.T
            variance = np.linalg.inv(gram + 1e-12 * np.diag(gram.diagonal()))

        factor, unit = np.linalg.cholesky((variance + variance.T) / 2), dispersion**-0.5
        vectors = np.concatenate([factor.T @ basis * weight, score * unit])
        found = products(problem.matrix.design, weight, vectors, expansion.is_centred, threads)
        along, self._scores = found[: len(basis)], found[len(basis) :]
        self._left = 1 - np.einsum("ij,ij->j", along, along)
        whiten = np.linalg.inv(np.linalg.cholesky(variance * (block_of[:, None] == block_of)))
        self._along = (whiten @ factor).astype(np.float32) @ along
        self._effects, self._block_of = whiten @ theta * unit, block_of

    def of(self, term: int, *, precise: bool = False) -> Gains:
        blocks, own = self._problem.spec.blocks, self._terms.blocks[term]
        rows = self._block_of == own
        along, effects = self._along[rows].astype(float), self._effects[rows]
        square = np.maximum(self._left + np.einsum("ij,ij->j", along, along), _LEAST_SHARE)
        shared = effects.T @ along
        pull = shared + self._scores
        if self._problem.bounded is not None:
            pull *= (pull > 0) | ~self._problem.bounded
        gain = np.einsum("ij,ij->j", pull, pull) / square
        likeness = np.einsum("ij,ij->j", shared, shared) / (square * (effects**2).sum() + 1e-300)
        if blocks.group_of is None:
            wald = max(self._terms.wald[term] / self._dispersion, 1)
            is_precise = self._is_plain and wald < _MOST_PRECISE * square[own]
            is_precise &= self._problem.mixed is None  # whose columns' spreads may be approximate
            if is_precise and not precise:
                return Gains(gain, likeness)
            reach = gain
        else:  # a group gains at least what its best column does, and seldom more than all do
            by_column, reach = Gains(gain, likeness), np.bincount(blocks.group_of, gain)
            gain, likeness = np.zeros((2, len(reach)))
            np.maximum.at(gain, blocks.group_of, by_column.gain)
            np.maximum.at(likeness, blocks.group_of, by_column.likeness)
        rivals = np.flatnonzero(reach > 0.8 * gain[own] - 10)
        rivals = np.union1d(rivals[np.argsort(-reach[rivals])[:_MOST_MEASURED]], [own])
        lengths = blocks.lengths()[rivals]
        for length in np.unique(lengths).tolist():
            alike = rivals[lengths == length]
            step = _BATCH // (length * self._terms.effects.shape[1] * len(self._scores)) + 1
            for batch in np.split(alike, range(step, len(alike), step)):
                gain[batch], likeness[batch] = self._measure(term, batch)
        return Gains(gain, likeness)

    def _measure(self, term: int, rivals: Indices) -> Gains:
        """Of blocks of one length, in double precision."""
        terms, expansion, problem = self._terms, self._terms.expansion, self._problem
        columns = problem.spec.blocks.columns_of(rivals)
        values = by_rows(problem.matrix.columns(columns))
        weight = expansion.weight / expansion.weight.sum()
        sizes = np.sqrt(values**2 @ weight)
        values -= (values @ weight * expansion.is_centred)[:, None]
        spreads = np.sqrt(values**2 @ weight)
        values /= np.where(spreads > 1e-14 * sizes, spreads, np.inf)[:, None]
        changes = expansion.as_changes(values)
        slopes = expansion.curve(changes) @ expansion.changes.T @ terms.variance_without(term)
        changes -= slopes @ expansion.changes
        shape = len(rivals), -1, changes.shape[1]
        changes, curved = changes.reshape(shape), expansion.curve(changes).reshape(shape)
        squares = changes @ curved.mT + 1e-17 * expansion.weight.sum() * np.eye(changes.shape[1])
        shared = curved @ terms.effects[term]
        pulls = np.stack([shared + changes @ expansion.score, shared], axis=2)
        if problem.bounded is not None and len(columns) == len(rivals):
            pulls[problem.bounded[columns] & (pulls[:, 0, 0] < 0), :, 0] = 0
        gain, explained = (pulls * np.linalg.solve(squares, pulls)).sum(axis=1).T
        return Gains(gain / self._dispersion, explained / (terms.wald[term] + 1e-300))
