"""What selection assumes about the noise: its dispersion, and whether the guard must test it."""

from typing import Any

import numpy as np

from .. import families
from .._base.checks import Floats
from .._core.task import Dispersion
from .problem import Problem

_UNIT = np.ones(1)


def _is_categorical(problem: Problem) -> bool:
    """Whether each row is one outcome of a few, whose distribution its mean settles."""
    if isinstance(problem.family, families.Binomial):
        return problem.is_binary
    return isinstance(problem.family, (families.Multinomial, families.Ordinal))


def _is_weighted(problem: Problem) -> bool:
    """Weights of 0 and 1 only say which rows are present."""
    return problem.has_weights and not np.isin(problem.prior_weight, (0, 1)).all()


def has_sampling_weights(problem: Problem) -> bool:
    """One class, or one survival time, cannot be more precise than another."""
    return (
        _is_weighted(problem)
        and problem.spec.dispersion is None
        and problem.family.dispersion == "none"
        and (_is_categorical(problem) or not problem.family.rowwise)
    )


def may_be_overdispersed(problem: Problem) -> bool:
    if problem.spec.dispersion is not None:
        return False
    if type(problem.family) is families.Binomial:
        return problem.has_weights and bool((problem.spec.trials > problem.spec.n).any())
    return type(problem.family) is families.Poisson


def needs_guard(problem: Problem) -> bool:
    """A given dispersion vouches for the family, but not for the rows' independence."""
    if problem.spec.n_clusters is not None:
        return True
    if problem.spec.dispersion is not None:
        return False
    return _is_weighted(problem) or problem.spec.shared_support or not _is_categorical(problem)


def dispersion_rule(problem: Problem, guarded: bool) -> tuple[Any, Floats | None]:
    """And the known dispersion per channel or, where it is estimated, the least it may be."""
    family = problem.family
    if problem.spec.dispersion is not None:
        return Dispersion.KNOWN, problem.spec.dispersion
    if family.dispersion == "likelihood":
        return Dispersion.ESTIMATED, None
    if family.dispersion == "pearson":
        # Binary responses cannot be underdispersed: Pearson's estimate only falls with separation.
        if guarded and not _is_weighted(problem) and _is_categorical(problem):
            return Dispersion.GUARDED, _UNIT
        is_counted = isinstance(family, families.QuasiPoisson)
        return Dispersion.QUASI, _least_dispersion_of_counts(problem) if is_counted else None
    if guarded and has_sampling_weights(problem):  # the score's variance over the information
        squares = (problem.weight * problem.prior_weight).sum(axis=1)
        return Dispersion.KNOWN, squares / problem.weight.sum(axis=1)
    if guarded and may_be_overdispersed(problem):
        return Dispersion.GUARDED, _UNIT
    return Dispersion.KNOWN, _UNIT


def _least_dispersion_of_counts(problem: Problem) -> Floats:
    """Multiples of g have a variance of at least μ (g − μ), which is μ g P(0) when they are rare.

    Without this floor, fitting each of a few counts on its own takes Pearson's estimate to zero.
    """
    counts = problem.y * problem.prior_weight
    repeats = problem.present * (1.0 if problem.frequency is None else problem.frequency)
    step = np.where((counts > 0) & problem.present, counts, np.finfo(float).max).min(axis=1)
    multiples = np.where(problem.present, counts, 0) / step[:, None]
    on_lattice = (np.abs(multiples - np.rint(multiples)) < 1e-6).all(axis=1) & multiples.any(axis=1)
    zeros = ((counts == 0) * repeats).sum(axis=1) / repeats.sum(axis=1)
    least: Floats = np.where(on_lattice, step * zeros, 0.0)
    return least
