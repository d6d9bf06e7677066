"""X as a PLINK .bed file, which is mapped and read in place. bed-reader supplies the names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Indices, Mask
from .._core.design.packed import MISSING, NONE, ONE, TWO, PackedDesign, tally
from .matrix import Matrix, Variants, check_shape

_BY_VARIANT = b"\x6c\x1b\x01"  # how the file starts
_TALLIED = 1 << 27  # bytes between chances to interrupt
_UNPACKED = 1 << 20  # calls at a time
_CODES = (np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3).astype(np.uint8)  # of each byte


@dataclass
class PackedMatrix(Matrix):
    calls: NDArray[np.uint8]  #: a row of bytes for each column
    values: Floats  #: for each column, what its four codes stand for

    def columns(self, indices: Indices) -> Floats:
        n = self.shape[0]
        out = np.empty((len(indices), 4 * self.calls.shape[1]))
        for own, column in zip(out, indices, strict=True):
            self.values[column][_CODES].take(self.calls[column], 0, own.reshape(-1, 4), "clip")
        return out[:, :n].T

    def _on_rows(self, rows: Indices, columns: slice) -> Floats:
        """Columns × rows."""
        codes = _CODES[self.calls[columns, rows >> 2], rows & 3]
        return np.take_along_axis(self.values[columns], codes, axis=1)

    def rows_without_rise(self, bounded: Mask | None) -> Mask:
        stuck, first = np.arange(self.shape[0]), 0
        while len(stuck) and first < self.shape[1]:
            span = slice(first, first + max(_UNPACKED // len(stuck), 1))
            stuck, first = stuck[~self._on_rows(stuck, span).any(axis=0)], span.stop
        return np.isin(np.arange(self.shape[0]), stuck)

    def row_fingerprints(self, rows: int, columns: int) -> Floats:
        """Only the rows that are still tied are read on."""
        fingerprints, tied, first = np.zeros(rows), np.arange(rows), 0
        rng, columns = np.random.default_rng(0), min(columns, self.shape[1])
        while len(tied) and first < columns:
            span = slice(first, min(first + max(_UNPACKED // len(tied), 1), columns))
            factors = rng.uniform(1, 2, span.stop - first)
            fingerprints[tied] += (factors[:, None] * self._on_rows(tied, span)).sum(axis=0)
            _, places, counts = np.unique(
                fingerprints[tied], return_inverse=True, return_counts=True
            )
            tied, first = tied[counts[places] > 1], span.stop
        return fingerprints


def read_bed(bed: Any) -> Matrix:
    """A missing call counts as its column's mean."""
    calls, n = _mapped(bed), bed.iid_count
    step = max(_TALLIED // calls.shape[1], 1)
    counts = np.vstack([tally(calls[j : j + step], n) for j in range(0, len(calls), step)])
    missing = counts[:, MISSING]
    values = _values(np.full(len(calls), bed.count_A1))
    values[:, MISSING] = (counts * values).sum(axis=1) / np.maximum(n - missing, 1)
    variants = Variants(
        bed.chromosome.copy(),
        bed.bp_position.copy(),
        _alleles(bed),
        values[:, MISSING].copy(),
        int(missing.sum()),
    )
    design = PackedDesign(calls, n, values, (missing > 0).view(np.uint8))
    return PackedMatrix(design, calls, values, names=tuple(bed.sid.tolist()), variants=variants)


def like_fitted(bed: Any, names: tuple[str, ...], variants: Variants) -> Matrix:
    """Counts the alleles that the fit counted, and fills in the fit's means."""
    calls, p = _mapped(bed), len(variants.means)
    if len(calls) != p:
        raise ValueError(f"X must have {p} variants, as in the fit, but has {len(calls)}")
    if (own := tuple(bed.sid.tolist())) != names[:p]:
        j = next(j for j in range(p) if own[j] != names[j])
        raise ValueError(f"X's variant {j} is {own[j]!r}, but was {names[j]!r} in the fit")
    alleles = _alleles(bed)
    unseen = (alleles == "0") | (variants.alleles == "0")  # PLINK's name for an absent allele
    agrees = alleles == variants.alleles
    is_same = (agrees | unseen).all(axis=1)
    swaps = alleles[:, ::-1] == variants.alleles
    is_swapped = ~agrees.all(axis=1) & (swaps & (variants.alleles != "0")).any(axis=1)
    is_swapped &= (swaps | (alleles[:, ::-1] == "0") | (variants.alleles == "0")).all(axis=1)
    if not (is_same | is_swapped).all():
        j = int(np.argmin(is_same | is_swapped))
        raise ValueError(
            f"X's variant {own[j]!r} has alleles {'/'.join(alleles[j])}, "
            f"but had {'/'.join(variants.alleles[j])} in the fit"
        )
    values = _values(is_swapped != bed.count_A1)
    values[:, MISSING] = variants.means
    design = PackedDesign(calls, bed.iid_count, values, np.ones(p, np.uint8))
    return PackedMatrix(design, calls, values, names=own, variants=variants)


def _alleles(bed: Any) -> np.ndarray:
    return np.column_stack([bed.allele_1, bed.allele_2][:: 1 if bed.count_A1 else -1])


def _values(counts_first: Mask) -> Floats:
    values = np.zeros((len(counts_first), 4))
    values[:, TWO], values[:, ONE], values[:, NONE] = 2 * counts_first, 1, 2 * ~counts_first
    return values


def _mapped(bed: Any) -> NDArray[np.uint8]:
    path = bed.location
    if not isinstance(path, Path):
        raise ValueError("X must be a local .bed file, so that it can be mapped: download it")
    n, p = bed.iid_count, bed.sid_count
    check_shape((n, p))
    if not p:
        raise ValueError(f"{path} has no variants")
    with path.open("rb") as file:
        if file.read(len(_BY_VARIANT)) != _BY_VARIANT:
            raise ValueError(
                f"{path} is not a variant-major .bed file: rewrite it with plink --make-bed"
            )
    length = (n + 3) // 4
    size, needed = path.stat().st_size, len(_BY_VARIANT) + p * length
    if size != needed:
        raise ValueError(
            f"{path} has {size:,} bytes, but {n:,} samples and {p:,} variants take {needed:,}: "
            + ("it is truncated, or " if size < needed else "")
            + "its .fam or .bim belongs to another file"
        )
    return np.asarray(np.memmap(path, np.uint8, "r", len(_BY_VARIANT), (p, length)))
