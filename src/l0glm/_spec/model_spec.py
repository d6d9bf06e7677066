"""What a result needs to know of its problem. It holds nothing of X's values."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .. import families
from .._base.checks import Floats, Indices
from .._data.labels import Encoding
from .._data.matrix import Variants
from .._data.products import Products
from ..criteria import Criterion, Setting
from .columns import Blocks


@dataclass(frozen=True)
class ModelSpec:
    family: families.Family
    link: str
    blocks: Blocks
    names: tuple[str, ...] | None
    classes: np.ndarray | None
    has_channels: bool  #: y had two dimensions
    n_channels: int
    shared_support: bool
    has_intercept: bool
    has_offset: bool
    width: int  #: coefficients per column and channel
    n_intercepts: int
    n: Floats  #: per channel, or one for all; like the next two
    trials: Floats  #: the n of the default criterion
    dispersion: Floats | None  #: if known
    p: float
    is_bounded: bool = False  #: some coefficients had to be nonnegative
    encoding: Encoding | None = None
    n_clusters: int | None = None
    response_names: tuple[str, ...] | None = None  #: of y's columns
    ridge: float = 0.0
    n_beside: int = 0  #: the last columns, which are not X's own: covariates, then products
    covariates: Encoding | None = None
    products: Products | None = None
    variants: Variants | None = None
    heritability: float | None = None  #: if there was a kinship

    @property
    def n_mandatory(self) -> int:
        """Coefficients per channel."""
        return self.n_intercepts + self.width * len(self.blocks.mandatory)

    @property
    def n_own_columns(self) -> int:
        return self.blocks.n_columns - self.n_beside

    @property
    def n_products(self) -> int:
        return 0 if self.products is None else len(self.products.pairs)

    @property
    def n_supports(self) -> int:
        return 1 if self.shared_support else self.n_channels

    def names_of(self, columns: Iterable[int]) -> list[str]:
        return [f"x{j}" if self.names is None else self.names[j] for j in columns]

    def names_of_blocks(self, blocks: Indices) -> list[str]:
        """A group goes by its factor or term, or else by its first column."""
        if self.blocks.group_of is None:
            return self.names_of(blocks)
        names, encoding = [], self.encoding
        for block in blocks:
            columns = np.flatnonzero(self.blocks.group_of == block)
            name = self.names_of(columns[:1])[0] + "'s group" * (len(columns) > 1)
            if encoding is not None and len(columns) > 1 and columns[-1] < self.n_own_columns:
                first, *others = np.unique(encoding.source_of()[columns])
                name = name if others else encoding.sources[first]
            names.append(name)
        return names

    def channel_labels(self) -> list[object]:
        """Their names if y had some, or else their numbers."""
        return list(self.response_names or range(self.n_channels))

    def sample_sizes(self, criterion: Criterion) -> Floats:
        """The n that this criterion uses: one per channel, or one for all."""
        sizes = self.trials if criterion.safeguards.counts_trials else self.n
        return sizes.max(keepdims=True) if self.shared_support else sizes

    def shortage_of_clusters(self, criterion: Criterion) -> str | None:
        """g clusters all agree in sign by a chance of 2^(1 − g), and no evidence is stronger."""
        if self.n_clusters is None or not (level := criterion.safeguards.guard_level):
            return None
        needed = math.ceil(1 - math.log2(-math.expm1(math.log1p(-level) / self.p)))
        if self.n_clusters >= needed or not self.blocks.n_selectable_columns:
            return None
        return (
            f"{self.n_clusters} clusters are too few for any of {self.p:,.0f} candidates to be "
            f"selected at alpha = {level:g}, which takes at least {needed}: use fewer "
            "candidates, or put the clusters in always_include as a factor instead"
        )

    def setting(self, n: float) -> Setting:
        return Setting(
            n,
            self.p,
            self.n_mandatory,
            self.n_channels if self.shared_support else 1,
            self.dispersion is not None and self.family.is_normal,
        )
