#!/usr/bin/env bash
# Builds the last commit and tries it in clean environments outside the checkout (Linux).
#
#   scripts/check_release.sh [wheel] [downstream] [oldest] [git] [conda]      default: all
#
# downstream and oldest use the wheel that the wheel step left in WORK. Settings:
#   WORK            where to build (default: a new temporary folder)
#   OLDEST_PYTHON   default python3.11
#   NEWEST_PYTHON   default python3.13
#   RATTLER_BUILD   default rattler-build
#   PYTEST_ADDOPTS  read by pytest, to run a part of the tests
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
work=${WORK:-$(mktemp -d)}
oldest_python=${OLDEST_PYTHON:-python3.11}
newest_python=${NEWEST_PYTHON:-python3.13}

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
}

check_downstream() {
  new_environment "$oldest_python" user
  pip install --quiet --find-links "$(dirname "$(built_wheel)")" source/packaging/downstream mypy
  python -m peak_finder
  mypy --strict source/packaging/downstream/src
}

check_oldest() {
  python3 - >floors.txt <<'PYTHON'
import tomllib

with open("source/pyproject.toml", "rb") as file:
    for requirement in tomllib.load(file)["project"]["dependencies"]:
        print(requirement.replace(">=", "=="))
PYTHON
  new_environment "$oldest_python" user
  # Later releases of these two need a newer NumPy or SciPy without declaring it.
  pip install --quiet --no-compile --requirement floors.txt "pyarrow<20" "pandas<3" \
    "$(built_wheel)[test]"
  (cd source && pytest)
}

check_git() {
  new_environment "$newest_python" user
  pip install --quiet --no-compile "l0glm[test] @ git+file://$PWD/source"
  python source/packaging/check_install.py
  (cd source && pytest)
}

# rattler-build installs the package in a new environment and runs the recipe's tests there.
check_conda() {
  "${RATTLER_BUILD:-rattler-build}" build --recipe source/packaging/conda \
    --channel conda-forge --output-dir output
}

[ $# -gt 0 ] || set -- wheel downstream oldest git conda
for step in "$@"; do
  (enter "$step"; "check_$step")
  echo "passed: $step (in $work/$step)"
done
