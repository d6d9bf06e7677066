"""What importing costs, and what the conda recipe repeats of the project's metadata."""

import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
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


def test_the_cores_imports_run_one_way():
    core = Path(__file__).parents[1] / "src" / "l0glm" / "_core"
    order = re.findall(r"^  '(\w+)': \[", (core / "meson.build").read_text(), re.MULTILINE)
    imports = {}
    for path in core.glob("*/*.p[yx][xd]"):
        found = re.findall(r"^from \.(?:\.(\w+)\.)?(\w+) c?import", path.read_text(), re.MULTILINE)
        assert {other for other, _ in found} <= {"", *order[: order.index(path.parent.name)]}
        imports.setdefault(path.stem, set()).update(module for _, module in found)
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)
