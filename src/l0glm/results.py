"""The result of a fit."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from . import criteria, families
from ._base.checks import Floats, Indices
from ._data.responses import EventTimes
from ._report import pickling, plots, predict
from ._report import scores as _scores
from ._report.summary import Summary, summarise
from ._run.solution import Solution
from ._run.solver import report_failures, warn_of_few_clusters
from ._spec.columns import default_names
from ._spec.model_spec import ModelSpec
from ._spec.problem import Problem, check_options

__all__ = ["Fit"]


def _read_only[Array: NDArray[Any]](array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


class Fit:
    """A selected model. It is immutable and picklable, and holds no copy of X.

    Members described as per channel are scalars if y had one dimension, and arrays if it had two.
    """

    _spec: ModelSpec
    _criterion: criteria.Criterion
    _solution: Solution
    _explicit_cap: bool
    _event_times: EventTimes | None

    def __init__(
        self,
        spec: ModelSpec,
        criterion: criteria.Criterion,
        solution: Solution,
        *,
        explicit_cap: bool,
        event_times: EventTimes | None,
    ) -> None:
        if isinstance(spec.family, families.Cox):
            spec = replace(spec, family=replace(spec.family, strata=None))
        vars(self).update(
            _spec=spec,
            _criterion=criterion,
            _solution=solution,
            _explicit_cap=explicit_cap,
            _event_times=event_times,
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a Fit is immutable: {name} cannot be set")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"a Fit is immutable: {name} cannot be deleted")

    def __getstate__(self) -> dict[str, Any]:
        return pickling.pack(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(pickling.unpack(state))

    def __repr__(self) -> str:
        shown = ", ".join(self.selected[:8]) + (", ..." if len(self.support) > 8 else "")
        return (
            f"<Fit: {self.family.name}, {len(self.support)} of "
            f"{self._spec.blocks.n_columns} columns [{shown}]>"
        )

    def _with_classes(self, classes: NDArray[Any]) -> Fit:
        """For a caller that fitted the classes' numbers."""
        spec = replace(self._spec, classes=classes.copy())
        return Fit(
            spec,
            self._criterion,
            self._solution,
            explicit_cap=self._explicit_cap,
            event_times=None,
        )

    def _per_channel(self, values: NDArray[Any]) -> Any:
        if self._spec.has_channels:
            return _read_only(np.broadcast_to(values, self._spec.n_channels))
        return values[0].item()

    @cached_property
    def _entry_values(self) -> Floats:
        """For each entry of the solution: its coefficient or, for multinomial, one per class."""
        if isinstance(self.family, families.Multinomial):
            values: Floats = self._solution.coef @ self.family.contrasts(self._spec.width + 1).T
            return values
        return self._solution.coef[:, 0]

    @cached_property
    def _centring(self) -> float:
        """The constant in the solver's predictor, for a family that has no intercept.

        For Cox it is −Xβ at the row whose relative hazard is 1.
        """
        return float(self._solution.coef[0, 0])

    @property
    def family(self) -> families.Family:
        """The family object."""
        return self._spec.family

    @property
    def link(self) -> str:
        """The link's name."""
        return self._spec.link

    @property
    def penalty(self) -> criteria.Criterion:
        """The criterion that selected the model."""
        return self._criterion

    @property
    def classes(self) -> NDArray[Any] | None:
        """The labels of y in the order used; for binomial, the second is the positive class."""
        return None if self._spec.classes is None else _read_only(self._spec.classes)

    @cached_property
    def coef(self) -> Floats:
        """In X's units: (p,), or (p, channels), or (p, classes) with rows that sum to zero."""
        solution, spec, values = self._solution, self._spec, self._entry_values
        real = solution.column >= 0
        if spec.has_channels:
            coef = np.zeros((spec.blocks.n_columns, spec.n_channels))
            coef[solution.column[real], solution.channel[real]] = values[real]
        else:
            coef = np.zeros((spec.blocks.n_columns, *values.shape[1:]))
            coef[solution.column[real]] = values[real]
        return _read_only(coef)

    @cached_property
    def intercept(self) -> Any:
        """Per channel; per class for multinomial; the thresholds for ordinal; 0 for Cox."""
        if isinstance(self.family, families.Ordinal):
            return _read_only(self._solution.extras[0] - self._centring)
        if isinstance(self.family, families.Multinomial):
            return _read_only(self._entry_values[0])
        values = np.zeros(self._spec.n_channels)
        if self._spec.has_intercept:
            first = self._solution.column < 0
            values[self._solution.channel[first]] = self._entry_values[first]
        return self._per_channel(values)

    @cached_property
    def support(self) -> Indices:
        """Sorted indices of the model's columns, mandatory ones too; with channels, of any."""
        chosen = self._solution.column[_scores.selected_entries(self._spec, self._solution)]
        blocks = self._spec.blocks
        if blocks.group_of is not None:
            chosen = np.flatnonzero(np.isin(blocks.group_of, blocks.containing(chosen)))
        return _read_only(np.union1d(chosen, blocks.mandatory))

    @property
    def feature_names(self) -> list[str]:
        """The names of all columns; x0, x1, ... unless X had names."""
        return list(self._spec.names or default_names(self._spec.blocks.n_columns))

    def _names_of(self, columns: Indices) -> list[str]:
        names = self._spec.names
        return [f"x{j}" if names is None else names[j] for j in columns]

    @property
    def selected(self) -> list[str]:
        """The names of the columns in `support`."""
        return self._names_of(self.support)

    @property
    def lambda_(self) -> Any:
        """The constant λ, or None if the criterion has none; an array if channels differ in n."""
        if not self._criterion.is_constant:
            return None
        values = _scores.lambdas(self._spec, self._criterion)
        return float(values[0]) if (values == values[0]).all() else values

    @property
    def loglik(self) -> float:
        """With all normalising constants, summed over channels. NaN for a quasi family."""
        if not (self.family.has_likelihood and self._solution.is_valid.all()):
            return float("nan")
        return float(self._solution.loglik.sum())

    @property
    def deviance(self) -> Any:
        """Per channel. For multinomial, ordinal and Cox it is −2 loglik."""
        return self._per_channel(np.where(self._solution.is_valid, self._solution.deviance, np.inf))

    @property
    def dispersion(self) -> Any:
        """Per channel: the known value, or else Pearson's estimate.

        It is 1 in a family without one, unless the default criterion has allowed for
        overdispersion.
        """
        if self._spec.dispersion is not None:
            return self._per_channel(self._spec.dispersion)
        if self.family.dispersion == "none":
            allowed_for = self._solution.overdispersed & isinstance(self.penalty, criteria.EAICC)
            return self._per_channel(np.where(allowed_for, self._solution.pearson, 1.0))
        return self._per_channel(self._solution.pearson)

    @property
    def theta(self) -> Any:
        """Per channel, for the negative binomial; else None."""
        if not isinstance(self.family, families.NegativeBinomial):
            return None
        return self._per_channel(self._solution.extras[:, 0])

    @property
    def event_times(self) -> Floats | None:
        """For Cox: the sorted distinct times of events, where survival curves step."""
        return None if self._event_times is None else np.unique(self._event_times.times)

    @property
    def n_parameters(self) -> int:
        """Nonzero selectable and all mandatory coefficients, and estimated dispersions."""
        return int(_scores.parameter_counts(self._spec, self._solution).sum())

    def criterion(self, name: criteria.Penalty | None = None) -> float:
        """−2 loglik plus the penalty of this criterion, or of the fit's own."""
        criterion = self._criterion if name is None else criteria.resolve(name, "name")
        return -2 * self.loglik + _scores.total_penalty(self._spec, self._solution, criterion)

    @property
    def aic(self) -> float:
        """`criterion("aic")`."""
        return self.criterion("aic")

    @property
    def bic(self) -> float:
        """`criterion("bic")`."""
        return self.criterion("bic")

    @property
    def gic(self) -> float:
        """`criterion("gic")`."""
        return self.criterion("gic")

    @property
    def ebic(self) -> float:
        """`criterion("ebic")`."""
        return self.criterion("ebic")

    @property
    def mbic(self) -> float:
        """`criterion("mbic")`."""
        return self.criterion("mbic")

    @property
    def converged(self) -> Any:
        """Per channel: whether the final refit reached its maximum, or supremum."""
        return self._per_channel(self._solution.converged)

    @property
    def separated(self) -> Any:
        """Per channel: whether the likelihood has no finite maximum. See `separating`."""
        return self._per_channel(self._solution.separated)

    @property
    def separating(self) -> list[str]:
        """The columns whose coefficients would be infinite. A weak prior keeps them finite."""
        columns = self._solution.column[self._solution.diverges]
        return self._names_of(np.unique(columns[columns >= 0]))

    @property
    def overdispersed(self) -> Any:
        """Per channel: whether Poisson or binomial data vary more than the family allows."""
        return self._per_channel(self._solution.overdispersed & (self.family.dispersion == "none"))

    @cached_property
    def vetoed(self) -> Indices:
        """Sorted indices of the columns that the criterion wanted and the default's guard kept
        out; with channels, out of any. `summary` says why."""
        return _read_only(np.unique(self._solution.column[self._solution.doubt > 0]))

    @property
    def at_limit(self) -> Any:
        """Per channel: whether the model has `max_features`, or the default cap cut it short."""
        solution = self._solution
        if self._explicit_cap:
            return self._per_channel(
                solution.at_cap & (solution.size < self._spec.blocks.n_selectable())
            )
        return self._per_channel(solution.wants_more)

    def predict(
        self,
        X: Any,
        *,
        offset: ArrayLike | None = None,
        kind: Literal["response", "link", "class", "survival"] = "response",
        times: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> NDArray[Any]:
        """Predictions for new rows.

        Parameters
        ----------
        X
            The same columns as in the fit. Those of a frame are matched by name.
        offset
            Added to the linear predictor: a value per row, one number, or a frame's column name.
            A fit that had one needs one, and 0 gives rates. A formula's own column is the default.
        kind
            "response": the mean; class probabilities for multinomial and ordinal; for Cox, the
            hazard relative to a row at the training means. "link": the linear predictor, which
            for Cox is that hazard's logarithm. "class": the likeliest label.
            "survival": for Cox, each row's chance to survive beyond each of `times`.
        times
            For "survival"; `event_times` by default.
        strata
            For "survival", each row's stratum if the fit had strata.
        """
        prediction: NDArray[Any] = predict.predict(self, X, offset, kind, times, strata)
        return prediction

    def summary(
        self, X: Any = None, y: Any = None, *, max_rows: int | None = 60, **fit_options: Any
    ) -> Summary:
        """Coefficients, standard errors, and the rise in the criterion without each term.

        Parameters
        ----------
        X, y
            The fit's data. With them the model is refitted without each term. Otherwise the rise
            is exact only for the unconstrained linear model, and is marked where it is not.
        max_rows
            None shows all.
        fit_options
            With X and y: the fit's `weights`, `frequency`, `offset` and `nonnegative`, and its
            `family` if that had strata. Columns that a formula's fit named are read from X.
        """
        check_options({name: None for name in fit_options if name != "n_threads"}, Fit.summary)
        return summarise(self, X, y, max_rows, fit_options)

    def plot(
        self, X: Any = None, y: Any = None, *, offset: Any = None, channel: int = 0, ax: Any = None
    ) -> Any:
        """Draws the coefficients, and returns the axes.

        Given X and y, it draws one channel's y and fitted mean by row instead, with each selected
        column as a spike at its apex.
        """
        if X is not None and y is not None:
            return plots.plot_signal(self, X, y, offset, channel, ax)
        if X is not None or y is not None or offset is not None or channel != 0:
            raise TypeError(
                "plot takes X and y together, offset and channel only with them, and ax by keyword"
            )
        return plots.plot_coefficients(self, ax)


def make_fit(problem: Problem, criterion: criteria.Criterion, solution: Solution) -> Fit:
    spec = problem.spec
    report_failures(spec, solution)
    warn_of_few_clusters(spec, criterion)
    risk_sets = problem.response.risk_sets
    if risk_sets is not None and sparse.issparse(problem.matrix.data):
        solution = _about_the_means(problem, solution)
    return Fit(
        spec,
        criterion,
        solution,
        explicit_cap=problem.max_features is not None,
        event_times=None if risk_sets is None else risk_sets.events,
    )


def _about_the_means(problem: Problem, solution: Solution) -> Solution:
    """The same Cox model with all columns centred. The solver leaves sparse ones as they are."""
    weight = problem.weight[0]
    means = problem.matrix.columns(solution.column[1:]).T @ weight / weight.sum()
    return solution.with_cox_constant(-means @ solution.coef[1:, 0])
