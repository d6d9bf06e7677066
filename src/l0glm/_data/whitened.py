"""X on rows that have been made independent, so that least squares fits a mixed model."""

from dataclasses import dataclass

import numpy as np

from .._base.checks import Floats, Indices, Mask
from .._core.design import callback
from .arrays import read_array
from .kinship import Kinship
from .matrix import Matrix, dense
from .streamed import Singles

# X is whitened as a whole if it has few columns, or few entries and that takes few multiplications.
_FEW_COLUMNS, _FEW_ENTRIES, _FEW_MULTIPLICATIONS = 512, 1 << 23, 4e9
_SAMPLED, _STRONGEST = 64, 256  # columns of a larger X whose spread is found exactly
_BATCH = 64


class Whitening:
    """A root of V⁻¹, reflected and scaled so that it leaves a constant column as it is.

    The intercept then stays the solver's own. Every whitened row has the same `precision`.
    """

    def __init__(self, kinship: Kinship, heritability: float) -> None:
        self.kinship, self.heritability = kinship, heritability
        self._root = kinship.root(heritability)
        ones = self._root.times(np.ones((kinship.n, 1)))[:, 0]
        self.precision = float(np.mean(ones**2))
        mirror = ones / np.sqrt(self.precision) + 1
        self._mirror = mirror / np.linalg.norm(mirror)
        #: what the weighted rows' loglik lacks of the mixed model's
        self.log_jacobian = -(self._root.log_determinant + kinship.n * np.log(self.precision)) / 2

    def _reflected(self, columns: Floats) -> Floats:
        along = np.outer(2 * self._mirror, self._mirror @ columns)
        return np.asarray((along - columns) / np.sqrt(self.precision))

    def times(self, columns: Floats) -> Floats:
        origin = columns[0]  # so that a constant column stays exactly constant
        return np.asarray(self._reflected(self._root.times(columns - origin)) + origin)

    def transposed_times(self, columns: Floats) -> Floats:
        return self._root.transposed_times(self._reflected(columns))


@dataclass
class WhitenedMatrix(Matrix):
    plain: Matrix
    whitening: Whitening

    def columns(self, indices: Indices) -> Floats:
        return self.whitening.times(dense(self.plain.finite_columns(indices)))

    @property
    def own(self) -> Matrix:
        return self.plain.own

    def bad_column_error(self, column: int) -> ValueError:
        return self.plain.bad_column_error(column)

    def rows_without_rise(self, bounded: Mask | None) -> Mask:
        return np.zeros(self.shape[0], bool)  # a Gaussian mean may be anything

    def row_fingerprints(self, rows: int, columns: int) -> Floats:
        return self.plain.row_fingerprints(rows, columns)


class _Passes:
    """Answers a `CallbackDesign` by whitening the vectors and the working set, and not X.

    Products and means are exact. A column's spread would take the whole column whitened, so most
    get their plain spread times a sample's ratio. That only bears on which columns are shortlisted.
    """

    def __init__(self, plain: Matrix, whitening: Whitening) -> None:
        self._plain, self._whitening = plain, whitening

    def columns(self, indices: Indices, rows: slice) -> Floats:
        return self._whitening.times(dense(self._plain.columns(indices)))[rows]

    def _deviations(self, indices: Indices, shares: Floats) -> Floats:
        found = np.empty(len(indices))
        for first in range(0, len(indices), _BATCH):
            columns = self.columns(indices[first : first + _BATCH], slice(None))
            found[first : first + _BATCH] = np.sqrt(shares @ (columns - shares @ columns) ** 2)
        return found

    def moments(self, first: int, count: int, weight: Floats, vector: Floats) -> Floats:
        design, ones, shares = self._plain.design, np.ones(len(weight)), weight / weight.sum()
        rotated = self._whitening.transposed_times(np.column_stack([shares, vector])).T.copy()
        mean, deviation, shift = callback.moments(design, ones, rotated[0])
        product = callback.moments(design, ones, rotated[1])[2] - shift * vector.sum()
        varied = np.flatnonzero(deviation > 0)
        if len(varied) and np.isfinite(deviation).all():
            sample = np.random.default_rng(0).permutation(varied)[:_SAMPLED]
            deviation *= np.median(self._deviations(sample, shares) / deviation[sample])
            # A strong effect's near-copies differ from it by less than that ratio's error.
            strongest = varied[
                np.argsort(-np.abs(product[varied]) / deviation[varied])[:_STRONGEST]
            ]
            deviation[strongest] = self._deviations(strongest, shares)
        return np.array([mean + shift, deviation, product])

    def cross(
        self,
        first: int,
        count: int,
        centre: Floats,
        scale: Floats,
        weight: Floats,
        vectors: Singles,
        with_norms: bool,
    ) -> Singles:
        rotated = self._whitening.transposed_times(vectors.astype(np.float64)).astype(np.float32)
        ones = np.ones(len(weight))
        products = callback.cross(self._plain.design, centre, scale, ones, rotated, False)
        norms = [weight.sum() * (scale > 0)] * with_norms
        return np.vstack([products, *norms], dtype=np.float32)


def whitened(plain: Matrix, whitening: Whitening) -> WhitenedMatrix:
    n, p = plain.shape
    is_cheap = n * p <= _FEW_ENTRIES and whitening.kinship.entries * p <= _FEW_MULTIPLICATIONS
    if p <= _FEW_COLUMNS or is_cheap:
        values = whitening.times(dense(plain.finite_columns(np.arange(p))))
        design = read_array(values, compress=False).design
    else:
        design = callback.CallbackDesign(_Passes(plain, whitening), n, p, p)
    return WhitenedMatrix(design, plain, whitening, **plain.labels())
