"""How many threads a call uses, and BLAS's share of them."""

import os
import threading
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from ._checks import whole_number
from ._core.threads import MOST_THREADS, max_threads, release_threads
from ._resources import cpu_quota


def resolve_threads(n_threads: object) -> int:
    """None and -1 ask for OpenMP's default, which knows the affinity but not the quota."""
    if n_threads is None or (isinstance(n_threads, int) and n_threads == -1):
        n_threads = default = max_threads()
        if default > cpu_quota() and "OMP_NUM_THREADS" not in os.environ:
            n_threads = int(cpu_quota())
    return min(whole_number(n_threads, "n_threads", 1), int(MOST_THREADS))


@cache
def _blas_libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """BLAS's thread count belongs to the process, so overlapping calls share one limit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit = _blas_libraries().limit(limits=1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()

    def after_fork(self) -> None:
        """The threads that held the limit do not exist in the child."""
        if self._holders:
            self._limit.restore_original_limits()
        self._lock, self._holders = threading.Lock(), 0


serial_blas = _SerialBlas()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=release_threads, after_in_child=serial_blas.after_fork)
