#!/usr/bin/env bash
# Builds the last commit and tries it in clean environments outside the checkout (Linux).
#
#   scripts/check_release.sh [wheel] [downstream] [git] [threads] [conda]      default: all
#
# downstream uses the wheel that the wheel step left in WORK. Settings:
#   WORK            where to build (default: a new temporary folder)
#   OLDEST_PYTHON   default python3.14
#   NEWEST_PYTHON   default python3.15
#   THREADED_PYTHON a free-threaded build, default python3.14t
#   RATTLER_BUILD   default rattler-build
#   PYTEST_ADDOPTS  read by pytest, to run a part of the tests
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
work=${WORK:-$(mktemp -d)}
oldest_python=${OLDEST_PYTHON:-python3.14}
newest_python=${NEWEST_PYTHON:-python3.15}
threaded_python=${THREADED_PYTHON:-python3.14t}

# Gives a step an empty folder of its own, with a clone of the last commit in it.
enter() {
  rm -rf "${work:?}/$1"
  mkdir -p "$work/$1"
  cd "$work/$1"
  git clone --quiet "$checkout" source
}

new_environment() {
  "$1" -m venv "$2"
  source "$2/bin/activate"
}

built_wheel() {
  ls "$work"/wheel/repaired/l0glm-*.whl
}

check_wheel() {
  new_environment "$oldest_python" tools
  pip install --quiet build auditwheel patchelf
  # build makes the wheel from the sdist, which proves that the sdist is complete.
  python -m build source --outdir dist -Csetup-args=-Dopenmp=enabled
  auditwheel repair --strip --wheel-dir repaired dist/*.whl
  new_environment "$oldest_python" user
  pip install --quiet "$(built_wheel)"
  python source/packaging/check_install.py
  pip install --quiet --no-compile "$(built_wheel)[all]" --group source/pyproject.toml:test
  (cd source && pytest)
}

check_downstream() {
  new_environment "$oldest_python" user
  pip install --quiet --find-links "$(dirname "$(built_wheel)")" source/packaging/downstream mypy
  python -m peak_finder
  mypy --strict source/packaging/downstream/src
}

check_git() {
  new_environment "$newest_python" user
  pip install --quiet --no-compile "l0glm[all] @ git+file://$PWD/source" \
    --group source/pyproject.toml:test
  python source/packaging/check_install.py
  (cd source && pytest)
}

check_threads() {
  new_environment "$threaded_python" user
  pip install --quiet ./source
  python source/packaging/check_free_threading.py
}

# rattler-build installs the package in a new environment and runs the recipe's tests there.
check_conda() {
  "${RATTLER_BUILD:-rattler-build}" build --recipe source/packaging/conda \
    --channel conda-forge --output-dir output
}

[ $# -gt 0 ] || set -- wheel downstream git threads conda
for step in "$@"; do
  (enter "$step"; "check_$step")
  echo "passed: $step (in $work/$step)"
done
