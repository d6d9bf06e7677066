"""Random small problems over families and options, each checked against all of its subsets.

`python tests/random_proofs.py 2000` runs that many.
"""

import sys
from collections import Counter
from itertools import combinations

import numpy as np
from scipy import optimize

import l0glm
from l0glm import criteria, families
from l0glm._core.problem.task import Method
from l0glm._run.planner import Planner
from l0glm._run.solver import solve
from l0glm._spec.objective import objective_of
from l0glm._spec.problem import Problem
from l0glm._spec.provability import is_concave
from l0glm.results import make_fit
from reference import LINKS, reference_fit, unit_deviance, variance
from simulation import FAMILY_LINKS, simulate

STRONG = [(families.resolve(name)[0], link) for name, link in
          (("gaussian", "identity"), ("binomial", "logit"), ("poisson", "log"))]  # fmt: skip
# The reference cannot follow an optimum on the edge of a link's range.
CONCAVE = [
    (family, link)
    for family, link in FAMILY_LINKS
    if is_concave(family, link)
    and not (isinstance(family, families.Binomial) and link in ("log", "identity"))
]
PENALTIES = ["aic", "bic", "mbic2", "ebic", "eaicc", criteria.EBIC(gamma=1.0, exact=True), 0.7]
TOLERANCE = 1e-4


def draw(seed):
    rng = np.random.default_rng(seed)
    pairs = STRONG if seed % 2 else CONCAVE
    family, link = pairs[rng.integers(len(pairs))]
    n, p = int(rng.integers(60, 140)), int(rng.integers(4, 8 if seed % 2 else 6))
    rho, signal = rng.choice([0, 0.6, 0.95]), rng.choice([0.2, 0.7])
    X, y, _ = simulate(family, link, n=n, p=p, rho=rho, signal=signal, seed=seed)
    options = {"link": link, "penalty": PENALTIES[rng.integers(len(PENALTIES))]}
    if family.separable and options["penalty"] == "eaicc":
        options["penalty"] = "eaic"  # the default's prior has a test of its own
    chances = iter(rng.random(8))
    if next(chances) < 0.25:
        options["weights"] = rng.integers(1, 4, n).astype(float)
    if next(chances) < 0.2 and family.name != "multinomial" and link in ("log", "logit"):
        options["offset"] = 0.2 * rng.standard_normal(n)
    if next(chances) < 0.25:
        options["max_features"] = int(rng.integers(0, 4))
    if next(chances) < 0.2:
        options["always_include"] = [0]
    if (family, link) in STRONG and next(chances) < 0.25:
        options["ridge"] = float(rng.choice([1, 20]))
    if next(chances) < 0.2:
        options["groups"] = np.append(-1, rng.integers(0, 4, p - 1))
    elif next(chances) < 0.2 and family.name != "multinomial" and link not in ("identity", "sqrt"):
        options["nonnegative"] = True
    elif next(chances) < 0.2:
        X[:, -1] = X[:, 1] if seed % 3 else X[:, 1] - X[:, 2]
    if (family, link) == STRONG[0] and "groups" not in options and rng.random() < 0.2:
        options["nonnegative"] = True
    return X, y, family, options


def ridge_loss(X, y, family, link, options, free):
    """−2 loglik + ridge · Σβ² / φ, up to a constant, and the slopes. The link is canonical."""
    weight, offset = options.get("weights", np.ones(len(y))), options.get("offset", 0.0)
    centred = X - np.average(X, axis=0, weights=weight)
    spread = np.sqrt(np.average(centred**2, axis=0, weights=weight))
    Z = np.column_stack([np.ones(len(y)), centred / spread])
    ridge = options["ridge"] * np.append(False, free)

    def parts(beta):
        mean = LINKS[link].mean(Z @ beta + offset)
        value = weight @ unit_deviance(family, y, mean, None) + ridge @ beta**2
        return value, 2 * (ridge * beta - Z.T @ (weight * (y - mean))), mean

    def hessian(beta):
        return 2 * (Z.T * (weight * variance(family, parts(beta)[2], None)) @ Z + np.diag(ridge))

    best = optimize.minimize(
        lambda beta: parts(beta)[:2], np.zeros(Z.shape[1]), jac=True, hess=hessian,
        method="trust-ncg", tol=1e-7,
    )  # fmt: skip
    return len(y) * np.log(best.fun) if family.is_normal else best.fun, best.x[1:]


