"""Diagnose, take the first step, and diagnose again."""

from collections import Counter
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from cyclopts import App
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import trynext
from examples.commands import save_report
from trynext import Folder, InputError

from . import reviews

OUT = Path("trynext-out")
MODEL = "sentiment.skops"
QUICK = make_pipeline(CountVectorizer(), LogisticRegression(max_iter=1000))
LOCKED_SHARE = 0.1
# So that the locked rows hold a few of each label.
FEWEST_ROWS = 20

app = App(name="python -m examples.sentiment", version_flags=[])


@app.default
def follow(
    data: Path,
    *,
    text: str = "text",
    target: str = "sentiment",
    goal: float = 0.8,
    folds: int = 10,
    out: Path = OUT,
    jobs: int | None = None,
) -> None:
    """Start from a bag of words, follow trynext's advice up to the goal, and confirm the result on locked rows.

    Parameters
    ----------
    data
        A table of sentences and labels, or the folder of Pang and Lee's sentence polarity data set v1.0, from
        https://www.cs.cornell.edu/people/pabo/movie-review-data/.
    text
        The table's column of sentences.
    target
        The table's column of labels.
    goal
        The accuracy out of fold at which to stop.
    folds
        The number of folds behind every score.
    out
        The folder for the model, each step's code and the reports.
    jobs
        The most cores to use. By default, all.
    """
    folder = Folder(out)
    folder.check()
    sentences, labels = reviews.read(data, text, target)
    if min(Counter(labels).values(), default=0) < FEWEST_ROWS:
        raise InputError(f"{data} needs at least {FEWEST_ROWS} sentences with each label. Add rows, or check --target.")
    X, X_locked, y, y_locked = train_test_split(
        sentences, labels, test_size=LOCKED_SHARE, stratify=labels, random_state=0
    )
    print(f"{len(X):,} sentences to work on, and {len(X_locked):,} locked away.")

    model, path = QUICK, list[tuple[str, Any]]()
    for number in count(1):
        diagnosis = trynext.diagnose(model, X, y, goal=goal, scoring="accuracy", cv=folds, n_jobs=jobs)
        print(f"\n{diagnosis}")
        save_report(diagnosis, f"sentiment-{number}.html", folder)
        path = path or [("A quick bag of words", diagnosis.honest_score or diagnosis.score)]
        # More rows may be good advice, but a program cannot follow it.
        step = next((step for step in diagnosis.steps if step.estimator is not None), None)
        if step is None or step.score is None or step.code is None:
            break
        if path[-1][1].value >= goal or step.score.value <= path[-1][1].value:
            break
        model = step.estimator
        path.append((step.title, step.score))
        print(f"  Code: {folder.write_text(f'sentiment_{number}.py', step.code)}")
        if step.score.value >= goal:
            break

    print("\nAccuracy out of fold")
    for title, score in path:
        print(f"  {score.value:.1%}  {title}")
    print(f"The goal of {goal:.1%} is {'met' if path[-1][1].value >= goal else 'not met, and no advice is left'}.")
    first, last = (clone(each).fit(X, y) for each in (QUICK, model))
    print("Accuracy on the locked rows, with its 90% interval")
    for title, fitted in {"The first model": first, "The last model": last}.items():
        right = binomtest(int(np.sum(fitted.predict(X_locked) == np.array(y_locked))), len(y_locked))
        low, high = right.proportion_ci(0.9)
        print(f"  {right.statistic:.1%}  {title} ({low:.1%} to {high:.1%})")
    with folder.writing(MODEL) as scratch:
        trynext.save_model(last, scratch)
    print(f"Model: {folder.place(MODEL)}")
