"""Models written as formulas."""

from typing import Any, Unpack

from numpy.typing import ArrayLike

from .. import criteria, families
from .._base.checks import flag
from .._base.extras import import_extra
from .._data.formula_hierarchy import lower_terms
from .._data.matrix import Matrix
from .._run.planner import NO_PENALTY
from .._spec.options import PER_ROW, FitOptions, check_options, shows_options, updated
from ..results import Fit
from .fit import fit
from .hierarchy import fit_hierarchy


@shows_options()
def from_formula(
    formula: str,
    data: object,
    family: str | families.Family = "gaussian",
    *,
    hierarchy: bool = True,
    penalty: criteria.Penalty = "eaicc",
    **fit_options: Unpack[FitOptions],
) -> Fit:
    """Selects among the terms of a formula. Each term enters or leaves whole.

    Parameters
    ----------
    formula
        In formulaic's grammar, such as "y ~ a + C(b) + bs(c, df=4)". "y ~ ." takes all other
        columns, "- 1" removes the intercept, "y1 + y2 ~" gives channels, and Cox takes
        "Surv(time, event) ~" or "Surv(start, stop, event) ~". The terms offset(), strata() and
        cluster() each name one column. Arithmetic goes inside I(), on either side.
    data
        A pandas, Polars or PyArrow frame. `Fit.predict` then takes such frames too.
    hierarchy
        Whether an interaction brings in the lower terms that the formula has. Without them, the
        selection depends on where the columns are centred and on the reference levels.
    family, penalty, fit_options
        As in `fit`. `always_include` may name terms; `weights`, `frequency`, `offset` and
        `cluster` may name columns of `data`, and `covariates` a list of them, which "." then
        leaves out. `Fit.predict` reads the offset and the covariates from the new frame.
    """
    check_options(fit_options, from_formula)
    X, y, family, options = read_call(formula, data, family, fit_options)
    criterion = criteria.resolve(penalty)
    takes_all = criterion == NO_PENALTY and options.get("max_features") is None
    if flag(hierarchy, "hierarchy") and not takes_all and any(lower := lower_terms(X)):
        return fit_hierarchy(X, y, family, criterion, options, lower)
    return fit(X, y, family, penalty=criterion, **options)


def refuse_hierarchy(X: Matrix, hierarchy: object, function: str) -> None:
    if flag(hierarchy, "hierarchy") and any(lower_terms(X)):
        raise ValueError(
            f"{function} cannot make an interaction bring in its lower terms, as from_formula "
            "does: pass hierarchy=False, and perhaps those terms as always_include"
        )


def read_call(
    formula: object, data: object, family: str | families.Family, options: FitOptions
) -> tuple[Matrix, ArrayLike, str | families.Family, FitOptions]:
    """The X, y, family and options that a formula and its frame stand for."""
    if not isinstance(formula, str) or "~" not in formula:
        raise ValueError(f"formula must be text of the form 'y ~ terms', not {formula!r}")
    import_extra("formulaic", "formula")
    from .._data.formula_terms import read_formula
    from .._data.formula_text import translate_r

    formula, named, is_survival = translate_r(formula)
    resolved = families.resolve(family)[0]
    if (is_survival or "strata" in named) and not resolved.has_baseline:
        raise ValueError(f'Surv() and strata() need family="cox", not {resolved.name}')
    given = {name: options.get(name) for name in PER_ROW}
    for name, value in (given | {"strata": getattr(resolved, "strata", None)}).items():
        if name in named and value is not None:
            raise ValueError(f"{name} is given twice: in the formula, and as an argument")
        if isinstance(value, str):
            named[name] = value
    intercept = flag(options["intercept"], "intercept") if "intercept" in options else None
    covariates: Any = options.get("covariates")
    listed = [covariates] if isinstance(covariates, str) else covariates
    is_named = isinstance(listed, (list, tuple)) and all(isinstance(name, str) for name in listed)
    X, y, settled = read_formula(
        formula, data, named, list(listed) if is_named else None, intercept, resolved.has_baseline
    )
    if "strata" in settled:
        family = resolved.with_strata(settled.pop("strata"))
    return X, y, family, updated(options, settled)
