"""A fit together with its data again, for the questions that its record cannot answer."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .._base.checks import Floats, Indices, as_array
from .._core.problem.task import Dispersion
from .._run.planner import NO_PENALTY, Planner
from .._run.solution import Solution
from .._run.solver import solve
from .._run.threads import resolve_threads
from .._spec.objective import Objective, objective_of
from .._spec.options import BY_CHANNEL, PER_ROW, FitOptions, updated
from .._spec.problem import Problem
from . import scores
from .expansion import Expansion, FittedChannel, Terms
from .predict import fitted_columns, response_for, row_arguments
from .record import FitRecord
from .replacements import Replacements


class FittedProblem:
    """Rebuilds a fit's problem. `family` and `options` give what its record does not keep.

    Questions are about one channel, or with None about all that share the support. Every answer
    first checks that the data reproduce the fit there.
    """

    def __init__(
        self, fit: FitRecord, X: object, y: object, family: object, options: FitOptions
    ) -> None:
        spec, blocks = fit.spec, fit.spec.blocks.first(fit.spec.n_own_columns)
        if (spec.heritability is None) != (options.get("kinship") is None):
            raise ValueError("kinship must be given if and only if the fit had one")
        kept: FitOptions = {
            "link": spec.link, "dispersion": spec.dispersion, "intercept": spec.has_intercept,
            "always_include": blocks.mandatory, "groups": blocks.group_of,
            "shared_support": spec.shared_support, "ridge": spec.ridge,
        }  # fmt: skip
        per_row = row_arguments(fit, X, {name: options.get(name) for name in PER_ROW})
        self.fit, self.threads = fit, resolve_threads(options.get("n_threads"))
        self._options = updated(kept | options, per_row)
        matrix = fitted_columns(fit, X, options.get("covariates"))
        if (
            family is None
            and (strata := row_arguments(fit, X, {"strata": None})["strata"]) is not None
        ):
            family = spec.family.with_strata(strata)
        y = response_for(fit, X) if y is None else y
        self.whole = Problem(matrix, y, family or spec.family, self._options, spec.heritability)
        if self.whole.spec.n_channels != spec.n_channels:
            raise ValueError(f"y must have {spec.n_channels} channels, as in the fit")
        self.selected_blocks = scores.selected_blocks(spec, fit.solution)
        self._by_channel = {
            name: values
            for name, dimensions in BY_CHANNEL.items()
            if (values := as_array(self._options.get(name), name)).ndim == dimensions
            and values.shape[-1] > 1
        }

    def problem(self, channel: int | None) -> Problem:
        whole = self.whole
        if channel is None or whole.spec.n_channels == 1:
            return whole
        own = {name: values[..., channel] for name, values in self._by_channel.items()}
        return Problem(whole.matrix, whole.y[channel], whole.family, updated(self._options, own))

    def refit(self, channel: int | None, models: Sequence[Indices] = ()) -> list[Solution]:
        """The fit's own model, and then each of these sets of selectable blocks."""
        problem = self.problem(channel)
        planner, objective = Planner(problem), objective_of(problem, self.fit.penalty)
        goals = [planner.refit(objective, m) for m in (self.selected_blocks(channel), *models)]
        solutions = solve(problem, goals, self.threads)
        if not np.allclose(
            solutions[0].deviance, self.fit.solution.deviance[_span(channel)], 1e-4, 1e-4
        ):
            raise ValueError(
                "X and y do not reproduce this fit: pass the same data, and the same weights, "
                "frequency, offset, nonnegative and, for strata, family"
            )
        return solutions

    @cached_property
    def objective(self) -> Objective:
        return objective_of(self.whole, self.fit.penalty)

    def is_saturated(self, channel: int) -> bool:
        """Whether the dispersion had to be estimated, and no degree of freedom was left for it."""
        return not np.isfinite(self.fit.dispersion[channel % self.fit.dispersion.size])

    def at_data(self, channel: int, *, relaxed: bool = False) -> FittedChannel:
        """At the fit's coefficients or, if `relaxed`, at those of its unshrunk refit."""
        solution = self.fit.solution
        fitted = FittedChannel(self.whole, channel, solution, channel)
        deviance = fitted.derivatives.reported_deviance(fitted.deviance)
        expected = solution.deviance[channel]
        if abs(deviance - expected) <= 1e-7 * expected + fitted.derivatives.resolution:
            return fitted
        # Either the data are others, or the coefficients are shrunk or tamed.
        is_shared = self.fit.spec.shared_support
        (refitted,) = self.refit(None if is_shared else channel)
        return (
            FittedChannel(self.whole, channel, refitted, channel * is_shared) if relaxed else fitted
        )

    def expansion(self, channel: int) -> Expansion:
        """The quadratic model at the maximum, which has the covariance."""
        return Expansion(self.at_data(channel, relaxed=True))

    def replacements(self, terms: Terms, dispersion: float) -> Replacements:
        """Every block's gain in the place of each of these terms."""
        return Replacements(terms, dispersion, self.threads)

    def rises(self, channel: int, models: Sequence[Indices]) -> Floats:
        """How much higher each model's deviance is than the fit's, with any shape refitted too."""
        full, *others = self.refit(channel, models)
        rises = [other.deviance[0] - full.deviance[0] for other in others]
        if self.fit.spec.family.n_shape_parameters:
            rises = [2 * (full.loglik[0] - other.loglik[0]) for other in others]
        return np.where([other.is_valid[0] for other in others], rises, np.inf)

    def gains_without(self, channel: int, block: int, dispersion: float) -> Floats | None:
        """Every block's score statistic in the refit without this one, if that is valid."""
        model = self.selected_blocks(channel)
        smaller = self.refit(channel, [model[model != block]])[1]
        if not smaller.is_valid[0]:
            return None
        terms = Terms(Expansion(FittedChannel(self.whole, channel, smaller, 0)), np.array([block]))
        return self.replacements(terms, dispersion).of(0).gain

    def drop_losses(self, channel: int | None) -> dict[int, float]:
        """For each selected block, the rise in −2 loglik when the model is refitted without it."""
        model, rule = self.selected_blocks(channel), self.fit.spec.family.dispersion
        subsets = [np.delete(model, i) for i in range(len(model))]
        if self.fit.spec.ridge:
            return dict(zip(model.tolist(), self._shrunk_rises(channel, subsets), strict=True))
        full, *smaller = self.refit(channel, subsets)
        dispersion = self.fit.solution.assumed_dispersion[_span(channel)]
        is_quasi = (rule == "pearson") | ((rule == "none") & (dispersion != 1))
        rises = {}
        for block, other in zip(model.tolist(), smaller, strict=True):
            with np.errstate(all="ignore"):  # a perfect fit has no finite loglik
                quasi = (other.deviance - full.deviance) / dispersion
                rise = np.where(is_quasi, quasi, 2 * (full.loglik - other.loglik))
            rises[block] = float(np.where(other.is_valid, rise, np.inf).sum())
        return rises

    def _shrunk_rises(self, channel: int | None, subsets: Sequence[Indices]) -> list[float]:
        """With the ridge's term, which only the solver's own value has."""
        self.refit(channel)
        problem = self.problem(channel)
        objective = objective_of(problem, NO_PENALTY)
        if objective_of(problem, self.fit.penalty).dispersion != Dispersion.ESTIMATED:
            objective = objective.at_dispersion(
                self.fit.solution.assumed_dispersion[_span(channel)]
            )
        models = (self.selected_blocks(channel), *subsets)
        goals = [Planner(problem).refit(objective, model) for model in models]
        full, *smaller = solve(problem, goals, self.threads)
        return [float(other.value[0] - full.value[0]) for other in smaller]


def _span(channel: int | None) -> slice:
    return slice(None) if channel is None else slice(channel, channel + 1)
