"""A formula's terms as columns, through formulaic."""

import pickle
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import Indices
from .._base.containers import to_numpy
from .._base.warnings import own_filters
from .arrays import read_array
from .formula_table import Table, pandas
from .formula_text import (
    alias,
    errors,
    explain,
    left_side,
    names_in,
    names_in_code,
    parse,
    python_code,
    without_aliases,
)
from .frames import (
    Factor,
    Frame,
    Nonzeros,
    column_names,
    named_column,
    open_frame,
    read_column,
    read_like,
)
from .labels import Encoding, held_frame, is_frame, pandas_index
from .matrix import Columns, Matrix

_MOST_DENSE_LEVELS = 200


def read_formula(
    formula: str,
    data: object,
    named: dict[str, str],
    covariates: list[str] | None,
    intercept: bool | None,
    has_baseline: bool,
) -> tuple[Matrix, ArrayLike, dict[str, object]]:
    """X, y and the options that the formula and the data settle.

    `named` has the column that each per-row option names, and `covariates` those that are named as
    such. `intercept` overrides the formula's.
    """
    if not is_frame(data):
        raise TypeError(f"data must be a data frame, not a {type(data).__name__}")
    data = held_frame(data, "data")
    options = {option: named_column(data, name, option) for option, name in named.items()}
    if covariates is not None:
        for name in covariates:
            named_column(data, name, "covariates")  # refuses an unknown one
        options["covariates"] = open_frame(data)[covariates].to_native() if covariates else None
    taken = {*named.values(), *(covariates or ())}
    available = [name for name in column_names(data) if name not in taken]
    frame, parsed = open_frame(data), parse(formula, available)
    options["intercept"] = "1" in map(str, parsed.rhs) if intercept is None else intercept
    # A factor keeps its reference level only if no constant, nor baseline hazard, stands for it.
    has_constant = options["intercept"] or has_baseline
    if has_constant != ("1" in map(str, parsed.rhs)):
        parsed = parse(formula + (" + 1" if has_constant else " - 1"), available)
    table, levels = _table(frame, parsed.rhs, None)
    is_sparse = sum(map(len, levels.values())) > _MOST_DENSE_LEVELS or any(
        isinstance(dtype, pandas.SparseDtype) for dtype in table.dtypes
    )
    built = _evaluate(
        parsed.rhs, table, output="sparse" if is_sparse else "numpy", na_action="ignore"
    )
    spec = built.model_spec
    terms = {str(term): own for term, own in spec.term_indices.items() if own and str(term) != "1"}
    widths = np.array([len(own) for own in terms.values()], np.intp)
    sources = tuple(map(without_aliases, terms))
    encoding = Encoding(sources, widths, levels, pickle.dumps(spec), named, left_side(formula))
    matrix = replace(
        read_array(_without_intercept(built)),
        names=tuple(without_aliases(name) for name in spec.column_names if name != "Intercept"),
        encoding=encoding,
        index=pandas_index(data),
    )
    return matrix, _response(parsed.lhs, frame), options


def like_fitted(X: Any, encoding: Encoding) -> Columns:
    """The values of a fit's terms for new rows."""
    assert encoding.formula is not None
    spec = pickle.loads(encoding.formula)
    table, _ = _table(open_frame(X), spec.formula, encoding.levels)
    return _without_intercept(_evaluate(spec, table))


def some_like_fitted(X: Any, encoding: Encoding, sources: Indices) -> Columns:
    """Of these terms alone, which are all that X must have the columns for."""
    assert encoding.formula is not None
    spec = pickle.loads(encoding.formula)
    wanted = {encoding.sources[source] for source in sources}
    terms = [term for term in spec.formula if without_aliases(str(term)) in wanted]
    spec = spec.subset(terms, ordering="none")
    table, _ = _table(open_frame(X), spec.formula, encoding.levels)
    return _without_intercept(_evaluate(spec, table))


def response_like_fitted(X: Any, response: str) -> Any:
    return _response(parse(response + "~ 1", column_names(X)).lhs, open_frame(X))


def _response(terms: Any, frame: Frame) -> Any:
    """A lone column stays as it is, so that it may hold labels."""
    if len(terms) == 1 and (name := without_aliases(terms[0].factors[0].expr)) in frame.columns:
        return frame[name].to_native()
    table, _ = _table(frame, terms, None)
    values = np.asarray(_evaluate(terms, table, output="numpy", na_action="ignore"))
    if not values.shape[1] or values.shape[1] != len(terms):
        raise ValueError("formula must have one column, or numeric terms, before ~")
    names = [without_aliases(str(term)) for term in terms]
    named = pandas.DataFrame(values, pandas_index(frame.to_native()), names)
    return named[names[0]] if len(names) == 1 else named


def _table(
    frame: Frame, terms: Any, known: dict[str, list[Any]] | None
) -> tuple[Any, dict[str, list[Any]]]:
    """The columns that the terms use, checked as any frame's are; and their levels."""
    wanted, code = names_in(terms), python_code(terms)
    computed, columns, levels = names_in_code(code), {}, {}
    for name in frame.columns:
        if (key := alias(name)) not in wanted:
            continue
        series, as_factor = frame.get_column(name), f"C({name})"
        is_factor = any(f"C({own}{end}" in code for own in (key, f"`{key}`") for end in "),")
        if known is None:
            column = read_column(series, as_labels=is_factor)
        else:
            column = read_like(series, known.get(name))
        if isinstance(column, Factor):
            columns[key] = pandas.Categorical.from_codes(column.codes, column.levels)
            levels[name] = column.levels
        elif f"C({key})" in code:
            values = to_numpy(series.to_native())  # so that a level reads 2, not 2.0
            columns[key] = (
                values.astype(np.int64)
                if values.dtype.kind in "iu" and values.itemsize < 8
                else values
            )
            levels[as_factor] = np.unique(values).tolist()
            if known is not None:
                read_like(series, known[as_factor])  # refuses a new level by name
        elif not isinstance(column, Nonzeros):
            columns[key] = column
        elif key in computed:
            columns[key] = np.asarray(series.to_native(), np.float64)
        else:
            columns[key] = series.to_native().array.astype(pandas.SparseDtype(np.float64, 0.0))
    return Table(columns, index=range(len(frame)), copy=False), levels


def _evaluate(terms: Any, table: Any, **options: Any) -> Any:
    try:
        with own_filters():
            warnings.simplefilter("error", errors.DataMismatchWarning)
            return terms.get_model_matrix(table, materializer="pandas", **options)
    except (errors.FormulaicError, errors.DataMismatchWarning) as error:
        raise ValueError(f"formula cannot be evaluated on these data: {explain(error)}") from None


def _without_intercept(built: Any) -> Columns:
    return built.__wrapped__[:, int(built.model_spec.column_names[:1] == ("Intercept",)) :]
