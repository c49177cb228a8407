"""The command in hard surroundings: loud models, odd terminals, and little memory."""

import io
import json
import os
import runpy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import trynext
from trynext.cli.app import run
from trynext.codegen import module_for
from trynext.codegen.loading import load_object
from trynext.output import Folder

LOUD = """
import atexit, ctypes, os, sys
from sklearn.linear_model import Ridge

def shout():
    print("print")
    print("original", file=sys.__stdout__)
    os.write(1, b"descriptor\\n")
    ctypes.CDLL(None).printf(b"buffered in C\\n")

class Loud(Ridge):
    def fit(self, X, y):
        shout()
        return super().fit(X, y)

shout()
atexit.register(shout)
model = Loud()
"""


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).normal(size=40)
    frame = pd.DataFrame({"x": x, "y": 2 * x + np.sin(9 * x)})
    frame.to_csv("rows.csv", index=False)
    return frame


def test_what_a_model_prints_goes_to_standard_error(tmp_path):
    (tmp_path / "loud.py").write_text(LOUD)
    line = "-m trynext learning-curve rows.csv --target y --model loud.py --folds 2 --jobs 1 --json"
    done = subprocess.run([sys.executable, *line.split()], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["sizes"]
    assert {"print", "original", "descriptor", "buffered in C"} <= set(done.stderr.splitlines())


@pytest.mark.parametrize(("terminal", "cell"), [(False, "Zoë 東\x1b[2J"), (True, r"Zoë \u6771\x1b[2J")])
def test_predictions_reach_a_pipe_unchanged_and_a_terminal_harmless(rows, monkeypatch, terminal, cell):
    class Stream(io.TextIOWrapper):
        def isatty(self):
            return terminal

    trynext.save_model(trynext.model("linear").fit(rows[["x"]], rows.y), "model.skops")
    rows[["x"]].assign(name="Zoë 東\x1b[2J").to_csv("new.csv", index=False)
    out, err = (Stream(io.BytesIO(), encoding="latin-1", write_through=True) for _ in range(2))
    monkeypatch.setattr(sys, "stdout", out)
    monkeypatch.setattr(sys, "stderr", err)
    assert run(["predict", "model.skops", "new.csv", "--to", "-"]) == 0
    written = pd.read_csv(io.BytesIO(out.buffer.getvalue()), encoding="latin-1" if terminal else "utf-8")
    assert written.name.tolist() == [cell] * len(rows)
    assert b"\x1b" not in err.buffer.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
def test_a_cap_on_memory_gets_one_message():
    line = f"ulimit -v 40000; exec {sys.executable} -m trynext cluster rows.csv"
    done = subprocess.run(["sh", "-c", line], capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert done.stderr.startswith("This work does not fit in the 39 MB")
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize("role", ["base", "candidate"])
@pytest.mark.parametrize("kept_copy", [False, True])
def test_code_that_builds_on_a_step_runs_after_taking_its_name(tmp_path, monkeypatch, role, kept_copy):
    def write(code):
        with Folder(tmp_path / "out").new_run("test") as new:
            new.add("step_1.py").write_text(code)
        return new

    monkeypatch.setattr(sys, "path", sys.path.copy())
    first = write("from sklearn.linear_model import Ridge\nmodel = Ridge(alpha=7)\n")
    given = load_object(os.fspath(first.folder / "step_1.py" if kept_copy else first.paths["step_1.py"]))
    origin = {"base": given} if role == "base" else {"origins": [given]}
    second = write(module_for(clone(given.value).set_params(tol=0.5), title="", **origin)).paths["step_1.py"]
    for model in (load_object(os.fspath(second)).value, runpy.run_path(os.fspath(second))["model"]):
        assert (model.alpha, model.tol) == (7, 0.5)
