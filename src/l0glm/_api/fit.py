"""The main entry points."""

from typing import Any, Unpack, cast

from numpy.typing import ArrayLike

from .. import criteria, families
from .._base.checks import flag
from .._base.containers import is_dask_array
from .._run.mixed import settle
from .._run.progress import GapProgress, Progress
from .._run.solver import select_model
from .._run.threads import resolve_threads
from .._spec.options import FitOptions, check_options, shows_options
from .._spec.problem import Problem
from ..results import Fit, make_fit


@shows_options()
def fit(
    X: object,
    y: ArrayLike,
    family: str | families.Family = "gaussian",
    *,
    penalty: criteria.Penalty = "eaicc",
    **options: Unpack[FitOptions],
) -> Fit:
    """Selects the columns that minimise −2 loglik + penalty, and fits them.

    Parameters
    ----------
    X
        n rows by p columns: an array of any real or bool dtype and order, a SciPy sparse matrix,
        a data frame, a memmap, a Dask array or a `bed_reader.open_bed`. It is never modified.
    y
        Length n, or n × m for m channels. Binomial: 0/1, any two labels, or proportions with
        `weights` as trials. Multinomial: labels. Ordinal: numbers or an ordered categorical.
        Cox: columns time and event, or start, stop and event; or a structured array of them.
        The channels of a Dask array are fitted chunk by chunk.
    family
        A name, or an object of `l0glm.families`.
    penalty
        A criterion's name, an object of `l0glm.criteria`, or λ ≥ 0 per coefficient.
        0 fits the ordinary GLM.
    ridge
        Adds ridge · Σβ² / φ to −2 loglik, over the standardised selectable coefficients, in the
        search and in the reported fit. `tune(criterion="cv")` chooses it, for prediction.
    link
        One of the family's links; by default its first.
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
    covariates
        An array or frame of further mandatory columns, such as age and sex. They are kept beside
        X, and follow its columns in `coef`. Options with a value per column leave them out.
    kinship
        An n × n relatedness matrix, dense or sparse, for a Gaussian mixed model. See
        `Fit.heritability`.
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
        "auto" is a local search. "adaptive_ridge" is the published algorithm, on a standardised
        copy of all columns. "exact" goes on from the local search to prove the best subset:
        see `Fit.proved` and `Fit.gap`.
    time_limit
        The seconds after which "exact" stops with the best model so far. None for no limit.
    gamma
        Adaptive ridge's exponent.
    n_threads
        By default `OMP_NUM_THREADS`, or else all that the process's affinity and CPU quota allow.
    progress
        Whether to show a bar over channels, or a proof's closing gap. By default, for long runs in
        a terminal or notebook.
    """
    check_options(options, fit)
    criterion, threads = criteria.resolve(penalty), resolve_threads(options.get("n_threads"))
    if is_dask_array(y):
        if _has_chunks_of_channels(y, family, options):
            from .dask_channels import fit_by_chunk

            return fit_by_chunk(X, y, family, criterion, options)
        y = cast(Any, y).compute()
    problem = Problem(X, y, family, options)
    wanted, n_supports = options.get("progress"), problem.spec.n_supports
    is_proof = problem.method == "exact"
    with (
        GapProgress(wanted, problem) if is_proof else Progress(wanted, n_supports, "channel") as bar
    ):
        problem, solution = settle(
            problem, lambda each: select_model(each, criterion, threads, bar.update)
        )
    return make_fit(problem, criterion, solution)


def _has_chunks_of_channels(y: Any, family: object, options: FitOptions) -> bool:
    if options.get("kinship") is not None:  # which takes one channel
        return False
    is_shared = flag(options.get("shared_support", False), "shared_support")
    return families.resolve(family)[0].rowwise and not is_shared and y.ndim == 2 and y.size != 0


_DECONVOLUTION: FitOptions = {"link": "identity", "nonnegative": True}


@shows_options(**_DECONVOLUTION)
def nnpois(
    X: object,
    y: ArrayLike,
    *,
    family: str | families.Family = "poisson",
    penalty: criteria.Penalty = "eaicc",
    **options: Unpack[FitOptions],
) -> Fit:
    """Nonnegative Poisson deconvolution: `fit` with the identity link and nonnegative columns.

    It takes `fit`'s other arguments. Pass `family="quasipoisson"` for overdispersed counts.
    """
    check_options(options, nnpois)
    return fit(X, y, family, penalty=penalty, **(_DECONVOLUTION | options))