def all_values(X, y, family, options, fit):
    """The criterion of each distinct model that `fit` may choose, by its columns."""
    labels = np.asarray(options.get("groups", np.arange(X.shape[1])))
    mandatory = options.get("always_include", [])
    blocks = sorted(set(np.delete(labels, [*mandatory, *fit.vetoed])))
    spec, rows = fit._record.spec, {k: options[k] for k in ("weights", "offset") if k in options}
    setting = spec.setting(float(spec.sample_sizes(fit.penalty)[0]))
    dispersion, values = fit._record.solution.assumed_dispersion[0], {}
    for size in range(options.get("max_features", len(blocks)) + 1):
        for chosen in combinations(blocks, size):
            columns = np.union1d(np.flatnonzero(np.isin(labels, chosen)), mandatory).astype(int)
            free = ~np.isin(columns, mandatory)
            if "ridge" in options:
                loss, coef = ridge_loss(X[:, columns], y, family, fit.link, options, free)
                loss /= 1 if family.is_normal else dispersion
            elif len(columns) and np.linalg.matrix_rank(X[:, columns]) < len(columns):
                continue
            else:
                model = reference_fit(X[:, columns], y, family, fit.link, **rows)
                by_pearson = not family.has_likelihood or (
                    family.dispersion == "none" and dispersion != 1
                )
                loss = model.deviance / dispersion if by_pearson else -2 * model.loglik
                coef = model.coef
            if options.get("nonnegative") and (coef < 0).any():
                continue  # a smaller subset has its bounded fit
            sizes = np.sort([(labels == block).sum() * spec.width for block in chosen])[::-1]
            penalty = fit.penalty.charges(sizes.astype(float), setting).sum() if size else 0
            values[tuple(columns)] = loss + penalty
    return values


def from_poor_model(X, y, family, options):
    """The tree alone, from the last column that it may use."""
    options = dict(options, method="exact")
    criterion = criteria.resolve(options.pop("penalty"))
    problem = Problem(X, y, family, options)
    last = problem.spec.blocks.containing(np.array([X.shape[1] - 1]))
    goal = Planner(problem).goal(
        objective_of(problem, criterion), Method.REFIT, blocks=last, n_best=1
    )
    return make_fit(problem, criterion, solve(problem, [goal], 1)[0])


def check(seed):
    """Returns the name of the problem's family."""
    X, y, family, options = draw(seed)
    if options.get("nonnegative"):
        options.pop("always_include", None)  # its bound would need a reference of its own
    known = {}

    def values_for(fit):
        dispersion = fit._record.solution.assumed_dispersion[0]
        key = (*fit.vetoed, 0 if family.dispersion == "likelihood" else round(dispersion, 7))
        if key not in known:
            known[key] = all_values(X, y, family, options, fit)
        return known[key]

    for fit in (
        l0glm.fit(X, y, family, method="exact", **options),
        from_poor_model(X, y, family, options),
    ):
        values = values_for(fit)
        assert values[tuple(fit.support)] - min(values.values()) < fit.gap + TOLERANCE
        # Where Pearson's dispersion cycles, no model is best at its own.
        assert fit.proved or (family.dispersion != "likelihood" and fit.gap < np.inf)
        is_settled = fit.proved or not family.has_likelihood or fit.overdispersed
        assert is_settled
    few = l0glm.best_subsets(X, y, family, n_best=4, **options)
    values = values_for(few[0])
    found = [values[tuple(fit.support)] for fit in few]
    np.testing.assert_allclose(found, sorted(values.values())[:4], rtol=0, atol=TOLERANCE)
    assert all(fit.proved for fit in few)
    return family.name if fit.proved else "cycles"


if __name__ == "__main__":
    first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    counts = Counter()
    for seed in range(first, first + int(sys.argv[1])):
        try:
            counts[check(seed)] += 1
        except (AssertionError, KeyError) as error:
            counts["wrong"] += 1
            print(seed, *draw(seed)[2:3], *draw(seed)[3], repr(error)[:300])
    print(dict(counts))
