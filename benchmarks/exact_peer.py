"""One el0ps search, for exact.py: python exact_peer.py data.npz ridge penalty

Prints "start", and then its CPU seconds and the selected columns.
"""

import sys
import time

import numpy as np
from el0ps.compilation import compiled_clone
from el0ps.datafit import Leastsquares
from el0ps.penalty import L2norm
from el0ps.solver import BnbSolver

if __name__ == "__main__":
    data, (ridge, penalty) = np.load(sys.argv[1]), map(float, sys.argv[2:])
    X, y = np.asfortranarray(data["X"]), data["y"]
    # Its objective is half of ours. The first, small problem keeps compilation out of the time.
    loss, shrinkage = compiled_clone(Leastsquares(y)), compiled_clone(L2norm(ridge / 2))
    BnbSolver().solve(loss, shrinkage, np.asfortranarray(X[:, :20]), penalty / 2)
    print("start", flush=True)
    started = time.process_time()
    result = BnbSolver().solve(loss, shrinkage, X, penalty / 2)
    print(time.process_time() - started, *np.flatnonzero(result.x))
