"""Start models that are wrong in known ways, and a menu of ordinary models to compare advice with."""

from typing import Any

from sklearn.pipeline import Pipeline

import trynext
from trynext.problem.options import Task


def named(name: str, task: Task, **settings: Any) -> Pipeline:
    return trynext.model(name, **settings).pipeline(task)


def penalized(task: Task, strength: float, name: str = "linear") -> Pipeline:
    return named(name, task, **({"C": 1 / strength} if task == "classification" else {"alpha": strength}))


def starts(task: Task) -> dict[str, Pipeline]:
    return {
        "line": named("linear", task),
        "full tree": named("tree", task),
        "boosting": named("boosting", task),
        "unscaled neighbors": named("neighbors", task, scale=False),
        "huge penalty": penalized(task, 1e5),
    }


def menu(task: Task) -> list[Pipeline]:
    return [
        penalized(task, 1),
        penalized(task, 50),
        penalized(task, 10, "polynomial"),
        named("tree", task, min_samples_leaf=10, random_state=0),
        named("neighbors", task, n_neighbors=15),
        named("svm", task),
        named("svm", task, C=10),
        named("forest", task, random_state=0),
        named("boosting", task),
        named("boosting", task, n_estimators=300, learning_rate=0.03, num_leaves=8),
    ]
