"""Estimators for scikit-learn. They are thin layers over `l0glm.fit`."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from . import families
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

if not TYPE_CHECKING:
    import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["L0Classifier", "L0Regressor"]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        family: Any = "auto",
        *,
        link: str | None = None,
        penalty: Any = "eaicc",
        fit_intercept: bool = True,
        nonnegative: Any = False,
        dispersion: Any = None,
        always_include: Any = None,
        groups: Any = None,
        shared_support: bool = False,
        max_features: int | None = None,
        n_candidates: float | None = None,
        start: Any = None,
        relaxed: bool = True,
        method: str = "auto",
        gamma: float = 2.0,
        n_threads: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.family = family
        self.link = link
        self.penalty = penalty
        self.fit_intercept = fit_intercept
        self.nonnegative = nonnegative
        self.dispersion = dispersion
        self.always_include = always_include
        self.groups = groups
        self.shared_support = shared_support
        self.max_features = max_features
        self.n_candidates = n_candidates
        self.start = start
        self.relaxed = relaxed
        self.method = method
        self.gamma = gamma
        self.n_threads = n_threads
        self.progress = progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _read(self, X: Any, y: Any, **per_sample: Any) -> Any:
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

    def _fit(self, X: Any, y: Any, family: Any, **options: Any) -> None:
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

    def _predict(self, X: Any, kind: Any, offset: Any) -> NDArray[Any]:
        check_is_fitted(self)
        X, encoding = _held(X), self.result_._spec.encoding
        is_encoded = is_frame(X) and encoding is not None
        X = validate_data(
            self, X, reset=False, skip_check_array=is_encoded, accept_sparse=["csr", "csc"]
        )
        return self.result_.predict(X, kind=kind, offset=offset)


_PASSED_ON = set(_Estimator().get_params()) - {"family", "fit_intercept"}


def _held(X: Any) -> Any:
    """In a form that scikit-learn reads right. It would drop an array's mask."""
    if isinstance(X, np.ma.MaskedArray):
        return as_array(X, "X", "column")
    return held_frame(X) if is_frame(X) else X


def _labels(y: Any) -> Any:
    """Likewise: it would take some missing labels for classes."""
    labels = as_array(y, "y")
    if labels.dtype.kind not in "fc":  # for those it has its own words
        refuse_missing_labels(labels, "y")
    return labels.astype(object) if labels.dtype.kind == "T" else labels


def _score_weights(sample_weight: Any) -> Any:
    return None if sample_weight is None else finite_floats(sample_weight, "sample_weight")


def _row_weights(sample_weight: Any, n: int) -> dict[str, Floats]:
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, cluster: Any = None
    ) -> Self:
        """Selects and fits. Whole-number `sample_weight` acts as repeating the rows."""
        family, _ = families.resolve("gaussian" if self.family == "auto" else self.family)
        if isinstance(family, (families.Multinomial, families.Ordinal)):
            raise ValueError(f"family {family.name} needs L0Classifier")
        X = self._read(X, y, sample_weight=sample_weight, offset=offset, cluster=cluster)
        self._fit(
            X, y, family, offset=offset, cluster=cluster, **_row_weights(sample_weight, X.shape[0])
        )
        return self

    def predict(self, X: Any, offset: Any = None) -> NDArray[Any]:
        """The mean response. A fit that had an offset needs one, and 0 gives rates."""
        return self._predict(X, "response", offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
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
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, cluster: Any = None
    ) -> Self:
        """Selects and fits. Whole-number `sample_weight` acts as repeating the rows."""
        given = collected(y)
        X = self._read(X, given, sample_weight=sample_weight, offset=offset, cluster=cluster)
        y = check_array(_labels(given), ensure_2d=False, dtype=None, input_name="y")
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        weights = _row_weights(sample_weight, len(y))
        present = next(iter(weights.values()), np.ones(len(y))) > 0
        y = np.where(present, y, y[present.argmax()])  # a class without weight is absent
        self.classes_, codes = encode_labels(y, "y")
        if len(self.classes_) < 2:
            raise ValueError("y must have at least two classes, but has one class")
        automatic = "binomial" if len(self.classes_) == 2 else "multinomial"
        family, _ = families.resolve(automatic if self.family == "auto" else self.family)
        if not isinstance(family, (families.Binomial, families.Multinomial, families.Ordinal)):
            raise ValueError(f"family {family.name} needs L0Regressor")
        if isinstance(family, families.Binomial) and len(self.classes_) > 2:
            raise ValueError(f"y has {len(self.classes_)} classes: use the multinomial family")
        order = (
            ordinal_order(given, self.classes_) if isinstance(family, families.Ordinal) else None
        )
        labels, codes = in_declared_order(self.classes_, codes, order)
        self._fit(X, codes, family, offset=offset, cluster=cluster, **weights)
        self.result_ = self.result_._with_classes(labels)
        self.coef_, self.intercept_ = np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_)
        return self

    def predict(self, X: Any, offset: Any = None) -> NDArray[Any]:
        """The likeliest class."""
        return self._predict(X, "class", offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The accuracy of `predict`."""
        predicted, weights = self.predict(X, offset), _score_weights(sample_weight)
        return float(accuracy_score(_labels(y), predicted, sample_weight=weights))

    def predict_proba(self, X: Any, offset: Any = None) -> NDArray[Any]:
        """One column for each of `classes_`."""
        chances = self._predict(X, "response", offset)
        if chances.ndim == 1:
            return np.column_stack([1 - chances, chances])
        return chances[:, np.argsort(self.result_._spec.classes)]

    def decision_function(self, X: Any, offset: Any = None) -> NDArray[Any]:
        """The log-odds of the second of two classes, or else a score for each class."""
        scores = self._predict(X, "link", offset)
        if scores.ndim == 2:
            return scores if scores.shape[1] > 2 else scores[:, 1] - scores[:, 0]
        if self.result_.family.rowwise and self.result_.link == "logit":
            return scores
        tiny = np.finfo(float).eps
        odds: Floats = special.logit(self.predict_proba(X, offset).clip(tiny, 1 - tiny))
        return odds if odds.shape[1] > 2 else odds[:, 1]
