"""Estimators for scikit-learn. They are thin layers over `l0glm.fit` and `l0glm.tune`."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from . import criteria, families
from ._api.fit import fit
from ._api.tune import tune
from ._base.checks import (
    Floats,
    Mask,
    as_array,
    encode_labels,
    finite_floats,
    flag,
    per_row,
    refuse_missing_labels,
    require,
)
from ._base.containers import collected
from ._base.extras import import_extra
from ._data.labels import (
    check_aligned,
    column_labels,
    held_frame,
    in_declared_order,
    is_frame,
    pandas_index,
)
from ._data.readers import is_bed
from ._data.responses import ordinal_order
from ._report.concordance import concordance
from .results import Fit

if not TYPE_CHECKING:
    import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["L0Classifier", "L0ClassifierCV", "L0Regressor", "L0RegressorCV", "L0Selector"]

_MOST_NUMBERED_CLASSES = 10


class _Target(NamedTuple):
    """y as the solver gets it."""

    y: Any
    family: families.Family
    labels: np.ndarray | None = None  #: if y numbers them

    def labelled(self, result: Fit) -> Fit:
        if self.labels is None:
            return result
        record = result._record
        return Fit(replace(record, spec=replace(record.spec, classes=self.labels.copy())))


# scikit-learn compares estimators by identity, and has its own repr.
@dataclass(eq=False, repr=False)
class _Estimator(BaseEstimator):  # type: ignore[misc]
    """A new option is a field here or, if it has a value per row, an argument of `fit`."""

    family: str | families.Family = "auto"
    _: KW_ONLY
    link: str | None = None
    fit_intercept: bool = True
    nonnegative: ArrayLike = False
    dispersion: ArrayLike | None = None
    always_include: ArrayLike | Iterable[int | str] | None = None
    groups: ArrayLike | None = None
    shared_support: bool = False
    max_features: int | None = None
    n_candidates: float | None = None
    start: ArrayLike | None = None
    relaxed: bool = True
    method: str = "auto"
    time_limit: float | None = 60.0
    gamma: float = 2.0
    n_threads: int | None = None
    progress: bool | None = None

    def __setstate__(self, state: dict[str, object]) -> None:
        """A parameter that is newer than the pickle takes its default."""
        super().__setstate__(type(self)().get_params() | state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(
        self,
        X: object,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        cluster: ArrayLike | None = None,
        covariates: object = None,
        kinship: object = None,
    ) -> Self:
        """Selects and fits. Whole-number `sample_weight` acts as repeating the rows."""
        by_row: dict[str, Any] = {"offset": offset, "cluster": cluster}
        by_row |= {"covariates": covariates, "kinship": kinship}
        y = collected(y)
        data = self._read(X, y, sample_weight=sample_weight, **by_row)
        weights = _row_weights(sample_weight, data.shape[0])
        target = self._target(y, next(iter(weights.values()), np.ones(data.shape[0])) > 0)
        options = self.get_params(deep=False) | by_row | weights | {"family": target.family}
        options["intercept"] = options.pop("fit_intercept")
        try:
            self.result_ = self._select(data, target, options)
        except ValueError:
            if not (is_frame(data) or is_bed(data)):
                assert_all_finite(data, input_name="X")  # in scikit-learn's own words
            raise
        self.coef_ = self.result_.coef.T.copy()
        self.intercept_ = np.array(self.result_.intercept)[()]
        if target.labels is not None:
            self.coef_, self.intercept_ = np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_)
        self.support_ = self.result_.support.copy()
        return self

    def _target(self, y: object, present: Mask) -> _Target:
        raise NotImplementedError

    def _select(self, X: object, target: _Target, options: dict[str, Any]) -> Fit:
        raise NotImplementedError

    def _read(self, X: Any, y: object, **per_sample: object) -> Any:
        """Frames stay as they are, for `fit` to encode. It also finds what is not finite."""
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        X = _held(X)
        check_aligned(pandas_index(X), y=y, **per_sample)
        if is_bed(X):
            self.feature_names_in_, self.n_features_in_ = X.sid.astype(object), X.sid_count
            return X
        if is_frame(X) and set(map(type, labels := column_labels(X))) == {str}:
            # What validate_data would set, which on a wide frame takes as long as the fit.
            self.feature_names_in_, self.n_features_in_ = np.array(labels, object), len(labels)
            return X
        return validate_data(
            self, X, skip_check_array=is_frame(X), accept_sparse=True, ensure_all_finite=False
        )

    def _predict(
        self,
        X: object,
        kind: Literal["response", "link", "class"],
        offset: ArrayLike | None,
        covariates: object,
    ) -> np.ndarray:
        check_is_fitted(self)
        X, encoding = _held(X), self.result_._record.spec.encoding
        is_encoded = is_frame(X) and encoding is not None
        if not is_bed(X):
            X = validate_data(
                self, X, reset=False, skip_check_array=is_encoded, accept_sparse=["csr", "csc"]
            )
        return self.result_.predict(X, kind=kind, offset=offset, covariates=covariates)


@dataclass(eq=False, repr=False, kw_only=True)
class _ByCriterion(_Estimator):
    penalty: criteria.Penalty = "eaicc"
    ridge: float = 0.0

    def _select(self, X: object, target: _Target, options: dict[str, Any]) -> Fit:
        return target.labelled(fit(X, target.y, **options))


@dataclass(eq=False, repr=False, kw_only=True)
class _ByFolds(_Estimator):
    penalties: ArrayLike | None = None
    ridge: float | None = None
    cv: object = 5
    one_se: bool = False
    random_state: int | np.random.Generator | None = 0

    def _select(self, X: Any, target: _Target, options: dict[str, Any]) -> Fit:
        if X.shape[0] == 1:
            raise ValueError("one sample cannot be cross-validated")
        is_sparser = flag(options.pop("one_se"), "one_se")
        tuning = tune(X, target.y, criterion="cv", **options)
        self.tuning_ = replace(tuning, fits=tuple(map(target.labelled, tuning.fits)))
        index = tuning.one_se_index if is_sparser else tuning.best_index
        chosen = self.tuning_.fits[index]
        self.penalty_, self.ridge_ = float(tuning.penalties[index]), chosen.ridge
        return chosen


def _held(X: object) -> Any:
    """In a form that scikit-learn reads right. It would drop an array's mask."""
    if isinstance(X, np.ma.MaskedArray):
        return as_array(X, "X", "column")
    return held_frame(X) if is_frame(X) else X


