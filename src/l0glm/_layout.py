"""What a result needs to know of its problem. It holds nothing of X's values."""

from dataclasses import dataclass
from typing import Any

from . import families
from ._checks import Floats
from ._columns import Blocks
from ._labelled import Encoding
from .criteria import EAICC, Criterion, Setting


@dataclass(frozen=True)
class Layout:
    family: families.Family
    link: str
    blocks: Blocks
    names: tuple[str, ...] | None
    classes: Any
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

    @property
    def n_mandatory(self) -> int:
        """Coefficients per channel."""
        return self.n_intercepts + self.width * len(self.blocks.mandatory)

    @property
    def n_supports(self) -> int:
        return 1 if self.shared_support else self.n_channels

    def sample_sizes(self, criterion: Criterion) -> Floats:
        """The n that this criterion uses: one per channel, or one for all."""
        sizes = self.trials if isinstance(criterion, EAICC) else self.n
        return sizes.max(keepdims=True) if self.shared_support else sizes

    def setting(self, n: float) -> Setting:
        return Setting(
            n,
            self.p,
            self.n_mandatory,
            self.n_channels if self.shared_support else 1,
            self.dispersion is not None and isinstance(self.family, families.Gaussian),
        )
