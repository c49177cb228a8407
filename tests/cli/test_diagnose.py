"""`trynext diagnose`, from a file to its report and code."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from trynext.cli.app import COMMANDS, run

SCORE_EACH_STEP = """
import json, runpy, sys
from sklearn.model_selection import StratifiedKFold, cross_val_score
modules = [runpy.run_path(path) for path in sys.argv[1:]]
folds = StratifiedKFold(5, shuffle=True, random_state=0)
scores = [cross_val_score(each["model"], *each["load"]("churn.csv"), cv=folds, scoring="roc_auc") for each in modules]
print(json.dumps([each.mean() for each in scores]))
"""
BROKEN_MODEL = """
from sklearn.linear_model import LogisticRegression

class Broken(LogisticRegression):
    def fit(self, X, y):
        raise RuntimeError("out of coffee")

model = Broken()
"""


@pytest.fixture(autouse=True)
def churn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"tenure": rng.uniform(0, 60, 300).round(2), "plan": rng.choice(["month", "year"], 300)})
    rows["fee"] = rng.normal(50, 10, 300).round(2)
    rows["churned"] = np.where(20 * (rows.plan == "month") - rows.tenure + rng.normal(0, 15, 300) > -10, "Yes", "No")
    rows.to_csv("churn.csv", index=False)
    rows.assign(churned="No").to_csv("loyal.csv", index=False)
    rows.groupby("churned").head(2).to_csv("few.csv", index=False)
    Path("broken.py").write_text(BROKEN_MODEL)


def test_each_steps_file_gets_its_score_in_a_fresh_interpreter_and_users_files_survive(capsys):
    Path("trynext-out").mkdir()
    Path("trynext-out/report.html").write_text("mine")
    assert run(["diagnose", "churn.csv", "--target", "churned", "--model", "tree", "--json", "--jobs", "1"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["verdict"], result["positive"]) == ("high_variance", "Yes")
    assert Path("trynext-out/report.html").read_text() == "mine"
    steps = {f"trynext-out/step_{place}.py": step for place, step in enumerate(result["steps"], 1) if step["code"]}
    scores = json.loads(subprocess.check_output([sys.executable, "-c", SCORE_EACH_STEP, *steps]))
    assert scores == pytest.approx([step["score"]["value"] for step in steps.values()], abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["gone.csv", "--target", "churned"], "gone.csv"),
        (["churn.csv", "--target", "churn"], 'Did you mean "churned"'),
        (["loyal.csv", "--target", "churned"], "one value"),
        (["few.csv", "--target", "churned"], "Too few rows"),
        (["churn.csv", "--target", "churned", "--model", "broken.py:model"], "out of coffee"),
        (["churn.csv", "--target", "churned", "--budget", "0"], "above zero"),
        (["churn.csv", "--target", "churned", "--goal", "95"], "such as 0.95"),
    ],
)
def test_bad_input_exits_with_two_and_one_message(arguments, words, capsys):
    assert run(["diagnose", *arguments, "--jobs", "1"]) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    assert words in printed.err
    assert printed.err.count("\n") == 1


def test_help_lists_every_command_and_imports_no_heavy_library():
    script = "import sys; from trynext.cli.app import run; run(['--help']); print('numpy' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert all(name in printed for name in COMMANDS)
    assert printed.endswith("False\n")
