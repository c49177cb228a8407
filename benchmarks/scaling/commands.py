"""A job for every command. A peer reads the same file and writes the same rows, but it draws no report."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from sklearn import model_selection
from sklearn.datasets import load_breast_cancer

from benchmarks.scaling import calls, inputs, peers
from benchmarks.scaling.inputs import FILE
from benchmarks.scaling.job import Job
from trynext.cli import app

PROBLEM = f"{FILE} --target y --jobs 1 --no-cache"
# That of the peers.
SCORING = "--scoring accuracy"
SCRIPT = f"""
import pandas as pd
from matplotlib import pyplot
from sklearn import linear_model, model_selection, pipeline, preprocessing

rows = pd.read_csv("{FILE}")
model = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression())
model_selection.LearningCurveDisplay.from_estimator(model, rows.drop(columns="y"), rows["y"])
pyplot.savefig("curve.svg")
"""
CALL = {job.name: job for job in calls.CALLS}


def run(line: str, *_: Any) -> None:
    if app.run(line.split()):
        raise RuntimeError(f"trynext {line} was refused: {sys.stderr.getvalue()}")


def command(name: str, arguments: str, make: Callable, theirs: Callable, peer: str = "") -> Job:
    """Unless `peer` is given, it, the axes and the unit are those of the call of the same name."""
    ours = partial(run, f"{name} {arguments}")
    if peer:
        return Job(f"trynext {name}", make, ours, peer, theirs)
    call = CALL[name.replace("-", "_")]
    return Job(f"trynext {name}", make, ours, call.peer, theirs, call.axes, call.unit, call.per_row)


def supervised(
    name: str, options: str = "", work: Callable | None = None, make: Callable = inputs.labelled_file
) -> Job:
    theirs = partial(on_the_file, work or CALL[name.replace("-", "_")].theirs)
    return command(name, f"{PROBLEM} {options}", make, theirs)


def unlabelled(name: str) -> Job:
    def theirs() -> None:
        rows = pd.read_csv(FILE)
        rows.join(pd.DataFrame(CALL[name].theirs(rows))).to_csv("result.csv", index=False)

    return command(name, FILE, inputs.clusters_file, theirs)


def five_sizes(X: pd.DataFrame, y: pd.Series) -> Any:
    return model_selection.learning_curve(peers.linear(X), X, y)


def by_margin(X: pd.DataFrame, y: pd.Series) -> None:
    known = y.notna()
    X[~known].iloc[peers.by_margin(X[known], y[known], X[~known])].to_csv("to_label.csv")


def evaluation(X: pd.DataFrame, y: pd.Series) -> Any:
    chances = X.filter(regex="^p_")
    return peers.evaluation(chances, X.drop(columns=chances.columns), y)


def sampled_mistakes(X: pd.DataFrame, y: pd.Series) -> None:
    rows = X.assign(y=y, predicted=X.filter(regex="^p_").to_numpy().argmax(axis=1))
    peers.sampled_mistakes(rows).to_csv("review.csv")


def counted_tags(*_: Any) -> Any:
    return peers.counted_tags(pd.read_csv("reviewed.csv"))


def from_predictions(name: str, arguments: str, work: Callable, make: Callable = inputs.predicted_file) -> Job:
    return command(name, f"{arguments} --target y --probability p_*", make, partial(on_the_file, work))


def on_the_file(work: Callable) -> None:
    rows = pd.read_csv(FILE)
    work(rows.drop(columns="y"), rows["y"])


def python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


COMMANDS = [
    supervised("diagnose"),
    Job(
        "trynext demo",
        lambda _: load_breast_cancer(return_X_y=True, as_frame=True),
        partial(run, "demo"),
        CALL["diagnose"].peer,
        peers.ten_models,
        axes=(),
    ),
    supervised("improve", f"--budget {calls.BUDGET}"),
    command(
        "predict",
        f"ours.skops {FILE}",
        inputs.saved_models,
        partial(peers.predict, "theirs.joblib", FILE),
        "joblib, read_csv, to_csv",
    ),
    from_predictions("evaluate", f"{FILE} --jobs 1", evaluation),
    from_predictions("review", FILE, sampled_mistakes),
    from_predictions("tally", f"{FILE} reviewed.csv", counted_tags, inputs.reviewed_file),
    supervised("explain"),
    supervised("intervals", make=inputs.priced_file),
    supervised("label-next", work=by_margin, make=inputs.half_labelled_file),
    supervised("audit"),
    supervised("error-analysis"),
    supervised("learning-curve", SCORING, five_sizes),
    supervised("validation-curve", f"{SCORING} --param C --values {','.join(map(str, calls.STRENGTHS))}"),
    supervised("ablate", SCORING),
    supervised("optimizer-or-objective"),
    command("history", "", inputs.many_runs, lambda: pd.read_csv(FILE).to_string()),
    command("compare", "", inputs.two_runs, calls.paired),
    unlabelled("cluster"),
    unlabelled("reduce"),
    unlabelled("anomalies"),
    command("recommend", FILE, inputs.ratings_file, partial(peers.recommendations, FILE), "Surprise's SVD"),
    command("palette", "photo.png", inputs.photo, lambda _: peers.palette_file("photo.png")),
    command("stream", f"{FILE} --target y", inputs.events, calls.river),
    command("map-reduce", "parts --target y --drop label --jobs 1", inputs.parquet_files, calls.both_curves),
    Job(
        "trynext learning-curve with imports",
        inputs.labelled_file,
        partial(python, "-m", "trynext", "learning-curve", *PROBLEM.split()),
        "a script with LearningCurveDisplay",
        partial(python, "-c", SCRIPT),
        axes=(),
    ),
]
