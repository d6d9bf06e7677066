#!/usr/bin/env bash
# Builds with bounds checks and AddressSanitizer, and runs the tests. Arguments go to pytest.
# It needs Linux and GCC, and keeps its own environment in build/sanitize.
set -euo pipefail
cd "$(dirname "$0")/.."

python3 -m venv build/sanitize
source build/sanitize/bin/activate
pip install --quiet ".[all]" --group test \
  -Csetup-args=-Dchecks=true \
  -Csetup-args=-Db_sanitize=address \
  -Csetup-args=-Db_ndebug=false \
  -Csetup-args=-Doptimization=1 \
  -Csetup-args=-Ddebug=true

# Python itself is not instrumented, so the run-time library has to be loaded first, and C++'s
# with it for SciPy's exceptions. Python frees little at exit: the tests look for leaks instead.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
  PYTHONMALLOC=malloc \
  python -m pytest --capture=sys "$@"
