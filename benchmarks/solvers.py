"""Each solver maps a problem to a pair: the call that is timed, and its candidate supports.

The peers return a path. They are given the best model on it for free: choosing it is not timed.
A solver returns None for a problem that it cannot express.
"""

import statistics
import time

import numpy as np
import scipy.sparse as sp

from problems import TWEEDIE_POWER, Problem


def _supports(coefficients) -> list[np.ndarray]:
    path = coefficients.toarray() if sp.issparse(coefficients) else coefficients
    return [np.flatnonzero(column) for column in path.T]


def _active(coef: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(np.reshape(coef, (len(coef), -1)).any(1))]


def _whitened(problem: Problem):
    """The usual least-squares stand-in for identity-link Poisson; column 0 is the baseline."""
    w = 1 / np.sqrt(problem.y + 1)
    return sp.hstack([w[:, None], problem.X.multiply(w[:, None])], format="csc"), problem.y * w


def ours(problem: Problem, threads: int):
    import l0glm

    settings = {
        "family": problem.family,
        "penalty": problem.lam,
        "max_features": problem.cap,
        "n_threads": threads,
    }
    return lambda: l0glm.fit(problem.X, problem.y, **settings, **problem.options), lambda fit: [
        np.asarray(fit.support)
    ]


def l0learn(problem: Problem, threads: int, algorithm: str = "CD"):
    """L0Learn's C++ core, as fastsparsegams ships it for current Pythons."""
    import fastsparsegams

    settings = {"penalty": "L0", "algorithm": algorithm, "max_support_size": problem.cap}
    if problem.options.get("nonnegative"):
        if algorithm != "CD":
            return None
        X, y = _whitened(problem)
        settings |= {"intercept": False, "exclude_first_k": 1, "lows": 0.0, "num_lambda": 200}
        return lambda: fastsparsegams.fit(X, y, **settings), lambda fit: _supports(
            fit.coeffs[0][1:]
        )
    if problem.family not in ("gaussian", "binomial") or problem.group_size > 1:
        return None
    loss = "Logistic" if problem.family == "binomial" else "SquaredError"
    return lambda: fastsparsegams.fit(
        problem.X, problem.y, loss=loss, **settings
    ), lambda fit: _supports(fit.coeffs[0])


def l0learn_swaps(problem: Problem, threads: int):
    return l0learn(problem, threads, "CDPSI")


def abess(problem: Problem, threads: int, golden: bool = False):
    import abess as library

    if problem.options.get("nonnegative") or problem.family in ("negative_binomial", "tweedie"):
        return None
    model = {
        "gaussian": library.LinearRegression,
        "binomial": library.LogisticRegression,
        "poisson": library.PoissonRegression,
        "gamma": library.GammaRegression,
        "cox": library.CoxPHSurvivalAnalysis,
        "multinomial": library.MultinomialRegression,
        "ordinal": library.OrdinalRegression,
    }[problem.family]
    sizes = (
        {"path_type": "gs", "s_min": 0, "s_max": problem.cap}
        if golden
        else {"support_size": range(problem.cap + 1)}
    )
    n, p = problem.X.shape
    if problem.group_size > 1:
        sizes["group"], p = problem.options["groups"], p // problem.group_size
    # abess's GIC charges ic_coef * log p * log log n a column: scale it to the same penalty.
    scale = problem.lam * problem.width / (np.log(p) * np.log(np.log(n)))
    settings = {"ic_type": "gic", "ic_coef": scale, "thread": threads if golden else 1, **sizes}
    X = sp.coo_matrix(problem.X) if sp.issparse(problem.X) else problem.X
    return lambda: model(**settings).fit(X, problem.y), lambda fit: _active(fit.coef_)


def abess_golden(problem: Problem, threads: int):
    return abess(problem, threads, golden=True)


def lasso(problem: Problem, threads: int):
    """The lasso path of glmnet or Coxnet: the usual source of candidates for a criterion."""
    if problem.family == "cox":
        from sksurv.linear_model import CoxnetSurvivalAnalysis
        from sksurv.util import Surv

        y = Surv.from_arrays(problem.y[:, 1] > 0, problem.y[:, 0])
        model = CoxnetSurvivalAnalysis(l1_ratio=1.0, alpha_min_ratio=0.2, n_alphas=40)
        return lambda: model.fit(problem.X, y), lambda fit: _supports(fit.coef_)
    if problem.family not in ("gaussian", "binomial", "multinomial") or problem.group_size > 1:
        return None
    import glmnet

    model = (glmnet.ElasticNet if problem.family == "gaussian" else glmnet.LogitNet)(
        n_splits=0, max_features=problem.cap
    )

    def supports(fit):
        return _supports(fit.coef_path_.reshape(-1, *fit.coef_path_.shape[-2:]).any(0))

    return lambda: model.fit(problem.X, problem.y), supports


def adelie(problem: Problem, threads: int):
    """adelie's lasso or group lasso path. It leaves scaling to its caller, so that is not timed."""
    families = ("gaussian", "binomial", "poisson", "multinomial", "cox")
    if problem.family not in families or problem.options.get("nonnegative"):
        return None
    import adelie as library
    from sklearn.preprocessing import scale

    if sp.issparse(problem.X):
        X = library.matrix.sparse(sp.csc_matrix(scale(problem.X, with_mean=False)))
    else:
        X = np.asfortranarray(scale(problem.X))
    y, n_classes = problem.y, 1
    if problem.family == "cox":
        stop, status = y.T.copy()
        likelihood = library.glm.cox(np.full_like(stop, stop.min() - 1), stop, status)
    else:
        if problem.family == "multinomial":
            n_classes = problem.width + 1
            y = np.eye(n_classes)[y]
        likelihood = getattr(library.glm, problem.family)(y)
    settings = {
        "groups": np.arange(0, problem.X.shape[1], problem.group_size),
        "intercept": problem.family != "cox",
        "exit_cond": lambda path: path.active_set_size > problem.cap,
        "progress_bar": False,
    }
    return lambda: library.grpnet(X, likelihood, **settings), lambda path: [
        np.unique(entries // n_classes) for entries in _supports(path.betas.T)
    ]


def glum(problem: Problem, threads: int):
    """glum's lasso path, for the families that no other peer has."""
    if problem.family not in ("negative_binomial", "tweedie"):
        return None
    import glum as library

    family = (
        library.TweedieDistribution(TWEEDIE_POWER)
        if problem.family == "tweedie"
        else library.NegativeBinomialDistribution(0.5)
    )
    path = {"alpha_search": True, "n_alphas": 40, "min_alpha_ratio": 0.2}
    model = library.GeneralizedLinearRegressor(family=family, link="log", l1_ratio=1, **path)
    return lambda: model.fit(problem.X, problem.y), lambda fit: _supports(fit.coef_path_.T)


SOLVERS = {
    "l0glm": ours,
    "l0learn": l0learn,
    "l0learn-swaps": l0learn_swaps,
    "abess": abess,
    "abess-golden": abess_golden,
    "lasso": lasso,
    "adelie": adelie,
    "glum": glum,
}
ON_OUR_PYTHON = ("l0glm", "glum")


def timed(solver: str, problem: Problem, threads: int) -> dict | None:
    """A solver's median time and its supports."""
    pair = SOLVERS[solver](problem, threads)
    if pair is None:
        return None
    call, supports = pair
    times: list[float] = []
    while len(times) < 15 and sum(times) < 1.0:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return {
        "seconds": statistics.median(times),
        "supports": {tuple(map(int, support)) for support in supports(result)},
    }
