"""Second opinions on the labels, since a model that is too simple or too eager blames the labels for its own faults."""

from typing import Any

from trynext.engine.setup import resolve
from trynext.engine.trial import Trial
from trynext.models.structure import with_settings
from trynext.problem.problem import Problem

# Boosting grows a tree for each class, and sparse text suits a linear model anyway.
MAX_CLASSES_FOR_BOOSTING = 5
# Enough to learn the easy rows, which are the ones that give wrong labels away. Past it, neighbors are slow.
MAX_ROWS = 20_000
# The hinge loss is little swayed by wrong labels, which matters most where rows are few.
MAX_ROWS_FOR_SVM = 2_000
# Each tree sees a sample of a wide or long table, which keeps its cost level.
COLUMNS_A_TREE, ROWS_A_TREE = 150, 3_000


def witnesses(problem: Problem) -> list[Trial]:
    if problem.task != "classification":
        return []
    chosen: dict[str, dict[str, Any]] = {"linear": {}}
    if problem.rows <= MAX_ROWS:
        chosen["neighbors"] = {"n_neighbors": min(15, problem.rows // 4)}
    if len(problem.target.classes) == 2 and problem.rows <= MAX_ROWS_FOR_SVM:
        chosen["svm"] = {}
    if len(problem.target.classes) <= MAX_CLASSES_FOR_BOOSTING:
        chosen["boosting"] = {"n_estimators": 80, "num_leaves": 12, "min_child_samples": 10}
        chosen["boosting"]["colsample_bytree"] = min(1.0, COLUMNS_A_TREE / problem.width)
    else:
        chosen["forest"] = {"n_estimators": 40, "min_samples_leaf": 2}
        chosen["forest"]["max_samples"] = min(1.0, ROWS_A_TREE / min(problem.rows, MAX_ROWS))
    rows = MAX_ROWS if problem.rows > MAX_ROWS else None
    return [Trial(with_settings(resolve(name, problem), **settings), rows=rows) for name, settings in chosen.items()]
