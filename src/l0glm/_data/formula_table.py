"""The frame that a formula's Python code sees. Its columns compute as they would in R.

NumPy adds bools by "or" and lets integers overflow, and has no logic for the floats that would not.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.extras import import_extra

pandas = import_extra("pandas", "formula")  # formulaic itself depends on it

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_LOGIC = ("and", "or")


class _Column(pandas.Series):  # type: ignore[misc,name-defined]
    @property
    def _constructor(self) -> type:
        return _Column

    def __xor__(self, other: object) -> Any:
        raise TypeError("^ is no power inside a formula's code: write **, or != for exclusive or")

    __rxor__ = __xor__


class Table(pandas.DataFrame):  # type: ignore[misc,name-defined]
    _constructor_sliced = _Column

    @property
    def _constructor(self) -> type:
        return Table


def _for_arithmetic(values: Any) -> Any:
    is_numeric = isinstance(values, _Column) and values.dtype.kind in "biuf"
    return values.astype(np.float64) if is_numeric else values


def _for_logic(values: Any) -> Any:
    if isinstance(values, _Column) and values.dtype.kind == "f" and np.all(values % 1 == 0):
        return values.astype(bool if values.isin((0, 1)).all() else np.int64)
    return values


def _convert_operands(names: list[str], convert: Callable[[Any], Any]) -> None:
    def converting(method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *operands: method(*map(convert, operands))

    for name in names:
        setattr(_Column, f"__{name}__", converting(getattr(pandas.Series, f"__{name}__")))


_convert_operands(["neg", *_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC)], _for_arithmetic)
_convert_operands(["invert", *_LOGIC, *(f"r{name}" for name in _LOGIC)], _for_logic)
