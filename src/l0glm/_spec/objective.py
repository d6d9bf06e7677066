"""What selection minimises, and under which assumptions about the noise."""

from typing import NamedTuple

import numpy as np

from .._base.checks import Floats
from .._core.problem.task import Dispersion
from .._core.solve.report import weak_prior
from ..criteria import EAICC, Criterion
from .problem import Problem

_UNIT = np.ones(1)


class Objective(NamedTuple):
    """−2 loglik at the rule's dispersion + (ridge + prior) · Σβ² / φ + the criterion's charges,
    over the models that the guard accepts. β is the standardised selectable coefficients."""

    criterion: Criterion
    sample_sizes: Floats  #: the n of its charges
    ridge: float  #: the user's, which the reported fit has too
    prior: float  #: the default's weak one, in selection only
    dispersion: Dispersion
    known_dispersion: Floats | None  #: per channel; where it is estimated, the least it may be
    guard_level: float  #: the chance of any false block, or 0 for no guard
    by_sandwich: bool  #: whether covariances come from the scores
    tests_dispersion: bool  #: whether the report looks for overdispersion

    @property
    def selects_by_pearson(self) -> bool:
        """Whether models compare only at a common dispersion, which the selected one sets."""
        return self.dispersion in (Dispersion.QUASI, Dispersion.GUARDED)

    def at_dispersion(self, values: Floats) -> Objective:
        return self._replace(dispersion=Dispersion.KNOWN, known_dispersion=values)


def objective_of(problem: Problem, criterion: Criterion) -> Objective:
    """What the criterion's charges and safeguards come to on this problem."""
    safeguards, sizes = criterion.safeguards, problem.spec.sample_sizes(criterion)
    if criterion.is_constant:
        criterion.constant(min(sizes.tolist()), problem.spec.p)  # an undefined one fails here
    dispersion, known = _dispersion_rule(problem, safeguards.checks_dispersion)
    is_sampled = safeguards.checks_dispersion and _has_sampling_weights(problem)
    prior = _weak_prior(problem) if safeguards.weak_prior else 0.0
    if is_sampled and known is not None:  # it is added to the deviance
        prior *= float(known.mean())
    level = safeguards.guard_level
    return Objective(
        criterion,
        sizes,
        _ridge(problem),
        prior,
        dispersion,
        known,
        guard_level=level if level and _needs_guard(problem) else 0.0,
        by_sandwich=is_sampled or problem.spec.n_clusters is not None,
        tests_dispersion=not is_sampled and _may_be_overdispersed(problem),
    )


def pilot_of(problem: Problem, objective: Objective) -> Objective:
    """The default criterion, unguarded and at this objective's dispersion, to set its scale."""
    return objective_of(problem, EAICC())._replace(
        prior=_weak_prior(problem),
        dispersion=objective.dispersion,
        known_dispersion=objective.known_dispersion,
        guard_level=0.0,
    )


def _ridge(problem: Problem) -> float:
    """On the solver's coefficients, which for several classes are contrasts."""
    contrasts = problem.family.class_basis(problem.spec.width)
    ridge = problem.spec.ridge * problem.precision
    return ridge * (1.0 if contrasts is None else float(np.sum(contrasts[:, 0] ** 2)))


def _weak_prior(problem: Problem) -> float:
    return weak_prior() if problem.family.separable else 0.0


def _is_weighted(problem: Problem) -> bool:
    """Weights of 0 and 1 only say which rows are present."""
    return problem.has_weights and not np.isin(problem.prior_weight, (0, 1)).all()


def _has_sampling_weights(problem: Problem) -> bool:
    """One class, or one survival time, cannot be more precise than another."""
    return (
        _is_weighted(problem)
        and problem.spec.dispersion is None
        and problem.family.dispersion == "none"
        and (problem.is_categorical or not problem.family.rowwise)
    )


def _may_be_overdispersed(problem: Problem) -> bool:
    if problem.spec.dispersion is not None:
        return False
    if problem.family.weights_are_trials:
        return problem.has_weights and bool((problem.spec.trials > problem.spec.n).any())
    return problem.family.is_count and problem.family.dispersion == "none"


def _needs_guard(problem: Problem) -> bool:
    """A given dispersion vouches for the family, but not for the rows' independence."""
    if problem.spec.n_clusters is not None:
        return True
    if problem.spec.dispersion is not None:
        return False
    return _is_weighted(problem) or problem.spec.shared_support or not problem.is_categorical


def _dispersion_rule(problem: Problem, guarded: bool) -> tuple[Dispersion, Floats | None]:
    """And the known dispersion per channel or, where it is estimated, the least it may be."""
    family = problem.family
    if problem.spec.dispersion is not None:
        return Dispersion.KNOWN, problem.spec.dispersion
    if family.dispersion == "likelihood":
        return Dispersion.ESTIMATED, None
    if family.dispersion == "pearson":
        # Binary responses cannot be underdispersed: Pearson's estimate only falls with separation.
        if guarded and not _is_weighted(problem) and problem.is_categorical:
            return Dispersion.GUARDED, _UNIT
        return Dispersion.QUASI, _least_dispersion_of_counts(problem) if family.is_count else None
    if guarded and _has_sampling_weights(problem):  # the score's variance over the information
        squares = (problem.weight * problem.prior_weight).sum(axis=1)
        return Dispersion.KNOWN, squares / problem.weight.sum(axis=1)
    if guarded and _may_be_overdispersed(problem):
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
