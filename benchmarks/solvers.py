"""Each solver maps a problem to a pair: the call that is timed, and its candidate supports.

The peers return a path. They are given the best model on it for free: choosing it is not timed.
A solver returns None for a problem that it cannot express.
"""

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
    """The lasso path (glmnet, Coxnet or glum): the usual source of candidates for a criterion."""
    if problem.family in ("negative_binomial", "tweedie"):
        import glum

        tweedie = problem.family == "tweedie"
        family = (
            glum.TweedieDistribution(TWEEDIE_POWER)
            if tweedie
            else glum.NegativeBinomialDistribution(0.5)
        )
        path = {"alpha_search": True, "n_alphas": 40, "min_alpha_ratio": 0.2}
        model = glum.GeneralizedLinearRegressor(family=family, link="log", l1_ratio=1, **path)
        return lambda: model.fit(problem.X, problem.y), lambda fit: _supports(fit.coef_path_.T)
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


SOLVERS = {
    "l0glm": ours,
    "l0learn": l0learn,
    "l0learn-swaps": l0learn_swaps,
    "abess": abess,
    "abess-golden": abess_golden,
    "lasso": lasso,
}
