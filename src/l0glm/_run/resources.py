"""The processors and memory that this process may use, also inside a container."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

_ROOT = Path("/")


def _control_groups(controller: str, root: Path) -> Iterator[Path]:
    """The folders of the process's Linux control group and its parents, in either version."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = PurePosixPath(name.lstrip("/"))
                for folder in (group, *group.parents):
                    yield root / "sys/fs/cgroup" / controllers / folder


def _numbers(folder: Path, *names: str) -> list[int]:
    """Those in these files; none if a file is missing or says that there is no limit."""
    try:
        numbers = [int(word) for name in names for word in (folder / name).read_text().split()]
    except OSError, ValueError:
        return []
    return numbers if all(number > 0 for number in numbers) else []


@cache
def cpu_quota(root: Path = _ROOT) -> float:
    """In processors, rounded up; infinite if there is none."""
    quotas = [
        _numbers(folder, "cpu.max") or _numbers(folder, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        for folder in _control_groups("cpu", root)
    ]
    return min(
        (math.ceil(time / period) for time, period in filter(None, quotas)), default=math.inf
    )


@cache
def memory_limit(root: Path = _ROOT) -> float:
    """In bytes. Beyond it the system may end the process rather than refuse to allocate."""
    limits = [
        limit
        for folder in _control_groups("memory", root)
        for limit in _numbers(folder, "memory.max") or _numbers(folder, "memory.limit_in_bytes")
    ]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min(limits, default=math.inf)
