"""Models written as formulas."""

from typing import Any

from .. import families
from .._base.extras import import_extra
from .._spec.problem import check_options
from ..results import Fit
from .fit import fit


def from_formula(
    formula: str, data: Any, family: str | families.Family = "gaussian", **fit_options: Any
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
    family, fit_options
        As in `fit`. `always_include` may name terms; `weights`, `frequency`, `offset` and
        `cluster` may name columns of `data`, which "." then leaves out. `Fit.predict` reads an
        offset's column from the new frame.
    """
    check_options(fit_options, from_formula, fit)
    import_extra("formulaic", "formula")
    from .._data.formula_terms import read_formula

    X, y, options = read_formula(formula, data, family, fit_options)
    return fit(X, y, family, **options)