def _labels(y: object) -> np.ndarray:
    """Likewise: it would take some missing labels for classes."""
    labels = as_array(y, "y")
    if labels.dtype.kind not in "fc":  # for those it has its own words
        refuse_missing_labels(labels, "y")
    return labels.astype(object) if labels.dtype.kind == "T" else labels


def _score_weights(sample_weight: ArrayLike | None) -> Floats | None:
    return None if sample_weight is None else finite_floats(sample_weight, "sample_weight")


def _row_weights(sample_weight: ArrayLike | None, n: int) -> dict[str, Floats]:
    """Whole numbers repeat rows. Others are scaled to sum to Kish's effective sample size."""
    if sample_weight is None:
        return {}
    if np.isscalar(sample_weight):
        sample_weight = np.full(n, sample_weight)
    weights = per_row(sample_weight, "sample_weight", n)
    require(weights >= 0, weights, "sample_weight", "nonnegative")
    if not weights.any():
        raise ValueError("sample_weight must not be all zero")
    if (weights == np.rint(weights)).all():
        return {"frequency": weights}
    weights = weights / weights.max()
    return {"weights": weights * (weights.sum() / (weights @ weights))}


def _numbers(y: Any, family: str | families.Family) -> _Target:
    if family == "auto":
        family = "cox" if getattr(getattr(y, "dtype", None), "names", None) else "gaussian"
    resolved, _ = families.resolve(family)
    if resolved.has_classes and not resolved.rowwise:
        raise ValueError(f"family {resolved.name} needs L0Classifier")
    return _Target(y, resolved)


def _classes(y: object, present: Mask, family: str | families.Family) -> _Target:
    values = check_array(_labels(y), ensure_2d=False, dtype=None, input_name="y")
    values = column_or_1d(values, warn=True)
    check_classification_targets(values)
    if len(values) != len(present):
        raise ValueError(f"y must have {len(present)} rows, as X has, but has {len(values)}")
    # A class without weight is absent.
    classes, codes = encode_labels(np.where(present, values, values[present.argmax()]), "y")
    if len(classes) < 2:
        raise ValueError("y must have at least two classes, but has one class")
    automatic = "binomial" if len(classes) == 2 else "multinomial"
    resolved, _ = families.resolve(automatic if family == "auto" else family)
    if not resolved.has_classes:
        raise ValueError(f"family {resolved.name} needs L0Regressor")
    if resolved.rowwise and len(classes) > 2:
        raise ValueError(f"y has {len(classes)} classes: use the multinomial family")
    order = ordinal_order(y, classes) if resolved.has_thresholds else None
    labels, codes = in_declared_order(classes, codes, order)
    return _Target(codes, resolved, labels)


class _Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _target(self, y: object, present: Mask) -> _Target:
        return _numbers(y, self.family)

    def predict(
        self, X: object, offset: ArrayLike | None = None, covariates: object = None
    ) -> np.ndarray:
        """The mean response, or for Cox the relative hazard.

        A fit that had an offset needs one, and 0 gives rates.
        """
        return self._predict(X, "response", offset, covariates)

    def score(
        self,
        X: object,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        covariates: object = None,
    ) -> float:
        """R² of `predict` or, for Cox, Harrell's concordance."""
        check_is_fitted(self)
        weights = _score_weights(sample_weight)
        if self.result_.family.has_baseline:
            return concordance(y, self._predict(X, "link", offset, covariates), weights)
        predicted = self.predict(X, offset, covariates)
        return float(r2_score(finite_floats(y, "y"), predicted, sample_weight=weights))


