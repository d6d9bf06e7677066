"""What importing costs, and what the conda recipe repeats of the project's metadata."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]


def test_import_adds_only_required_dependencies_to_scipy():
    script = (
        "import sys, scipy.linalg, scipy.special, scipy.sparse\n"
        "before = set(sys.modules)\n"
        "import l0glm\n"
        "print(*set(sys.modules) - before)"
    )
    added = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    packages = {name.partition(".")[0] for name in added if not name.startswith("_cython_")}
    assert packages - sys.stdlib_module_names <= {"l0glm", "numpy", "scipy", "threadpoolctl"}
    assert "scipy.stats" not in added


def test_conda_recipe_has_the_project_version_and_dependencies():
    recipe = yaml.safe_load((ROOT / "packaging/conda/recipe.yaml").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    version = re.search(r"\bversion: '(.+)'", (ROOT / "meson.build").read_text())[1]
    assert recipe["context"]["version"] == version
    run = {requirement.replace(" ", "") for requirement in recipe["requirements"]["run"]}
    assert run == {"python", *project["dependencies"]}
