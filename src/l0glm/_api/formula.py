"""Models written as formulas."""

from typing import Unpack

from .. import criteria, families
from .._base.checks import flag
from .._base.extras import import_extra
from .._spec.options import PER_ROW, FitOptions, check_options, shows_options, updated
from ..results import Fit
from .fit import fit


@shows_options()
def from_formula(
    formula: str,
    data: object,
    family: str | families.Family = "gaussian",
    *,
    penalty: criteria.Penalty = "eaicc",
    **fit_options: Unpack[FitOptions],
) -> Fit:
    """Selects among the terms of a formula. Each term enters or leaves whole.

    Parameters
    ----------
    formula
        In formulaic's grammar, such as "y ~ a + C(b) + bs(c, df=4)". "y ~ ." takes all other
        columns, "- 1" removes the intercept, "y1 + y2 ~" gives channels, and Cox takes
        "time + event ~". Arithmetic goes inside I(), on either side.
    data
        A pandas, Polars or PyArrow frame. `Fit.predict` then takes such frames too.
    family, penalty, fit_options
        As in `fit`. `always_include` may name terms; `weights`, `frequency`, `offset` and
        `cluster` may name columns of `data`, which "." then leaves out. `Fit.predict` reads an
        offset's column from the new frame.
    """
    check_options(fit_options, from_formula)
    import_extra("formulaic", "formula")
    from .._data.formula_terms import read_formula

    named = {name: column for name in PER_ROW if isinstance(column := fit_options.get(name), str)}
    intercept = flag(fit_options["intercept"], "intercept") if "intercept" in fit_options else None
    X, y, settled = read_formula(
        formula, data, named, intercept, families.resolve(family)[0].has_baseline
    )
    return fit(X, y, family, penalty=penalty, **updated(fit_options, settled))
