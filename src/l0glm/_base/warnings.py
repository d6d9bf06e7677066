"""Warnings that point at the user's line, and filters that do not outlive their block."""

import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

_PACKAGE = (os.path.dirname(os.path.dirname(__file__)) + os.sep,)
_turn = threading.RLock()


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    warnings.warn(message, category, skip_file_prefixes=_PACKAGE)


@contextmanager
def own_filters() -> Iterator[None]:
    """For changing the filters, and for calling libraries that do.

    Unless warnings are context-aware, `catch_warnings` swaps one list of the whole process, and
    blocks that overlap put back each other's filters. Threads then take turns.
    """
    is_local = getattr(sys.flags, "context_aware_warnings")  # noqa: B009 (not in the type stubs)
    with nullcontext() if is_local else _turn, warnings.catch_warnings():
        yield


def _after_fork() -> None:
    global _turn  # its holder does not exist in the child
    _turn = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
