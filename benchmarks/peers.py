"""Calls a function in a process of its own, by default under the peers' Python 3.12.

Most peers have no build for a later Python. $PEER_PYTHON names their interpreter, which imports
this module, peer_tasks.py, problems.py and solvers.py: they must run on 3.12 and NumPy 1.26.
"""

import copy
import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable

PROTOCOL = 4  # NumPy 1 cannot read NumPy 2's arrays in protocol 5


def call_isolated[T](
    function: Callable[..., T],
    *args: object,
    python: str = sys.executable,
    limit: float | None = None,
    **environment: str,
) -> T:
    """Raises RuntimeError if the function does, and subprocess's errors on a crash or overrun."""
    process = subprocess.run(
        [python, __file__],
        input=pickle.dumps((function, args), PROTOCOL),
        stdout=subprocess.PIPE,
        env=os.environ | environment,
        timeout=limit,
        check=True,
    )
    result, error = pickle.loads(process.stdout)
    if error:
        raise RuntimeError(error)
    return result


def call_peer[T](function: Callable[..., T], *args: object, limit: float | None = None) -> T:
    python = os.environ.get("PEER_PYTHON")
    if not python:
        sys.exit("Set PEER_PYTHON to a Python 3.12 that has benchmarks/requirements.txt installed.")
    try:
        return call_isolated(function, *args, python=python, limit=limit)
    except subprocess.CalledProcessError:
        # L0Learn's wheel reads past the end of a buffer; a padded heap lets it finish.
        padding = {"MALLOC_TOP_PAD_": str(2**26)}
        return call_isolated(function, *args, python=python, limit=limit, **padding)


def _answer() -> None:
    warnings.simplefilter("ignore")
    with os.fdopen(os.dup(1), "wb") as parent:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # some peers print from C++
        # The copy puts arrays in memory that NumPy allocated, aligned as a user's would be.
        function, args = copy.deepcopy(pickle.load(sys.stdin.buffer))
        try:
            answer = function(*args), None
        except Exception as error:
            answer = None, f"{type(error).__name__}: {error}"
        pickle.dump(answer, parent, PROTOCOL)


if __name__ == "__main__":
    _answer()
