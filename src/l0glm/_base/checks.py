"""Turns arguments into clean numbers and arrays, or says what is wrong with them and where."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .containers import to_numpy
from .missing import CODE_ADVICE, MISSING_CODE, has_missing_genotype, missing_labels

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]


def place_of(mask: Mask, second_axis: str = "channel") -> str:
    """Where the first true entry is."""
    where = np.unravel_index(np.argmax(mask), mask.shape)
    return ", ".join(f"{axis} {i}" for axis, i in zip(("row", second_axis), where, strict=False))


def require(valid: Mask, values: np.ndarray, name: str, rule: str) -> None:
    if np.count_nonzero(valid) < valid.size:
        place = f" at {place_of(~valid)}" if valid.ndim else ""
        raise ValueError(f"{name} must be {rule}, but is {values[~valid].flat[0]}{place}")


def as_array(values: object, name: str, second_axis: str = "channel") -> np.ndarray:
    """Without masked entries or ragged rows."""
    if type(values) is np.ndarray:
        return values
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        place = place_of(np.ma.getmaskarray(values), second_axis)
        raise ValueError(f"{name} has a masked (missing) value at {place}")
    if sparse.issparse(values):
        raise TypeError(f"{name} must be dense, not a sparse matrix: use .toarray()")
    try:
        return to_numpy(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None


def refuse_missing_genotypes(array: np.ndarray, name: str) -> None:
    if has_missing_genotype(array, array.dtype):
        place = f" at {place_of(array == MISSING_CODE)}" if array.ndim else ""
        raise ValueError(f"{name} has a missing value{place}: {CODE_ADVICE}")


def refuse_missing_labels(array: np.ndarray, name: str) -> None:
    refuse_missing_genotypes(array, name)
    if array.dtype.kind == "f":
        require(np.isfinite(array), array, name, "finite")
    elif (missing := missing_labels(array)).any():
        label = array[missing].flat[0]
        shown = repr(str(label)) if isinstance(label, str) else label
        place = f" at {place_of(missing)}" if array.ndim else ""
        raise ValueError(f"{name} must be a label, not missing, but is {shown}{place}")


def to_floats(array: np.ndarray, name: str) -> Floats:
    if array.dtype.kind not in "biufO":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if array.dtype.kind == "i":
        refuse_missing_genotypes(array, name)
    elif array.dtype.kind == "O" and {np.datetime64, np.timedelta64} & set(map(type, array.flat)):
        raise TypeError(f"{name} must hold real numbers, not dates, durations or a missing NaT")
    try:
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        is_number = np.reshape([isinstance(value, Real) for value in array.flat], array.shape)
        place = f" at {place_of(~is_number, 'column')}" if array.ndim else ""
        raise TypeError(f"{name} must hold real numbers, but does not{place}: {error}") from None


def finite_floats(values: object, name: str) -> Floats:
    array = to_floats(as_array(values, name), name)
    require(np.isfinite(array), array, name, "finite")
    return array


def per_row(values: object, name: str, n: int, channels: int = 1, *, finite: bool = True) -> Floats:
    """Of length n or, with channels, n x channels."""
    array = finite_floats(values, name) if finite else to_floats(as_array(values, name), name)
    if array.shape == (n, 1):
        return array[:, 0]
    if array.shape not in ((n,), (n, channels)):
        expected = f"({n},) or ({n}, {channels})" if channels > 1 else f"({n},)"
        raise ValueError(f"{name} must have shape {expected}, but has shape {array.shape}")
    return array


def by_channel(array: Floats) -> Floats:
    """As the solver wants it: one contiguous row per channel, or one for all."""
    rows = array.T if array.ndim == 2 else array[None]
    return rows if rows.flags.c_contiguous and rows.flags.aligned else rows.copy()


def number(value: object, name: str, least: float, *, strict: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, (float, int, Real)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    result = float(value)
    if not math.isfinite(result) or result < least or (strict and result == least):
        bound = "above" if strict else "at least"
        raise ValueError(f"{name} must be finite and {bound} {least:g}, but is {value}")
    return result


def whole_number(value: object, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, Integral)):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, but is {value}")
    return int(value)


def flag(value: object, name: str) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def one_of(value: object, name: str, choices: Collection[str]) -> str:
    """In lower case."""
    if not isinstance(value, str):
        raise TypeError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    if value.lower() not in choices:
        raise ValueError(f"unknown {name} {value!r}: choose from {', '.join(choices)}")
    return value.lower()


def encode_labels(values: object, name: str) -> tuple[np.ndarray, Indices]:
    """The sorted distinct labels, and each entry's place among them."""
    array = as_array(values, name)
    refuse_missing_labels(array, name)
    try:
        labels, codes = np.unique(array, return_inverse=True)
    except TypeError as error:
        raise TypeError(f"{name} has labels that cannot be sorted together: {error}") from None
    return labels, codes
