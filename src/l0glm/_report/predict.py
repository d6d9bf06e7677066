"""Predictions from a fit."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse, special

from .. import families
from .._base.checks import (
    Floats,
    as_array,
    finite_floats,
    one_of,
    per_row,
    refuse_missing_labels,
    require,
)
from .._base.containers import collected
from .._base.missing import MISSING_CODE, has_missing_genotype
from .._core.links import inverse_link
from .._data.labels import check_aligned, held_frame, is_frame, pandas_index
from .._data.matrix import Matrix
from .._data.readers import as_matrix
from .._data.responses import SAME_TIME

if TYPE_CHECKING:
    from ..results import Fit


def predict(
    fit: Fit, X: object, offset: object, kind: object, times: object, strata: object
) -> Any:
    kind = one_of(kind, "kind", ("response", "link", "class", "survival"))
    if kind == "survival" and not isinstance(fit.family, families.Cox):
        raise ValueError(f"kind='survival' needs the cox family, not {fit.family.name}")
    if kind == "class" and fit.classes is None:
        raise ValueError(f"kind='class' needs a family with classes, not {fit.family.name}")
    if kind != "survival" and (times is not None or strata is not None):
        raise ValueError("times and strata are only for kind='survival'")

    offset, strata = offset_for(fit, X, offset), collected(strata)
    check_aligned(pandas_index(X), offset=offset, strata=strata)
    eta = _linear_predictor(fit, X, offset)
    if kind == "link":
        return eta
    if kind == "survival":
        return _survival(fit, eta, times, strata)
    response = _response(fit, eta)
    if kind == "response":
        return response
    assert fit.classes is not None
    return fit.classes[(response > 0.5).astype(int) if fit.family.rowwise else response.argmax(1)]


def row_arguments(fit: Fit, X: object, given: dict[str, Any]) -> dict[str, Any]:
    """Per-row arguments, read from X where they name a column, or are None and the fit's did."""
    encoding = fit._spec.encoding
    named = {} if encoding is None else encoding.row_columns
    found = {}
    for argument, values in given.items():
        values = named.get(argument) if values is None and is_frame(X) else values
        if isinstance(values, str) and is_frame(X):
            from .._data.frames import named_column

            values = named_column(held_frame(X), values, argument)
        found[argument] = collected(values)
    return found


def offset_for(fit: Fit, X: object, offset: object) -> Any:
    offset = row_arguments(fit, X, {"offset": offset})["offset"]
    if offset is None and fit._spec.has_offset:
        raise ValueError(
            "the fit had an offset, so pass the offset of these rows too, or offset=0 for rates"
        )
    return offset


def fitted_columns(fit: Fit, X: object) -> Matrix:
    """X in the fit's columns. A frame is matched by name if the fit was of a frame."""
    spec, index = fit._spec, pandas_index(X)
    if spec.encoding is not None and is_frame(X):
        # Each reader needs an extra of its own.
        if spec.encoding.formula is None:
            from .._data.frames import like_fitted
        else:
            from .._data.formula_terms import like_fitted
        X = like_fitted(held_frame(X), spec.encoding)
    matrix, p = as_matrix(X, compress=False), spec.blocks.n_columns
    if matrix.shape[1] != p:
        raise ValueError(f"X must have {p} columns, as in the fit, but has {matrix.shape[1]}")
    return replace(matrix, names=spec.names or matrix.names, index=index)


def _linear_predictor(fit: Fit, X: object, offset: object) -> Floats:
    """Only the model's own columns are read, so only they must be finite."""
    matrix = fitted_columns(fit, X)
    columns = matrix.columns(fit.support)
    entries = columns.data if sparse.issparse(columns) else columns
    if has_missing_genotype(entries, matrix.data.dtype):
        raise matrix.bad_column_error(int(fit.support[(columns == MISSING_CODE).any(0).argmax()]))
    if not np.isfinite(entries).all():
        finite = np.isfinite(np.asarray(abs(columns).sum(axis=0)).ravel())
        raise matrix.bad_column_error(int(fit.support[np.argmin(finite)]))
    eta: Floats = columns @ fit.coef[fit.support]
    if isinstance(fit.family, families.Cox):
        eta += fit._centring
    elif not isinstance(fit.family, families.Ordinal):
        eta += fit.intercept
    if offset is not None:
        if isinstance(fit.family, families.Multinomial):
            raise ValueError("offset is refused for multinomial: it would shift all classes alike")
        array = as_array(offset, "offset")
        array = array if array.ndim else np.full(len(eta), array)
        channels = 1 if eta.ndim == 1 else eta.shape[1]
        values = per_row(array, "offset", len(eta), channels, finite=False)
        is_unexposed = (values == -np.inf) & (fit.link == "log")  # its mean is zero
        require(np.isfinite(values) | is_unexposed, values, "offset", "finite")
        eta += values[:, None] if values.ndim < eta.ndim else values
    return eta


def _response(fit: Fit, eta: Floats) -> Floats:
    response: Floats
    if isinstance(fit.family, families.Multinomial):
        response = special.softmax(eta, axis=1)
    elif isinstance(fit.family, families.Ordinal):
        cumulative = inverse_link(fit.link, fit.intercept - eta[:, None])
        response = np.diff(cumulative, axis=1, prepend=0, append=1)
    else:
        if fit.link == "inverse_squared":
            require(eta > 0, eta, "the predictor", "positive under the inverse_squared link")
        response = inverse_link(fit.link, eta)
        if fit.link == "log":
            response[eta == -np.inf] = 0
    return response


def _survival(fit: Fit, eta: Floats, times: object, strata: object) -> Floats:
    events = fit._event_times
    assert events is not None
    at = fit.event_times if times is None else np.atleast_1d(finite_floats(times, "times"))
    assert at is not None
    if at.ndim != 1:
        raise ValueError(f"times must have one dimension, but has shape {at.shape}")
    codes = _stratum_numbers(events.strata, strata, len(eta))
    if (events.times != np.rint(events.times)).any():  # as in the fit, rounding makes no difference
        at = at * (1 + SAME_TIME)
    log_steps = fit._solution.extras[0]
    log_hazard = np.empty((len(eta), len(at)))
    for code in np.unique(codes):
        run = slice(events.stratum_ends[code - 1] if code else 0, events.stratum_ends[code])
        cumulative = np.logaddexp.accumulate(np.append(-np.inf, log_steps[run][::-1]))
        log_hazard[codes == code] = cumulative[
            np.searchsorted(events.times[run][::-1], at, "right")
        ]
    with np.errstate(over="ignore"):  # an infinite hazard is a survival of zero
        return np.exp(-np.exp(log_hazard + eta[:, None]))


def _stratum_numbers(known: Any, strata: object, n: int) -> Any:
    if (known is None) != (strata is None):
        raise ValueError("strata must be given for survival curves if and only if the fit had them")
    if known is None:
        return np.zeros(n, np.intp)
    labels = as_array(strata, "strata")
    if labels.shape != (n,):
        raise ValueError(f"strata must have shape ({n},), but has shape {labels.shape}")
    refuse_missing_labels(labels, "strata")
    require(np.isin(labels, known), labels, "strata", "a stratum with events in the fit")
    return np.searchsorted(known, labels)
