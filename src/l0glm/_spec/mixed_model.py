"""The linear mixed model: its heritability by restricted maximum likelihood, and X under it."""

import numpy as np

from .. import families
from .._base.checks import Floats, Indices
from .._data.kinship import Kinship, read_kinship
from .._data.matrix import Matrix, dense
from .._data.whitened import WhitenedMatrix, Whitening, whitened
from .options import FitOptions

_GRID = 11  # values that are tried first, since there may be several optima
_FLAT = 1e-7  # differences in −2 loglik that are rounding


class MixedModel:
    """y has covariance σ²(hK + (1 − h)I). By default h is that of the mandatory columns alone."""

    def __init__(
        self,
        matrix: Matrix,
        kinship: object,
        y: Floats,
        intercept: bool,
        mandatory: Indices,
        heritability: float | None,
    ) -> None:
        self._y, self._intercept = y, intercept
        if isinstance(matrix, WhitenedMatrix):
            self._plain, self._kinship = matrix.plain, matrix.whitening.kinship
        else:
            self._plain, self._kinship = matrix, read_kinship(kinship, len(y))
            if heritability is None:
                heritability = self.heritability_of(mandatory)
            matrix = whitened(matrix, Whitening(self._kinship, heritability))
        self.matrix, self.whitening = matrix, matrix.whitening

    def heritability_of(self, columns: Indices) -> float:
        """With these columns as fixed effects. It is 0 where the data cannot tell."""
        values = dense(self._plain.finite_columns(columns))
        return _restricted_estimate(self._kinship, values, self._y, self._intercept)


def check_mixed_model(
    family: families.Family, link: str, channels: int, options: FitOptions
) -> None:
    if not family.is_normal or link != "identity":
        raise ValueError(
            f"kinship needs the gaussian family with the identity link, not {family.name} with "
            f"{link}: pass each row's family or line as cluster instead"
        )
    if channels > 1:
        raise ValueError("kinship takes one trait at a time, since each has its own heritability")
    for name in ("weights", "frequency", "cluster", "dispersion"):
        if options.get(name) is not None:
            raise ValueError(
                f"{name} cannot be combined with kinship, which alone sets the rows' variances "
                "and their dependence"
            )


def _restricted_estimate(kinship: Kinship, columns: Floats, y: Floats, intercept: bool) -> float:
    from scipy.linalg import orth
    from scipy.optimize import minimize_scalar

    if intercept:
        columns = np.column_stack([np.ones(len(y)), columns - columns[0]])
    columns = columns[:, columns.any(axis=0)]
    basis = orth(columns / np.linalg.norm(columns, axis=0)) if columns.size else columns
    residual, freedom = y - basis @ (basis.T @ y), len(y) - basis.shape[1]
    if freedom < 2 or (size := np.linalg.norm(residual)) <= 1e-13 * np.linalg.norm(y):
        return 0.0
    grams = kinship.grams(np.column_stack([basis, residual / size]))

    def deviance(heritability: float) -> float:
        """log |V| + log |XᵀV⁻¹X| + (n − k) log(yᵀPy), up to a constant."""
        gram, log_determinant = grams(heritability)
        logs = 2 * np.log(np.linalg.cholesky(gram).diagonal())
        return float(log_determinant + logs[:-1].sum() + freedom * logs[-1])

    grid = np.linspace(0, kinship.most_heritability, _GRID)
    values = np.array([deviance(h) for h in grid])
    best = int(np.argmax(values <= values.min() + _FLAT))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, _GRID - 1)]
    found = minimize_scalar(deviance, bounds=bounds, method="bounded", options={"xatol": 1e-8})
    return float(found.x if found.fun < values[best] - _FLAT else grid[best])
