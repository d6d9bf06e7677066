"""The main entry points."""

from collections.abc import Iterable
from typing import Any, Literal, cast

from numpy.typing import ArrayLike

from .. import criteria, families
from .._base.checks import flag
from .._base.containers import is_dask_array
from .._run.progress import Progress
from .._run.solver import select_model
from .._run.threads import resolve_threads
from .._spec.problem import Problem, check_options
from ..results import Fit, make_fit


def fit(
    X: Any,
    y: ArrayLike,
    family: str | families.Family = "gaussian",
    *,
    link: str | None = None,
    penalty: criteria.Penalty = "eaicc",
    intercept: bool = True,
    nonnegative: ArrayLike = False,
    weights: ArrayLike | None = None,
    frequency: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    dispersion: ArrayLike | None = None,
    always_include: ArrayLike | Iterable[int | str] | None = None,
    groups: ArrayLike | None = None,
    shared_support: bool = False,
    max_features: int | None = None,
    n_candidates: float | None = None,
    start: ArrayLike | None = None,
    relaxed: bool = True,
    method: Literal["auto", "adaptive_ridge"] = "auto",
    gamma: float = 2.0,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Selects the columns that minimise −2 loglik + penalty, and fits them.

    Parameters
    ----------
    X
        n rows by p columns: an array of any real or bool dtype and order, a SciPy sparse matrix,
        a data frame, a memmap or a Dask array. It is never modified.
    y
        Length n, or n × m for m channels. Binomial: 0/1, any two labels, or proportions with
        `weights` as trials. Multinomial: labels. Ordinal: numbers or an ordered categorical.
        Cox: columns time and event, or a structured array of both.
        The channels of a Dask array are fitted chunk by chunk.
    family
        A name, or an object of `l0glm.families`.
    link
        One of the family's links; by default its first.
    penalty
        A criterion's name, an object of `l0glm.criteria`, or λ ≥ 0 per coefficient.
        0 fits the ordinary GLM.
    intercept
        Whether to fit one. Cox has none.
    nonnegative
        For all columns, or one bool per column. It binds the intercept too where that is the
        baseline of a positive mean: under the identity or sqrt link, in any family but Gaussian.
    weights
        Prior weights: the variance is φ V(μ) / w. Length n, or n × m. A zero removes the row.
    frequency
        Whole numbers, with the same effect as repeating the rows.
    offset
        Added to the linear predictor. Length n, or n × m. `Fit.predict` then needs one too.
    cluster
        A label per row, for repeated measures, families or sites. Rows with one label may be
        dependent; without it all rows are taken as independent. The default's guard, standard
        errors, folds and subsamples then work by cluster.
    dispersion
        The known φ, or one per channel. By default it is estimated if the family has one.
        Giving it vouches for the family, and turns the default's guard off unless there are
        clusters.
    always_include
        Mandatory columns, by index, name or mask. They are not penalised.
    groups
        One label per column. A group enters or leaves whole.
    shared_support
        Whether all channels use one set of columns.
    max_features
        The most selected columns, or groups, not counting mandatory ones. The default binds only
        on wide data, to keep the model from saturating.
    n_candidates
        The p that criteria use, if the columns were screened beforehand.
    start
        Starting coefficients. A zero excludes that coefficient, unless it is mandatory.
    relaxed
        If False, the coefficients are adaptive ridge's shrunk ones on the same support.
    method
        "auto" is a local search that uses adaptive ridge as one of its kicks. "adaptive_ridge" is
        the published algorithm alone, on a standardised copy of all columns.
    gamma
        Adaptive ridge's exponent.
    n_threads
        By default `OMP_NUM_THREADS`, or else all that the process's affinity and CPU quota allow.
    progress
        Whether to show a bar over channels. By default, for long runs in a terminal or notebook.
    """
    criterion, threads = criteria.resolve(penalty), resolve_threads(n_threads)
    options: dict[str, Any] = {
        "family": family,
        "link": link,
        "intercept": intercept,
        "nonnegative": nonnegative,
        "weights": weights,
        "frequency": frequency,
        "offset": offset,
        "cluster": cluster,
        "dispersion": dispersion,
        "always_include": always_include,
        "groups": groups,
        "shared_support": shared_support,
        "max_features": max_features,
        "n_candidates": n_candidates,
        "start": start,
        "relaxed": relaxed,
        "method": method,
        "gamma": gamma,
    }
    if is_dask_array(y):
        if _has_chunks_of_channels(y, family, link, shared_support):
            from .dask_channels import fit_by_chunk

            return fit_by_chunk(X, y, criterion, options, n_threads, progress)
        y = cast(Any, y).compute()
    problem = Problem(X, y, **options)
    with Progress(progress, problem.spec.n_supports, "channel") as bar:
        solution = select_model(problem, criterion, threads, bar.update)
    return make_fit(problem, criterion, solution)


def _has_chunks_of_channels(y: Any, family: object, link: object, shared_support: object) -> bool:
    independent = families.resolve(family, link)[0].rowwise and not flag(
        shared_support, "shared_support"
    )
    return independent and y.ndim == 2 and y.size != 0


def nnpois(X: Any, y: ArrayLike, **options: Any) -> Fit:
    """Nonnegative Poisson deconvolution: `fit` with the identity link and nonnegative columns.

    It takes `fit`'s other arguments. Pass `family="quasipoisson"` for overdispersed counts.
    """
    check_options(options, nnpois, fit)
    defaults: dict[str, Any] = {"family": "poisson", "link": "identity", "nonnegative": True}
    return fit(X, y, **(defaults | options))
