"""Predictions from a fit."""

from dataclasses import replace

import numpy as np

from .._base.checks import (
    Floats,
    Indices,
    as_array,
    finite_floats,
    one_of,
    per_row,
    refuse_missing_labels,
    require,
)
from .._base.containers import collected
from .._data import plink
from .._data.covariates import with_new_covariates
from .._data.labels import check_aligned, held_frame, is_frame, pandas_index
from .._data.matrix import Columns, Matrix
from .._data.readers import is_bed, read_matrix, read_new_rows, read_sources
from .._data.responses import SAME_TIME
from .record import FitRecord


def predict(
    fit: FitRecord,
    X: object,
    offset: object,
    kind: object,
    times: object,
    strata: object,
    covariates: object = None,
) -> np.ndarray:
    family, classes = fit.spec.family, fit.spec.classes
    kind = one_of(kind, "kind", ("response", "link", "class", "survival"))
    if kind == "survival" and fit.event_times is None:
        raise ValueError(f"kind='survival' needs the cox family, not {family.name}")
    if kind == "class" and classes is None:
        raise ValueError(f"kind='class' needs a family with classes, not {family.name}")
    if kind != "survival" and (times is not None or strata is not None):
        raise ValueError("times and strata are only for kind='survival'")

    offset = offset_for(fit, X, offset)
    if kind == "survival":
        strata = row_arguments(fit, X, {"strata": strata})["strata"]
    check_aligned(pandas_index(X), offset=offset, strata=strata)
    eta = _linear_predictor(fit, X, offset, covariates)
    if kind == "link":
        return eta
    if kind == "survival":
        return _survival(fit, eta, times, strata)
    response = family.mean(fit.spec.link, eta, fit.intercept)
    if kind == "response":
        return response
    assert classes is not None
    return np.asarray(
        classes[(response > 0.5).astype(int) if family.rowwise else response.argmax(1)]
    )


def row_arguments(fit: FitRecord, X: object, given: dict[str, object]) -> dict[str, object]:
    """Per-row arguments, read from X where they name a column, or are None and the fit's did."""
    encoding = fit.spec.encoding
    named = {} if encoding is None else encoding.row_columns
    found = {}
    for argument, values in given.items():
        values = named.get(argument) if values is None and is_frame(X) else values
        if isinstance(values, str) and is_frame(X):
            from .._data.frames import named_column

            values = named_column(held_frame(X), values, argument)
        found[argument] = collected(values)
    return found


def response_for(fit: FitRecord, X: object) -> object:
    """A formula's, from its frame."""
    encoding = fit.spec.encoding
    if encoding is None or encoding.response is None or not is_frame(X):
        raise TypeError(
            "pass X and y together: only a formula's fit takes a frame alone, and not one saved "
            "before fits kept their response's name"
        )
    from .._data.formula_terms import response_like_fitted

    return response_like_fitted(held_frame(X), encoding.response)


def offset_for(fit: FitRecord, X: object, offset: object) -> object:
    offset = row_arguments(fit, X, {"offset": offset})["offset"]
    if offset is None and fit.spec.has_offset:
        raise ValueError(
            "the fit had an offset, so pass the offset of these rows too, or offset=0 for rates"
        )
    return offset


def fitted_columns(fit: FitRecord, X: object, covariates: object = None) -> Matrix:
    """X's own, then the covariates, then the products."""
    spec, p = fit.spec, fit.spec.n_own_columns
    if isinstance(X, Matrix):
        return X
    if is_bed(X) and spec.variants is not None and spec.names is not None:
        matrix = plink.like_fitted(X, spec.names, spec.variants)
    else:
        matrix = read_new_rows(X, spec.encoding)
    if matrix.shape[1] != p:
        raise ValueError(f"X must have {p} columns, as in the fit, but has {matrix.shape[1]}")
    matrix = replace(matrix, names=spec.names[:p] if spec.names else matrix.names)
    matrix = _with_covariates(fit, matrix, X, covariates)
    return matrix if spec.products is None else spec.products.appended_to(matrix)


