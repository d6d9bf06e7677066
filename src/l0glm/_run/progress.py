"""Progress bars for long runs."""

import math
import sys
import time
from importlib.util import find_spec
from typing import Any

from .._base.checks import flag
from .._spec.problem import Problem

_PATIENCE = 1.0  # seconds before a bar appears unasked


class Progress:
    """A bar that appears at once if `progress` is True, and if None only when someone waits."""

    def __init__(self, progress: object, total: int, unit: str) -> None:
        self._forced = progress is not None and flag(progress, "progress")
        self._possible = self._forced or (progress is None and total > 1)
        self._total, self._unit = total, unit
        self._started = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> Progress:
        if self._forced:
            if find_spec("tqdm") is None:
                raise ImportError("progress=True needs tqdm: install l0glm[progress]")
            self._open()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self._bar is not None:
            if kind is None:
                self.update(self._total)
            self._bar.close()

    def update(self, done: float) -> None:
        if self._bar is None and self._possible and time.monotonic() > self._started + _PATIENCE:
            self._possible = _is_watched() and find_spec("tqdm") is not None
            if self._possible:
                self._open(int(done))
        if self._bar is not None:
            self._bar.update(int(done) - self._bar.n)

    def _open(self, done: int = 0) -> None:
        from tqdm.auto import tqdm

        self._bar = tqdm(total=self._total, unit=self._unit, initial=done, leave=self._forced)


class GapProgress(Progress):
    """For a proof: how much of its widest gap has closed, or else how many channels are done."""

    def __init__(self, progress: object, problem: Problem) -> None:
        self._task, self._widest = problem.task, 0.0
        self._n_supports = problem.spec.n_supports
        super().__init__(progress, 100, "%")

    def update(self, done: float) -> None:
        gap = self._task.open_gap
        if self._n_supports > 1 or done >= 1:
            super().update(100 * done / self._n_supports)
        elif 0 < gap < math.inf:
            self._widest = max(self._widest, gap)
            super().update(100 * (1 - gap / self._widest))
        if self._bar is not None:
            self._bar.set_postfix_str(f"gap {gap:.3g}")

    def __exit__(self, kind: object, *_: object) -> None:
        """A proof that has run out of time leaves its bar short."""
        if self._bar is not None:
            if kind is None and not self._task.open_gap:
                self.update(self._n_supports)
            self._bar.close()


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
