"""The result of a fit."""

from functools import cached_property
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import criteria, families
from ._base.checks import Floats, Indices, whole_number
from ._base.warnings import warn
from ._report import coefficients, pickling, plots, predict, residuals, selective
from ._report import scores as _scores
from ._report.fitted_problem import FittedProblem
from ._report.inference import Inference
from ._report.record import FitRecord
from ._report.summary import Summary, summarise
from ._run.solution import Solution
from ._run.solver import report_failures, warn_of_few_clusters
from ._spec.columns import default_names
from ._spec.options import FitOptions, check_options, shows_options
from ._spec.problem import Problem
from ._spec.provability import obstacle

__all__ = ["Fit"]


def _read_only[Array: np.ndarray](array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


class Fit:
    """A selected model. It is immutable and picklable, and holds no copy of X.

    Members described as per channel are scalars if y had one dimension, and arrays if it had two.
    """

    _record: FitRecord

    def __init__(self, record: FitRecord) -> None:
        vars(self)["_record"] = record

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a Fit is immutable: {name} cannot be set")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"a Fit is immutable: {name} cannot be deleted")

    def __getstate__(self) -> dict[str, Any]:
        return pickling.pack(self._record)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self)["_record"] = pickling.unpack(state)

    def __repr__(self) -> str:
        shown = ", ".join(self.selected[:8]) + (", ..." if len(self.support) > 8 else "")
        return (
            f"<Fit: {self.family.name}, {len(self.support)} of "
            f"{self._record.spec.blocks.n_columns} columns [{shown}]>"
        )

    def _per_channel(self, values: np.ndarray) -> Any:
        if self._record.spec.has_channels:
            return _read_only(np.broadcast_to(values, self._record.spec.n_channels))
        return values[0].item()

    @property
    def family(self) -> families.Family:
        """The family object."""
        return self._record.spec.family

    @property
    def link(self) -> str:
        """The link's name."""
        return self._record.spec.link

    @property
    def penalty(self) -> criteria.Criterion:
        """The criterion that selected the model."""
        return self._record.penalty

    @property
    def classes(self) -> np.ndarray | None:
        """The labels of y in the order used; for binomial, the second is the positive class."""
        classes = self._record.spec.classes
        return None if classes is None else _read_only(classes)

    @cached_property
    def coef(self) -> Floats:
        """In X's units: (p,), or (p, channels), or (p, classes) with rows that sum to zero."""
        return _read_only(self._record.coef)

    @cached_property
    def intercept(self) -> Any:
        """Per channel; per class for multinomial; the thresholds for ordinal; 0 for Cox."""
        values = self._record.intercept
        is_per_class = self.family.has_classes and not self.family.rowwise
        return _read_only(values) if is_per_class else self._per_channel(values)

    @cached_property
    def support(self) -> Indices:
        """Sorted indices of the model's columns, mandatory ones too; with channels, of any."""
        return _read_only(self._record.support)

    @property
    def feature_names(self) -> list[str]:
        """The names of all columns; x0, x1, ... unless X had names."""
        return list(self._record.spec.names or default_names(self._record.spec.blocks.n_columns))

    @property
    def selected(self) -> list[str]:
        """The names of the columns in `support`."""
        return self._record.spec.names_of(self.support)

    @property
    def response_names(self) -> list[str] | None:
        """The names of y's columns, if it had any."""
        names = self._record.spec.response_names
        return None if names is None else list(names)

    @cached_property
    def covariance(self) -> Floats:
        """Of the intercept, if any, then the coefficients in `support`, with the model as given.

        For multinomial each of those has a row per class. With channels, they are the first axis.
        It is NaN where `summary` has no standard error.
        """
        return _read_only(coefficients.covariance(self._record))

    @property
    def lambda_(self) -> Any:
        """The constant λ, or None if the criterion has none; an array if channels differ in n."""
        if not self._record.penalty.is_constant:
            return None
        values = _scores.lambdas(self._record.spec, self._record.penalty)
        return float(values[0]) if (values == values[0]).all() else values

    @property
    def ridge(self) -> float:
        """The ridge that shrank the coefficients. `loglik` and the criteria leave its term out."""
        return self._record.spec.ridge

    @property
    def loglik(self) -> float:
        """With all normalising constants, summed over channels. NaN for a quasi family."""
        return self._record.loglik

    @property
    def deviance(self) -> Any:
        """Per channel. For multinomial, ordinal and Cox it is −2 loglik."""
        return self._per_channel(self._record.deviance)

    @property
    def dispersion(self) -> Any:
        """Per channel: the known value, or else Pearson's estimate.

        It is 1 in a family without one, unless the default criterion has allowed for
        overdispersion.
        """
        return self._per_channel(self._record.dispersion)

    @property
    def theta(self) -> Any:
        """Per channel, for the negative binomial; else None."""
        values = self.family.shape(self._record.solution.extras)
        return None if values is None else self._per_channel(values)

    @property
    def heritability(self) -> float | None:
        """The kinship's share of the variance that the columns leave, by REML; else None."""
        return self._record.spec.heritability

    @property
    def pairs(self) -> Indices:
        """From `interactions`: the two columns of each selected product, ascending. (k, 2)."""
        products = self._record.spec.products
        return _read_only(np.empty((0, 2), np.intp) if products is None else products.pairs)

    @property
    def origins(self) -> Floats:
        """For each of `pairs`, what is taken off its two columns before they are multiplied."""
        products = self._record.spec.products
        return _read_only(np.empty((0, 2)) if products is None else products.origins)

    @property
    def event_times(self) -> Floats | None:
        """For Cox: the sorted distinct times of events, where survival curves step."""
        events = self._record.event_times
        return None if events is None else np.unique(events.times)

    @property
    def n_parameters(self) -> int:
        """Nonzero selectable and all mandatory coefficients, and estimated dispersions."""
        return int(_scores.parameter_counts(self._record.spec, self._record.solution).sum())

    def criterion(self, name: criteria.Penalty | None = None) -> float:
        """−2 loglik plus the penalty of this criterion, or of the fit's own."""
        return self._record.score(self.penalty if name is None else criteria.resolve(name, "name"))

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
        return self._per_channel(self._record.solution.converged)

    @property
    def separated(self) -> Any:
        """Per channel: whether the likelihood has no finite maximum. See `separating`."""
        return self._per_channel(self._record.solution.separated)

    @property
    def separating(self) -> list[str]:
        """The columns whose coefficients would be infinite. A weak prior keeps them finite."""
        return self._record.separating

    @property
    def overdispersed(self) -> Any:
        """Per channel: whether Poisson or binomial data vary more than the family allows."""
        return self._per_channel(self._record.overdispersed)

    @cached_property
    def vetoed(self) -> Indices:
        """Sorted indices of the columns that the criterion wanted and the default's guard kept
        out; with channels, out of any. `summary` says why."""
        return _read_only(np.unique(self._record.solution.column[self._record.solution.doubt > 0]))

    @property
    def proved(self) -> Any:
        """Per channel: whether `method="exact"` has proved that no subset is better."""
        return self._per_channel(self._record.solution.gap == 0)

    @property
    def gap(self) -> Any:
        """Per channel: a certified bound on how much lower the criterion could be. It is 0 if
        `proved`, and infinite if nothing is known."""
        return self._per_channel(self._record.solution.gap)

    @property
    def at_limit(self) -> Any:
        """Per channel: whether the model has `max_features`, or the default cap cut it short."""
        return self._per_channel(self._record.at_limit)

    def predict(
        self,
        X: object,
        *,
        offset: ArrayLike | None = None,
        covariates: object = None,
        kind: Literal["response", "link", "class", "survival"] = "response",
        times: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> np.ndarray:
        """Predictions for new rows.

        Parameters
        ----------
        X
            The same columns as in the fit. Those of a frame are matched by name, and it needs only
            the selected ones.
        offset
            Added to the linear predictor: a value per row, one number, or a frame's column name.
            A fit that had one needs one, and 0 gives rates. A formula's own column is the default.
        covariates
            Those of these rows, if the fit had some. By default a frame X is searched for them.
        kind
            "response": the mean; class probabilities for multinomial and ordinal; for Cox, the
            hazard relative to a row at the training means. "link": the linear predictor, which
            for Cox is that hazard's logarithm. "class": the likeliest label.
            "survival": for Cox, each row's chance to survive beyond each of `times`.
        times
            For "survival"; `event_times` by default.
        strata
            For "survival", each row's stratum if the fit had strata. A formula's own column is the
            default.
        """
        return predict.predict(self._record, X, offset, kind, times, strata, covariates)

    @shows_options()
    def summary(
        self,
        X: object = None,
        y: object = None,
        *,
        max_rows: int | None = 60,
        exponentiate: bool = False,
        family: str | families.Family | None = None,
        **fit_options: Unpack[FitOptions],
    ) -> Summary:
        """Coefficients, standard errors, and the rise in the criterion without each term.

        Parameters
        ----------
        X, y
            The fit's data. With them the model is refitted without each term. Otherwise the rise
            is exact only for the unconstrained linear model, and is marked where it is not.
            They also bring notes on exact twins and close stand-ins. A formula's fit takes its
            frame alone.
        max_rows
            None shows all.
        exponentiate
            Adds a column of odds, rate or hazard ratios.
        family, fit_options
            With X and y: the fit's `weights`, `frequency`, `offset`, `covariates`, `kinship` and
            `nonnegative`, and its `family` if that had strata. Columns that a formula's fit named
            are read from X.
        """
        check_options(fit_options, Fit.summary)
        if X is None and (y is not None or fit_options or family is not None):
            raise TypeError("summary takes X and y together, and fit's options only with them")
        most = None if max_rows is None else whole_number(max_rows, "max_rows", 0)
        data = None if X is None else FittedProblem(self._record, X, y, family, fit_options)
        ratio = coefficients.ratio_name(self._record.spec, exponentiate)
        return summarise(self._record, data, most, ratio)

    @shows_options()
    def infer(
        self,
        X: object,
        y: object = None,
        level: float = 0.95,
        *,
        family: str | families.Family | None = None,
        **fit_options: Unpack[FitOptions],
    ) -> Inference:
        """Intervals and p-values that allow for selection, and the columns that would do as well.

        Parameters
        ----------
        X, y
            The fit's data. A formula's fit takes its frame alone.
        level
            Of the intervals, and of the sets of stand-ins.
        family, fit_options
            As in `summary`, and the fit's `cluster`.
        """
        check_options(fit_options, Fit.infer)
        return selective.infer(FittedProblem(self._record, X, y, family, fit_options), level)

    @shows_options()
    def residuals(
        self,
        X: object,
        y: object = None,
        kind: Literal["deviance", "pearson", "response", "martingale", "schoenfeld"] = "deviance",
        *,
        family: str | families.Family | None = None,
        **fit_options: Unpack[FitOptions],
    ) -> Floats:
        """One per row and channel, at unit dispersion.

        Parameters
        ----------
        X, y, family, fit_options
            The fit's data, as in `summary`.
        kind
            "deviance", "pearson" or "response"; the last two have a column per class for
            multinomial and ordinal. For Cox, "deviance", "martingale" or "schoenfeld", which has
            a row per event, by stratum and then time, and a column for each of `support`.
        """
        check_options(fit_options, Fit.residuals)
        return residuals.residuals(FittedProblem(self._record, X, y, family, fit_options), kind)

    def plot(
        self,
        X: object = None,
        y: object = None,
        *,
        offset: ArrayLike | None = None,
        channel: int = 0,
        exponentiate: bool = False,
        ax: Any = None,
    ) -> Any:
        """Draws the coefficients, and returns the axes. Those of a PLINK file go by chromosome.

        With `exponentiate` they are odds, rate or hazard ratios, on a log axis.

        Given X and y, it draws one channel's y and fitted mean by row instead, with each selected
        column as a spike at its apex.
        """
        if X is not None and y is not None:
            return plots.plot_signal(self._record, X, y, offset, channel, ax)
        if X is not None or y is not None or offset is not None or channel != 0:
            raise TypeError(
                "plot takes X and y together, offset and channel only with them, and ax by keyword"
            )
        ratio = coefficients.ratio_name(self._record.spec, exponentiate)
        if self._record.spec.variants is not None and self._record.coef.ndim == 1 and not ratio:
            return plots.plot_genome(self._record, ax)
        return plots.plot_coefficients(self._record, ax, ratio)


def make_fit(
    problem: Problem,
    criterion: criteria.Criterion,
    solution: Solution,
    chosen_by: str | None = None,
) -> Fit:
    report_failures(problem.spec, solution)
    warn_of_few_clusters(problem.spec, criterion)
    if problem.method == "exact" and (reason := obstacle(problem)):
        warn(reason)
    return Fit(FitRecord.of(problem, criterion, solution, chosen_by))
