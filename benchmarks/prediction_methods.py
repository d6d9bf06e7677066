"""Methods that tune themselves and predict, for prediction.py. The peers' Python runs it too.

Each takes X, y, a family, new rows and a cap on its columns, and returns its predicted means and
its number of columns.
"""

import time

import numpy as np


def l0glm_cv(X, y, family, new, cap, **options):
    import l0glm

    fit = l0glm.tune(X, y, family, criterion="cv", max_features=cap, n_threads=1, **options).best
    return fit.predict(new), len(fit.support)


def lasso(X, y, family, new, cap, alpha=1.0):
    """Under a cap, the best of the path's models that obey it."""
    import glmnet

    settings = {"alpha": alpha, "n_splits": 5, "cut_point": 0, "random_state": 0, "n_lambda": 50}
    if cap:  # glmnet ends the path when this many have ever entered
        settings["max_features"] = 2 * cap + 5
    if family == "gaussian":
        fit = glmnet.ElasticNet(scoring="mean_squared_error", **settings).fit(X, y)
    else:
        fit = glmnet.LogitNet(scoring="log_loss", min_lambda_ratio=0.01, **settings).fit(X, y)
    path = fit.coef_path_.reshape(X.shape[1], -1)
    sizes = np.count_nonzero(path, axis=0)
    step = np.where(sizes <= (cap or np.inf), fit.cv_mean_score_, -np.inf).argmax()
    return mean_of(new @ path[:, step] + np.ravel(fit.intercept_path_)[step], family), sizes[step]


def elastic_net(X, y, family, new, cap):
    return lasso(X, y, family, new, cap, alpha=0.5)


def l0l2(X, y, family, new, cap):
    """L0Learn, through its fork fastsparsegams, at five ridges.

    The folds are made here, since its own scores put the empty model first on gasoline and wheat.
    """
    import fastsparsegams

    def paths(rows, **grid):
        return fastsparsegams.fit(
            np.asfortranarray(X[rows]), (y if family == "gaussian" else 2 * y - 1)[rows],
            penalty="L0L2", loss="SquaredError" if family == "gaussian" else "Logistic",
            gamma_min=1e-3, gamma_max=10, max_support_size=cap or min(100, len(y) // 2), **grid,
        )  # fmt: skip

    def means(fit, row, rows):
        return mean_of(rows @ fit.coeffs[row].toarray() + np.ravel(fit.intercepts[row]), family)

    whole = paths(slice(None), num_gamma=5, num_lambda=50)
    grid = [list(values) for values in whole.lambda_0]
    losses = np.zeros((len(grid), max(map(len, grid))))
    for held in np.random.RandomState(0).permutation(len(y)) % 5 == np.arange(5)[:, None]:
        fit = paths(~held, lambda_grid=grid, num_gamma=None, num_lambda=None)
        for row, loss in enumerate(losses):
            found = [deviance(y[held], mean, family) for mean in means(fit, row, X[held]).T]
            loss += np.pad(found, (0, len(loss) - len(found)), "edge")  # a path may end early
            loss[len(grid[row]) :] = np.inf
    row, step = np.unravel_index(losses.argmin(), losses.shape)
    return means(whole, row, new)[:, step], whole.support_size[row][step]


def mean_of(eta, family):
    return eta if family == "gaussian" else 1 / (1 + np.exp(-eta.clip(-700, 700)))


def deviance(y, mean, family):
    if family == "gaussian":
        return np.sum((y - mean) ** 2)
    return -2 * np.log(np.where(y > 0, mean, 1 - mean).clip(1e-12)).sum()


def measure(method, X, y, family, tests, cap=None):
    """Held-out deviance over the empty model's, and the mean columns and CPU seconds of a fit."""
    loss, empty, sizes, seconds = 0.0, 0.0, [], []
    for held in tests:
        train, new, start = X[~held], X[held], time.process_time()
        mean, size = method(train, y[~held], family, new, cap)
        seconds.append(time.process_time() - start)
        loss += deviance(y[held], mean, family)
        empty += deviance(y[held], np.full(len(new), y[~held].mean()), family)
        sizes.append(size)
    return float(loss / empty), float(np.mean(sizes)), float(np.median(seconds))
