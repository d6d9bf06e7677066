"""Estimators for scikit-learn. They are thin layers over `l0glm.fit`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from . import criteria, families
from ._api.fit import fit
from ._base.checks import (
    Floats,
    as_array,
    encode_labels,
    finite_floats,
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
from ._data.responses import ordinal_order
from .results import Fit

if not TYPE_CHECKING:
    import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["L0Classifier", "L0Regressor"]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        family: str | families.Family = "auto",
        *,
        link: str | None = None,
        penalty: criteria.Penalty = "eaicc",
        ridge: float = 0.0,
        fit_intercept: bool = True,
        nonnegative: ArrayLike = False,
        dispersion: ArrayLike | None = None,
        always_include: ArrayLike | Iterable[int | str] | None = None,
        groups: ArrayLike | None = None,
        shared_support: bool = False,
        max_features: int | None = None,
        n_candidates: float | None = None,
        start: ArrayLike | None = None,
        relaxed: bool = True,
        method: str = "auto",
        gamma: float = 2.0,
        n_threads: int | None = None,
        progress: bool | None = None,
    ) -> None:
        for name, value in locals().items():
            if name != "self":
                setattr(self, name, value)

    def __setstate__(self, state: dict[str, object]) -> None:
        """A parameter that is newer than the pickle takes its default."""
        super().__setstate__(type(self)().get_params() | state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _read(self, X: object, y: object, **per_sample: object) -> Any:
        """Frames stay as they are, for `fit` to encode. It also finds what is not finite."""
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        X = _held(X)
        check_aligned(pandas_index(X), y=y, **per_sample)
        if is_frame(X) and set(map(type, labels := column_labels(X))) == {str}:
            # What validate_data would set, which on a wide frame takes as long as the fit.
            self.feature_names_in_, self.n_features_in_ = np.array(labels, object), len(labels)
            return X
        return validate_data(
            self, X, skip_check_array=is_frame(X), accept_sparse=True, ensure_all_finite=False
        )

    def _fit(self, X: object, y: ArrayLike, family: families.Family, **options: Any) -> None:
        options |= {name: getattr(self, name) for name in _PASSED_ON}
        try:
            self.result_ = fit(X, y, family, intercept=self.fit_intercept, **options)
        except ValueError:
            if not is_frame(X):
                assert_all_finite(X, input_name="X")  # in scikit-learn's own words
            raise
        self.coef_ = self.result_.coef.T.copy()
        self.intercept_ = np.array(self.result_.intercept)[()]
        self.support_ = self.result_.support.copy()

    def _predict(
        self, X: object, kind: Literal["response", "link", "class"], offset: ArrayLike | None
    ) -> np.ndarray:
        check_is_fitted(self)
        X, encoding = _held(X), self.result_._record.spec.encoding
        is_encoded = is_frame(X) and encoding is not None
        X = validate_data(
            self, X, reset=False, skip_check_array=is_encoded, accept_sparse=["csr", "csc"]
        )
        return self.result_.predict(X, kind=kind, offset=offset)


_PASSED_ON = set(_Estimator().get_params()) - {"family", "fit_intercept"}


def _held(X: object) -> object:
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


class L0Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Best-subset regression. The parameters are those of `l0glm.fit`; "auto" is Gaussian.

    Attributes
    ----------
    coef_, intercept_
        (p,) and a number or, for several targets, (targets, p) and (targets,).
    support_
        The indices of the selected columns.
    result_
        The `l0glm.Fit`, with its summary and plots.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(
        self,
        X: object,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        cluster: ArrayLike | None = None,
    ) -> Self:
        """Selects and fits. Whole-number `sample_weight` acts as repeating the rows."""
        family, _ = families.resolve("gaussian" if self.family == "auto" else self.family)
        if family.has_classes and not family.rowwise:
            raise ValueError(f"family {family.name} needs L0Classifier")
        data = self._read(X, y, sample_weight=sample_weight, offset=offset, cluster=cluster)
        weights = _row_weights(sample_weight, data.shape[0])
        self._fit(data, y, family, offset=offset, cluster=cluster, **weights)
        return self

    def predict(self, X: object, offset: ArrayLike | None = None) -> np.ndarray:
        """The mean response. A fit that had an offset needs one, and 0 gives rates."""
        return self._predict(X, "response", offset)

    def score(
        self,
        X: object,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """R² of `predict`."""
        predicted, weights = self.predict(X, offset), _score_weights(sample_weight)
        return float(r2_score(finite_floats(y, "y"), predicted, sample_weight=weights))


class L0Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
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

    def fit(
        self,
        X: object,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        cluster: ArrayLike | None = None,
    ) -> Self:
        """Selects and fits. Whole-number `sample_weight` acts as repeating the rows."""
        given = collected(y)
        X = self._read(X, given, sample_weight=sample_weight, offset=offset, cluster=cluster)
        values = check_array(_labels(given), ensure_2d=False, dtype=None, input_name="y")
        values = column_or_1d(values, warn=True)
        check_classification_targets(values)
        weights = _row_weights(sample_weight, len(values))
        present = next(iter(weights.values()), np.ones(len(values))) > 0
        # A class without weight is absent.
        self.classes_, codes = encode_labels(
            np.where(present, values, values[present.argmax()]), "y"
        )
        if len(self.classes_) < 2:
            raise ValueError("y must have at least two classes, but has one class")
        automatic = "binomial" if len(self.classes_) == 2 else "multinomial"
        family, _ = families.resolve(automatic if self.family == "auto" else self.family)
        if not family.has_classes:
            raise ValueError(f"family {family.name} needs L0Regressor")
        if family.rowwise and len(self.classes_) > 2:
            raise ValueError(f"y has {len(self.classes_)} classes: use the multinomial family")
        order = ordinal_order(given, self.classes_) if family.has_thresholds else None
        labels, codes = in_declared_order(self.classes_, codes, order)
        self._fit(X, codes, family, offset=offset, cluster=cluster, **weights)
        record = self.result_._record  # of the classes' numbers
        self.result_ = Fit(replace(record, spec=replace(record.spec, classes=labels.copy())))
        self.coef_, self.intercept_ = np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_)
        return self

    def predict(self, X: object, offset: ArrayLike | None = None) -> np.ndarray:
        """The likeliest class."""
        return self._predict(X, "class", offset)

    def score(
        self,
        X: object,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """The accuracy of `predict`."""
        predicted, weights = self.predict(X, offset), _score_weights(sample_weight)
        return float(accuracy_score(_labels(y), predicted, sample_weight=weights))

    def predict_proba(self, X: object, offset: ArrayLike | None = None) -> np.ndarray:
        """One column for each of `classes_`."""
        chances = self._predict(X, "response", offset)
        if chances.ndim == 1:
            return np.column_stack([1 - chances, chances])
        return chances[:, np.argsort(np.asarray(self.result_.classes))]

    def decision_function(self, X: object, offset: ArrayLike | None = None) -> np.ndarray:
        """The log-odds of the second of two classes, or else a score for each class."""
        scores = self._predict(X, "link", offset)
        if scores.ndim == 2:
            return scores if scores.shape[1] > 2 else scores[:, 1] - scores[:, 0]
        if self.result_.family.rowwise and self.result_.link == "logit":
            return scores
        tiny = np.finfo(float).eps
        odds: Floats = special.logit(self.predict_proba(X, offset).clip(tiny, 1 - tiny))
        return odds if odds.shape[1] > 2 else odds[:, 1]