class _Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    def _target(self, y: object, present: Mask) -> _Target:
        target = _classes(y, present, self.family)
        self.classes_ = encode_labels(target.labels, "y")[0]
        return target

    def predict(
        self, X: object, offset: ArrayLike | None = None, covariates: object = None
    ) -> np.ndarray:
        """The likeliest class."""
        return self._predict(X, "class", offset, covariates)

    def score(
        self,
        X: object,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        covariates: object = None,
    ) -> float:
        """The accuracy of `predict`."""
        predicted, weights = self.predict(X, offset, covariates), _score_weights(sample_weight)
        return float(accuracy_score(_labels(y), predicted, sample_weight=weights))

    def predict_proba(
        self, X: object, offset: ArrayLike | None = None, covariates: object = None
    ) -> np.ndarray:
        """One column for each of `classes_`."""
        chances = self._predict(X, "response", offset, covariates)
        if chances.ndim == 1:
            return np.column_stack([1 - chances, chances])
        return chances[:, np.argsort(np.asarray(self.result_.classes))]

    def decision_function(
        self, X: object, offset: ArrayLike | None = None, covariates: object = None
    ) -> np.ndarray:
        """The log-odds of the second of two classes, or else a score for each class."""
        scores = self._predict(X, "link", offset, covariates)
        if scores.ndim == 2:
            return scores if scores.shape[1] > 2 else scores[:, 1] - scores[:, 0]
        if self.result_.family.rowwise and self.result_.link == "logit":
            return scores
        tiny = np.finfo(float).eps
        odds: Floats = special.logit(self.predict_proba(X, offset, covariates).clip(tiny, 1 - tiny))
        return odds if odds.shape[1] > 2 else odds[:, 1]


class L0Regressor(_Regressor, _ByCriterion):
    """Best-subset regression. The parameters are those of `l0glm.fit`.

    The family "auto" is Gaussian, or Cox if y is a structured array as in scikit-survival.

    Attributes
    ----------
    coef_, intercept_
        (p,) and a number or, for several targets, (targets, p) and (targets,).
    support_
        The indices of the selected columns.
    result_
        The `l0glm.Fit`, with its summary and plots.
    """


class L0Classifier(_Classifier, _ByCriterion):
    """Best-subset classification. The parameters are those of `l0glm.fit`.

    `family` is "binomial", "multinomial", "ordinal", or "auto" for one of the first two.

    Attributes
    ----------
    classes_
        The labels, sorted.
    coef_, intercept_
        (1, p) and (1,) for binomial; (classes, p) and (classes,) for multinomial; (1, p) and the
        thresholds for ordinal.
    support_
        The indices of the selected columns.
    result_
        The `l0glm.Fit`, with its summary and plots.
    """


class L0RegressorCV(_Regressor, _ByFolds):
    """`L0Regressor` for prediction: cross-validation chooses the penalty and the ridge.

    `penalties`, `ridge`, `cv` and `random_state` are those of `l0glm.tune`. With `one_se`, the
    model is the sparsest that scores within one standard error of the best.

    Attributes
    ----------
    penalty_, ridge_
        The chosen values.
    tuning_
        The `l0glm.Tuning`, with its scores and plots.
    """


class L0ClassifierCV(_Classifier, _ByFolds):
    """`L0Classifier` for prediction. It is tuned as `L0RegressorCV` is."""


class L0Selector(SelectorMixin, _ByCriterion):  # type: ignore[misc]
    """Keeps the columns that `l0glm.fit` selects. The parameters are those of `L0Regressor`.

    The family "auto" takes y as classes if it is not numbers, has two values, or is of an integer
    type with at most ten. A categorical column is kept if any of its levels is selected.

    Attributes
    ----------
    result_
        The `l0glm.Fit`, with its summary and plots.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _target(self, y: object, present: Mask) -> _Target:
        if self.family == "auto":
            has_classes = _looks_categorical(as_array(y, "y"))
        else:
            family, _ = families.resolve(self.family)
            has_classes = family.has_classes and not family.rowwise
        return _classes(y, present, self.family) if has_classes else _numbers(y, self.family)

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        spec = self.result_._record.spec
        own = self.support_[self.support_ < spec.n_own_columns]
        kept = own if spec.encoding is None else spec.encoding.source_of()[own]
        return np.isin(np.arange(self.n_features_in_), kept)


def _looks_categorical(y: np.ndarray) -> bool:
    if y.dtype.names or y.size != len(y):
        return False
    if y.dtype.kind not in "iuf":
        return True
    return len(np.unique(y)) <= (2 if y.dtype.kind == "f" else _MOST_NUMBERED_CLASSES)