def _with_covariates(fit: FitRecord, matrix: Matrix, X: object, covariates: object) -> Matrix:
    spec = fit.spec
    if spec.covariates is None:
        if covariates is not None:
            raise ValueError("covariates were given, but the fit had none")
        return matrix
    names = spec.names_of(range(spec.n_own_columns, spec.blocks.n_columns - spec.n_products))
    return with_new_covariates(matrix, X, covariates, spec.covariates, tuple(names))


def selected_columns(fit: FitRecord, X: object, covariates: object = None) -> Columns:
    """Those in the support. A frame needs no others."""
    spec, support = fit.spec, fit.support
    if spec.encoding is None or not is_frame(X):
        return fitted_columns(fit, X, covariates).finite_columns(support)
    own = support[support < spec.n_own_columns]
    factors = np.empty((0, 2), np.intp) if spec.products is None else spec.products.pairs
    source_of = spec.encoding.source_of()
    sources = np.unique(source_of[np.append(own, factors)])
    read = np.flatnonzero(np.isin(source_of, sources))
    if len(read):
        matrix = read_sources(X, spec.encoding, sources)
    else:
        matrix = read_matrix(np.empty((len(held_frame(X)), 0)))
    matrix = replace(matrix, names=tuple(spec.names_of(read)), index=pandas_index(X))
    matrix = _with_covariates(fit, matrix, X, covariates)
    if spec.products is not None:
        matrix = replace(spec.products, pairs=np.searchsorted(read, factors)).appended_to(matrix)
    beside = len(read) + np.arange(spec.n_beside)
    return matrix.finite_columns(np.append(np.searchsorted(read, own), beside))


def _linear_predictor(fit: FitRecord, X: object, offset: object, covariates: object) -> Floats:
    """Only the model's own columns are read, so only they must be finite."""
    family = fit.spec.family
    eta: Floats = selected_columns(fit, X, covariates) @ fit.coef[fit.support]
    if not family.has_thresholds:
        eta += fit.centring if family.has_baseline else fit.intercept
    if offset is not None:
        family.check_offset()
        array = as_array(offset, "offset")
        array = array if array.ndim else np.full(len(eta), array)
        channels = 1 if eta.ndim == 1 else eta.shape[1]
        values = per_row(array, "offset", len(eta), channels, finite=False)
        is_unexposed = (values == -np.inf) & (fit.spec.link == "log")  # its mean is zero
        require(np.isfinite(values) | is_unexposed, values, "offset", "finite")
        eta += values[:, None] if values.ndim < eta.ndim else values
    return eta


def _survival(fit: FitRecord, eta: Floats, times: object, strata: object) -> Floats:
    events = fit.event_times
    assert events is not None
    at = np.unique(events.times) if times is None else np.atleast_1d(finite_floats(times, "times"))
    if at.ndim != 1:
        raise ValueError(f"times must have one dimension, but has shape {at.shape}")
    codes = _stratum_numbers(events.strata, strata, len(eta))
    if (events.times != np.rint(events.times)).any():  # as in the fit, rounding makes no difference
        at = at * (1 + SAME_TIME)
    log_steps = fit.solution.extras[0]
    log_hazard = np.empty((len(eta), len(at)))
    for code in np.unique(codes):
        run = slice(events.stratum_ends[code - 1] if code else 0, events.stratum_ends[code])
        cumulative = np.logaddexp.accumulate(np.append(-np.inf, log_steps[run][::-1]))
        log_hazard[codes == code] = cumulative[
            np.searchsorted(events.times[run][::-1], at, "right")
        ]
    with np.errstate(over="ignore"):  # an infinite hazard is a survival of zero
        return np.exp(-np.exp(log_hazard + eta[:, None]))


def _stratum_numbers(known: np.ndarray | None, strata: object, n: int) -> Indices:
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
