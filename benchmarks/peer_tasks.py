"""What the studies other than run.py ask of the peers. It runs under `peers.call_peer`."""

import timeit

import numpy as np

from problems import Problem


def glmnet_supports(X: np.ndarray, Y: np.ndarray, family: str, most: int) -> list[list[list[int]]]:
    """For each column of Y, the supports along its lasso path."""
    import glmnet

    kind = glmnet.ElasticNet if family == "gaussian" else glmnet.LogitNet
    paths = (kind(n_splits=0, max_features=most).fit(X, y).coef_path_ for y in Y.T)
    return [
        [np.flatnonzero(step).tolist() for step in path.reshape(X.shape[1], -1).T] for path in paths
    ]


def abess_shared_supports(X: np.ndarray, Y: np.ndarray, sizes: range) -> list[np.ndarray]:
    from abess import MultiTaskRegression

    fits = (MultiTaskRegression(support_size=size).fit(X, Y) for size in sizes)
    return [np.flatnonzero(fit.coef_.any(axis=1)) for fit in fits]


def abess_cv_seconds(problem: Problem, threads: int) -> float:
    import abess

    kind = abess.LinearRegression if problem.family == "gaussian" else abess.LogisticRegression
    model = kind(support_size=range(problem.cap + 1), cv=5, thread=threads)
    return timeit.timeit(lambda: model.fit(problem.X, problem.y), number=1)


def l0learn_cv_seconds(problem: Problem, threads: int) -> float:
    import fastsparsegams

    loss = "SquaredError" if problem.family == "gaussian" else "Logistic"
    settings = {"loss": loss, "num_folds": 5, "max_support_size": problem.cap}
    return timeit.timeit(lambda: fastsparsegams.cvfit(problem.X, problem.y, **settings), number=1)
