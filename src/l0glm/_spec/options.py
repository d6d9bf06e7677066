"""The options that every fitting function takes.

To add one: declare it here, describe it in `fit`'s docstring, and read it in `Problem`. The
estimators must spell it out too. tests/test_options.py says where it is missing.
"""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from inspect import Parameter, signature
from typing import Annotated, Literal, TypedDict, cast, get_args

from numpy.typing import ArrayLike


class FitOptions(TypedDict, total=False):
    """The keywords of `fit` that the other functions share, each with its type and its default."""

    ridge: Annotated[float, 0.0]
    link: Annotated[str | None, None]
    intercept: Annotated[bool, True]
    nonnegative: Annotated[ArrayLike, False]
    weights: Annotated[ArrayLike | None, None]
    frequency: Annotated[ArrayLike | None, None]
    offset: Annotated[ArrayLike | None, None]
    cluster: Annotated[ArrayLike | None, None]
    covariates: Annotated[object, None]
    kinship: Annotated[object, None]
    dispersion: Annotated[ArrayLike | None, None]
    always_include: Annotated[ArrayLike | Iterable[int | str] | None, None]
    groups: Annotated[ArrayLike | None, None]
    shared_support: Annotated[bool, False]
    max_features: Annotated[int | None, None]
    n_candidates: Annotated[float | None, None]
    start: Annotated[ArrayLike | None, None]
    relaxed: Annotated[bool, True]
    method: Annotated[Literal["auto", "exact", "adaptive_ridge"], "auto"]
    time_limit: Annotated[float | None, 60.0]
    gamma: Annotated[float, 2.0]
    n_threads: Annotated[int | None, None]
    progress: Annotated[bool | None, None]


_DECLARED = {name: get_args(hint) for name, hint in FitOptions.__annotations__.items()}
DEFAULTS = cast(FitOptions, {name: default for name, (_, default) in _DECLARED.items()})

#: Options with a value per row. With a formula they may name a column.
PER_ROW = ("weights", "frequency", "offset", "cluster")
#: Options that may have a value for each channel, and the dimensions that they then have.
BY_CHANNEL = {"weights": 2, "offset": 2, "start": 2, "dispersion": 1}


def updated(options: FitOptions, changes: Mapping[str, object]) -> FitOptions:
    """For changes whose names are not known until run time."""
    return cast(FitOptions, {**options, **changes})


def shows_options[Function: Callable[..., object]](
    **defaults: object,
) -> Callable[[Function], Function]:
    """Spells out a function's last parameter, **options, for `help` and `inspect.signature`."""

    def spell_out(function: Function) -> Function:
        own = signature(function)
        options = [
            Parameter(
                name, Parameter.KEYWORD_ONLY, default=defaults.get(name, default), annotation=kind
            )
            for name, (kind, default) in _DECLARED.items()
        ]
        parameters = [*own.parameters.values()][:-1] + options
        vars(function)["__signature__"] = own.replace(parameters=parameters)
        return function

    return spell_out


def check_options(options: Mapping[str, object], function: Callable[..., object]) -> None:
    """Refuses keywords that are not options, as Python would in this function's name."""
    for name in options:
        if name not in DEFAULTS:
            close = get_close_matches(name, signature(function).parameters, 1)
            raise TypeError(
                f"{function.__name__}() got an unexpected keyword argument {name!r}"
                + (f". Did you mean {close[0]!r}?" if close else "")
            )
