"""How many threads a call uses, and BLAS's share of them."""

import os
import threading
from contextlib import ExitStack
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from .._base.checks import whole_number
from .._core.base.threads import MOST_THREADS, max_threads, release_threads
from .resources import cpu_quota


def resolve_threads(n_threads: object) -> int:
    """None and -1 ask for OpenMP's default, which knows the affinity but not the quota."""
    if n_threads is None or (isinstance(n_threads, int) and n_threads == -1):
        n_threads = default = max_threads()
        if default > cpu_quota() and "OMP_NUM_THREADS" not in os.environ:
            n_threads = int(cpu_quota())
    return min(whole_number(n_threads, "n_threads", 1), int(MOST_THREADS))


@cache
def _blas_libraries() -> tuple[Any, Any]:
    """Those whose thread count belongs to the process, and those where each thread has its own."""
    blas = ThreadpoolController().select(user_api="blas")
    paths: tuple[list[str], list[str]] = [], []
    for library in blas.info():
        api, layer = library["internal_api"], library.get("threading_layer")
        paths[api == "mkl" or (api, layer) == ("openblas", "openmp")].append(library["filepath"])
    return blas.select(filepath=paths[0]), blas.select(filepath=paths[1])


def _give_up_control() -> None:
    """In threadpoolctl, the thread that set OpenBLAS's count is the only one that can change it,
    until it leaves its outermost `with`. The last fit to end may be on another thread."""
    with _blas_libraries()[0].limit(limits=None):
        pass


class _OwnLimits(threading.local):
    def __init__(self) -> None:
        self.stack: list[ExitStack] = []


class _SerialBlas:
    """Holds BLAS to one thread. Where that count is the process's, overlapping calls share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._lowered: list[tuple[Any, int]] = []  # libraries and their former counts
        self._own = _OwnLimits()

    def __enter__(self) -> None:
        shared, per_thread = _blas_libraries()
        with ExitStack() as undo:
            with self._lock:
                self._holders += 1
                undo.callback(self._leave)
                if not self._lowered:
                    self._lower(shared.lib_controllers)
            if per_thread.lib_controllers:
                undo.enter_context(per_thread.limit(limits=1))
            self._own.stack.append(undo.pop_all())

    def __exit__(self, *_: object) -> None:
        self._own.stack.pop().close()

    def _lower(self, libraries: list[Any]) -> None:
        threaded = [(library, n) for library in libraries if (n := library.num_threads) != 1]
        for library, count in threaded:
            library.set_num_threads(1)
            if library.num_threads == 1:  # else another thread's limit is in force, and stays
                self._lowered.append((library, count))
        if threaded:
            _give_up_control()

    def _leave(self) -> None:
        with self._lock:
            self._holders = max(self._holders - 1, 0)  # a fork has set it to zero
            if not self._holders:
                self._restore()

    def _restore(self) -> None:
        lowered, self._lowered = self._lowered, []
        for library, count in lowered:
            if library.num_threads == 1:  # else someone has chosen a count since
                library.set_num_threads(count)
            if library.num_threads == 1 and library.internal_api == "openblas":
                library.clear_controlling_thread(force=True)
                library.set_num_threads(count)
        if lowered:
            _give_up_control()

    def after_fork(self) -> None:
        """The threads that held the limit do not exist in the child."""
        self._lock, self._holders = threading.Lock(), 0
        self._restore()


serial_blas = _SerialBlas()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=release_threads, after_in_child=serial_blas.after_fork)
