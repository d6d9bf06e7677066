"""The ways in which a missing value is written."""

import numpy as np
from numpy.typing import NDArray

from .._core.design.strided import MISSING_GENOTYPE

MISSING_CODE = int(MISSING_GENOTYPE)
CODE_ADVICE = (
    f"{MISSING_CODE} marks a missing genotype in int8, so impute it or, if the number is meant, "
    "convert to int16"
)


def looks_like_genotypes(values: np.ndarray) -> bool:
    """Of int8 values, which may otherwise use their whole range."""
    calls = (values == 1) | (values == 2) | (values == -1) | (values == MISSING_CODE)
    return bool(2 * np.count_nonzero(calls) >= np.count_nonzero(values))


def has_missing_genotype(values: np.ndarray, dtype: object) -> bool:
    """`dtype` is the one that the values were given in."""
    return (
        dtype == np.int8 and bool((values == MISSING_CODE).any()) and looks_like_genotypes(values)
    )


def missing_labels(array: np.ndarray) -> NDArray[np.bool_]:
    """Blank text counts too: it is what an empty cell is read as."""
    if array.dtype.kind in "fcmM":
        return np.asarray(np.isnan(array))
    if array.dtype.kind in "US":
        return np.asarray(np.strings.str_len(np.strings.strip(array)) == 0)
    if array.dtype.kind not in "OT":
        return np.zeros(array.shape, bool)
    labels = array.ravel().tolist()
    missing = np.fromiter(map(_is_missing, labels), bool, len(labels)).reshape(array.shape)
    if isinstance(word := getattr(array.dtype, "na_object", None), str):
        missing |= array == word
    return missing


def _is_missing(label: object) -> bool:
    if isinstance(label, (str, bytes)):
        return not label.strip()
    same = label == label  # False for NaN and NaT, and no bool at all for pandas' NA
    return label is None or not (isinstance(same, (bool, np.bool_)) and same)
