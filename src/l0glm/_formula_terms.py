"""A formula's terms as columns, through formulaic."""

import pickle
import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from . import families
from ._extras import import_extra
from ._frames import column_names, open_frame, read_column, read_like
from ._labelled import Encoding, is_frame, pandas_index
from ._matrix import Matrix, in_memory

formulaic = import_extra("formulaic", "formula")
errors = import_extra("formulaic.errors", "formula")
pandas = import_extra("pandas", "formula")  # formulaic itself depends on it

_MOST_DENSE_LEVELS = 200
_VARIABLE = re.compile(r"`([^`]+)`|Q\(['\"](.+?)['\"]\)|(?<![\w.])(\w+)\b(?!\(|=[^=])")
_PER_ROW = ("weights", "frequency", "offset")


def read_formula(
    formula: object, data: Any, family: object, options: dict[str, Any]
) -> tuple[Matrix, Any, dict[str, Any]]:
    """X, y and the options for `fit`."""
    if not isinstance(formula, str) or "~" not in formula:
        raise ValueError(f"formula must be text of the form 'y ~ terms', not {formula!r}")
    if not is_frame(data):
        raise TypeError(f"data must be a data frame, not a {type(data).__name__}")
    options = dict(options)
    available, frame = column_names(data), open_frame(data)
    for option in _PER_ROW:
        if isinstance(name := options.get(option), str):
            if name not in frame.columns:
                raise ValueError(f"{option} names {name!r}, which is not a column of data")
            options[option] = frame[name].to_native()
            available = tuple(other for other in available if other != name)
    parsed = _parse(formula, available)
    intercept = options.setdefault("intercept", "1" in map(str, parsed.rhs))
    # A factor keeps its reference level only if no constant, nor baseline hazard, stands for it.
    has_constant = intercept or isinstance(families.resolve(family)[0], families.Cox)
    if has_constant != ("1" in map(str, parsed.rhs)):
        parsed = _parse(formula + (" + 1" if has_constant else " - 1"), available)
    table, levels = _table(frame, parsed.rhs, None)
    output = "sparse" if sum(map(len, levels.values())) > _MOST_DENSE_LEVELS else "numpy"
    built = _evaluate(parsed.rhs, table, output=output, na_action="ignore")
    spec = built.model_spec
    terms = {str(term): own for term, own in spec.term_indices.items() if own and str(term) != "1"}
    encoding = Encoding(
        tuple(terms), np.array([len(own) for own in terms.values()], np.intp), levels,
        pickle.dumps(spec),
    )  # fmt: skip
    matrix = replace(
        in_memory(_without_intercept(built)),
        names=tuple(name for name in spec.column_names if name != "Intercept"),
        encoding=encoding,
        index=pandas_index(data),
    )
    return matrix, _response(parsed.lhs, frame), options


def like_fitted(X: Any, encoding: Encoding) -> Any:
    """The values of a fit's terms for new rows."""
    assert encoding.formula is not None
    spec = pickle.loads(encoding.formula)
    table, _ = _table(open_frame(X), spec.formula, encoding.levels)
    return _without_intercept(_evaluate(spec, table))


def _parse(formula: str, available: tuple[str, ...]) -> Any:
    try:
        parsed = formulaic.Formula(
            formula, _context={"__formulaic_variables_available__": list(available)}
        )
    except (errors.FormulaicError, SyntaxError) as error:
        raise ValueError(f"formula cannot be read: {error}") from None
    if not isinstance(getattr(parsed, "rhs", None), formulaic.SimpleFormula):
        raise ValueError("formula must have the form 'y ~ terms', without |")
    return parsed


def _response(terms: Any, frame: Any) -> Any:
    """A lone column stays as it is, so that it may hold labels."""
    if len(terms) == 1 and len(terms[0].factors) == 1 and terms[0].factors[0].expr in frame.columns:
        return frame[terms[0].factors[0].expr].to_native()
    table, _ = _table(frame, terms, None)
    values = np.asarray(_evaluate(terms, table, output="numpy", na_action="ignore"))
    if not values.shape[1] or values.shape[1] != len(terms):
        raise ValueError("formula must have one column, or numeric terms, before ~")
    return values[:, 0] if values.shape[1] == 1 else values


def _table(
    frame: Any, terms: Any, known: dict[str, list[Any]] | None
) -> tuple[Any, dict[str, list[Any]]]:
    """The columns that the terms use, checked as any frame's are; and their levels."""
    factors = [factor for term in terms for factor in term.factors]
    # Not formulaic's `required_variables`, which misses the arguments of stateful transforms.
    code = " ".join(factor.expr for factor in factors if factor.eval_method.value == "python")
    wanted = {factor.expr for factor in factors} | set(map("".join, _VARIABLE.findall(code)))
    columns, levels = {}, {}
    for name in filter(wanted.__contains__, frame.columns):
        series, as_factor = frame.get_column(name), f"C({name})"
        column = read_column(series) if known is None else read_like(series, known.get(name))
        if not isinstance(column, np.ndarray):
            columns[name] = pandas.Categorical.from_codes(column.codes, column.levels)
            levels[name] = column.levels
        elif as_factor in code:
            columns[name] = series.to_numpy()  # so that a level reads 2, not 2.0
            levels[as_factor] = np.unique(column).tolist()
            if known is not None:
                read_like(series, known[as_factor])  # refuses a new level by name
        else:
            columns[name] = column
    return pandas.DataFrame(columns, index=range(len(frame)), copy=False), levels


def _evaluate(terms: Any, table: Any, **options: Any) -> Any:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", errors.DataMismatchWarning)
            return terms.get_model_matrix(table, **options)
    except (errors.FormulaicError, errors.DataMismatchWarning) as error:
        raise ValueError(f"formula cannot be evaluated on these data: {error}") from None


def _without_intercept(built: Any) -> Any:
    return built.__wrapped__[:, int(built.model_spec.column_names[:1] == ("Intercept",)) :]
