"""The exact best subset, from the reference fits."""

from functools import cache

import numpy as np

from reference import reference_fit


def best_subset(loss, n_blocks, penalty):
    """The least loss(blocks) + penalty(blocks) over all tuples of blocks, and its blocks.

    More blocks must never raise the loss or lower the penalty. That bounds whole branches, which
    are skipped.
    """
    loss, everything = cache(loss), tuple(range(n_blocks))

    def without(blocks, block):
        return tuple(other for other in blocks if other != block)

    order = sorted(everything, key=lambda block: -loss(without(everything, block)))
    best = (loss(()) + penalty(()), ())

    def explore(allowed, kept, depth):
        nonlocal best
        if loss(allowed) + penalty(kept) >= best[0]:
            return
        best = min(best, (loss(allowed) + penalty(allowed), allowed))
        if depth < n_blocks:
            branches = [
                (without(allowed, order[depth]), kept),
                (allowed, (*kept, order[depth])),
            ]
            for blocks, certain in sorted(branches, key=lambda b: loss(b[0]) + penalty(b[1])):
                explore(blocks, certain, depth + 1)

    explore(everything, (), 0)
    return best


def excess(fit, X, y, *, groups=None, **options):
    """How far a fit at a constant λ is above the optimum. `options` go to `reference_fit`.

    A quasi family is judged by deviance / φ, at the fit's own φ.
    """
    labels = np.arange(X.shape[1]) if groups is None else np.unique(groups, return_inverse=True)[1]
    cost = fit.lambda_ * (fit.coef.shape[1] - 1 if fit.family.name == "multinomial" else 1)

    def loss(blocks):
        model = reference_fit(X[:, np.isin(labels, blocks)], y, fit.family, fit.link, **options)
        return -2 * model.loglik if fit.family.has_likelihood else model.deviance / fit.dispersion

    def penalty(blocks):
        return cost * np.isin(labels, blocks).sum()

    chosen = tuple(np.unique(labels[fit.support]))
    return loss(chosen) + penalty(chosen) - best_subset(loss, labels.max() + 1, penalty)[0]
