"""What can stand in the way of a proof that a subset is best."""

from .. import families
from .problem import Problem

_EXPONENTS = {"identity": 1.0, "sqrt": 2.0, "inverse": -1.0, "inverse_squared": -0.5}  # of η in μ


def is_concave(family: families.Family, link: str) -> bool:
    """Whether the log-likelihood is concave in the coefficients, whatever the data."""
    if family.has_classes or family.has_baseline:
        return link != "cauchit"
    if isinstance(family, families.NegativeBinomial):
        return link == "log" and family.theta is not None
    power = family.variance_power
    if link == "log":
        return 1 <= power <= 2
    # The deviance is a sum of two powers of the predictor, and each must be convex.
    exponent = _EXPONENTS[link]
    return (
        min(exponent * (exponent * (2 - power) - 1), exponent * (1 - exponent * (1 - power))) >= 0
    )


def lacks_bounds(problem: Problem) -> str | None:
    """Why branch and bound could close no node, if that is so."""
    spec, rows = problem.spec, int(problem.present.sum(axis=1).min())
    columns = spec.blocks.n_columns
    if problem.start is not None:
        allowed = problem.start.any(axis=2)
        allowed[:, spec.blocks.mandatory] = True
        columns = int(allowed.sum(axis=1).max())
    if columns < rows or (spec.ridge and not spec.shared_support):
        return None
    remedy = (
        "fit the channels apart with a ridge" if spec.shared_support else "give a positive ridge"
    )
    return (
        f"no proof is possible with {columns:,} columns and {rows:,} rows, since all columns "
        f"together fit perfectly: {remedy}, or keep fewer columns than rows"
    )


def obstacle(problem: Problem) -> str | None:
    """Why nothing will be proved, if that is known beforehand."""
    family, link = problem.family, problem.spec.link
    if (reason := lacks_bounds(problem)) or is_concave(family, link):
        return reason
    remedy = "give theta and use the log link" if family.name == "negative_binomial" else None
    return (
        f"no proof is possible for the {family.name} family with the {link} link, since its "
        f"likelihood may have several maxima: {remedy or 'use its canonical link'}"
    )
