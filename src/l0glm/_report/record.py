"""A finished fit as a plain record, and the figures that follow from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._base.checks import Floats, Indices, Mask
from .._data.responses import EventTimes
from .._run.solution import Solution
from .._spec.model_spec import ModelSpec
from .._spec.problem import Problem
from ..criteria import Criterion
from . import scores


def chooser_of(method: object) -> str | None:
    return "adaptive ridge" if method == "adaptive_ridge" else None


@dataclass(frozen=True, eq=False)
class FitRecord:
    """`Fit` presents these members, and describes them. Here channels are always an axis."""

    spec: ModelSpec
    penalty: Criterion
    solution: Solution
    explicit_cap: bool
    event_times: EventTimes | None = None
    #: what chose the model, if not the threshold that its criterion sets for each term
    chosen_by: str | None = None

    @classmethod
    def of(
        cls, problem: Problem, penalty: Criterion, solution: Solution, chosen_by: str | None = None
    ) -> FitRecord:
        spec, events = problem.spec, None
        if (risk_sets := problem.response.risk_sets) is not None:
            spec, events = replace(spec, family=spec.family.without_rows()), risk_sets.events
            if not problem.matrix.is_centred:
                weight = problem.weight[0]
                means = problem.matrix.columns(solution.column[1:]).T @ weight / weight.sum()
                solution = solution.with_cox_constant(-means @ solution.coef[1:, 0])
        if problem.mixed is not None:
            loglik = solution.loglik + problem.mixed.whitening.log_jacobian
            solution = Solution.from_parts(solution.parts() | {"loglik": loglik})
        chosen_by = chosen_by or chooser_of(problem.method)
        return cls(spec, penalty, solution, problem.max_features is not None, events, chosen_by)

    @cached_property
    def entry_values(self) -> Floats:
        """For each entry of the solution: its coefficient, or one per class."""
        basis = self.spec.family.class_basis(self.spec.width)
        return self.solution.coef[:, 0] if basis is None else self.solution.coef @ basis.T

    @property
    def centring(self) -> float:
        """The constant in the solver's predictor, for a family that has no intercept.

        For Cox it is −Xβ at the row whose relative hazard is 1.
        """
        return float(self.solution.coef[0, 0])

    @cached_property
    def coef(self) -> Floats:
        solution, spec, values = self.solution, self.spec, self.entry_values
        real = solution.column >= 0
        if spec.has_channels:
            coef = np.zeros((spec.blocks.n_columns, spec.n_channels))
            coef[solution.column[real], solution.channel[real]] = values[real]
        else:
            coef = np.zeros((spec.blocks.n_columns, *values.shape[1:]))
            coef[solution.column[real]] = values[real]
        return coef

    @cached_property
    def intercept(self) -> Floats:
        if self.spec.family.has_thresholds:
            return np.asarray(self.solution.extras[0] - self.centring)
        if self.entry_values.ndim == 2:
            return np.asarray(self.entry_values[0])
        values = np.zeros(self.spec.n_channels)
        if self.spec.has_intercept:
            first = self.solution.column < 0
            values[self.solution.channel[first]] = self.entry_values[first]
        return values

    @cached_property
    def support(self) -> Indices:
        chosen = self.solution.column[scores.selected_entries(self.spec, self.solution)]
        blocks = self.spec.blocks
        if blocks.group_of is not None:
            chosen = np.flatnonzero(np.isin(blocks.group_of, blocks.containing(chosen)))
        return np.union1d(chosen, blocks.mandatory)

    @property
    def loglik(self) -> float:
        if not (self.spec.family.has_likelihood and self.solution.is_valid.all()):
            return float("nan")
        return float(self.solution.loglik.sum())

    def score(self, criterion: Criterion) -> float:
        return -2 * self.loglik + scores.total_penalty(self.spec, self.solution, criterion)

    @property
    def deviance(self) -> Floats:
        return np.where(self.solution.is_valid, self.solution.deviance, np.inf)

    @property
    def dispersion(self) -> Floats:
        if self.spec.dispersion is not None:
            return self.spec.dispersion
        if self.spec.family.dispersion == "none":
            allowed_for = self.solution.overdispersed & self.penalty.safeguards.checks_dispersion
            return np.where(allowed_for, self.solution.pearson, 1.0)
        return self.solution.pearson

    @property
    def overdispersed(self) -> Mask:
        return self.solution.overdispersed & (self.spec.family.dispersion == "none")

    @property
    def separating(self) -> list[str]:
        columns = self.solution.column[self.solution.diverges]
        return self.spec.names_of(np.unique(columns[columns >= 0]))

    @property
    def at_limit(self) -> Mask:
        if self.explicit_cap:
            return self.solution.at_cap & (self.solution.size < self.spec.blocks.n_selectable())
        return self.solution.wants_more
