"""What `import l0glm` adds to importing the parts of SciPy that it uses."""

import statistics
import subprocess
import sys

SCRIPT = """
import time, scipy.linalg, scipy.special, scipy.sparse
wall, cpu = time.perf_counter(), time.thread_time()
import l0glm
print(time.perf_counter() - wall, time.thread_time() - cpu)
"""
REPEATS = 7

if __name__ == "__main__":
    runs = [subprocess.check_output([sys.executable, "-c", SCRIPT]).split() for _ in range(REPEATS)]
    wall, cpu = (1000 * statistics.median(map(float, times)) for times in zip(*runs, strict=True))
    print(f"median of {REPEATS}: {wall:.0f} ms elapsed, {cpu:.0f} ms of CPU")
