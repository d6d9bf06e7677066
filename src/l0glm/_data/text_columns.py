"""Text in a frame's column that should not be taken for categories."""

import re
import unicodedata

import numpy as np

from .._base.checks import Indices
from .._base.warnings import warn

_DIGITS = r"(\d[\d.,'’\s]*|[.,]\d+)(e[-+]?\d+)?"
_SIGNS = r"[-+−(\s$€£¥₹<>≤≥=~≈]*"
# Neither a rank (2nd) nor a stage (3b) is a quantity.
_UNIT = r"(?!(st|nd|rd|th)\b)([^\W\d_]|[°%‰℃℉\"'′″]|/[^\W\d])\D{0,15}([23]|-1)?"
_QUANTITY = re.compile(
    rf"{_SIGNS}{_DIGITS}[-)\s%$€£¥₹]*"
    rf"|(?!\d[abc]$){_SIGNS}{_DIGITS}\s?([x×]\s?10\^?\d+\s?)?{_UNIT}((?<=[\s'′h])\d+\s?{_UNIT})?"
    rf"|[a-z]{{1,3}}\.?\s-?[\d,]+\.\d+|(usd|eur|gbp|chf|jpy|cny|inr|cad|aud|[a-z]{{1,2}}\$)\s?{_DIGITS}",
    flags=re.IGNORECASE,
)
_LONGEST_QUANTITY = 60  # characters


def refuse_numbers(name: str, levels: list[str], codes: Indices) -> None:
    numeric = np.array(
        [
            len(text) <= _LONGEST_QUANTITY and bool(_QUANTITY.fullmatch(text))
            for text in map(str.strip, levels)
        ],
        bool,
    )
    if numeric.any() and max(numeric.mean(), numeric[codes].mean()) >= 0.5:
        # An entry that is no plain number is the likely cause.
        odd = np.array([not re.fullmatch(r"-?\d*\.?\d+", level) for level in levels])
        row = int(odd[codes].argmax())
        raise ValueError(
            f"X's column {name!r} looks like numbers that were read as text, such as "
            f"{levels[codes[row]]!r} at row {row}: convert it to numbers, without any unit, or, "
            "if these are labels, to a categorical dtype"
        )


def check_spellings(name: str, levels: list[str]) -> None:
    """Levels that look the same are refused. Those like "Aa" and "AA" may be meant."""
    first_spelling: dict[str, tuple[str, str]] = {}
    doubt = None
    for level in levels:
        looks = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", level))).strip()
        other, other_looks = first_spelling.setdefault(looks.casefold().rstrip("."), (level, looks))
        if other == level:
            continue
        doubt = (
            f"X's column {name!r} has levels {other!a} and {level!a}, which differ only in spaces "
            "or spelling: merge them or, if both are meant, use a categorical dtype"
        )
        if other_looks == looks:
            raise ValueError(doubt)
    if doubt:
        warn(doubt)
