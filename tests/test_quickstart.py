"""The README's first command runs this script."""

import runpy
from pathlib import Path


def test_quickstart_prints_the_known_predictors_of_diabetes(capsys):
    script = runpy.run_path(str(Path(__file__).parents[1] / "docs/examples/quickstart.py"))
    assert {"bmi", "bp", "s5"} <= set(script["fit"].selected)
    output = capsys.readouterr().out
    assert "Tuning by" in output
    assert "bmi" in output
