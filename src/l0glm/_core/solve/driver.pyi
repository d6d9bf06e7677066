from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..problem.task import Goal, Task

type _Floats = NDArray[np.float64]

LOG_FIELDS: tuple[str, ...]

def solve(
    task: Task,
    goals: list[Goal],
    threads: int,
    progress: Callable[[float], None] | None = None,
    log: _Floats | None = None,
) -> list[tuple[_Floats, _Floats, _Floats]]: ...
