"""Second opinions on the labels, since a model that is too simple or too eager blames the labels for its own faults."""

from dataclasses import replace
from typing import Any

from trynext.analyses.errors.labels import MIN_ROWS, Labels, check_labels, no_labels, vouches
from trynext.analyses.errors.tested import Tested
from trynext.engine.run import run, session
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
# A blend gains a few points on its best member. From this rate of mistakes, that leaves it far too weak to judge.
HOPELESS = 0.5


def with_second_opinions(tested: Tested) -> Labels:
    """Other models are fitted only where they could change the answer."""
    if len(tested.rows) < MIN_ROWS:
        return no_labels()
    if vouches(tested) and (alone := check_labels(tested, ())).suspects.empty:
        return alone
    problem, trials = tested.problem, _witnesses(tested.problem)
    with session(problem):
        if _is_hopeless(tested):
            last_fold = [replace(trial, folds=(len(problem.folds) - 1,)) for trial in trials]
            if all(map(_is_hopeless, map(Tested.of, run(problem, last_fold, "Trying other models").values()))):
                return no_labels()
        return check_labels(tested, list(run(problem, trials, "Checking the labels").values()))


def _is_hopeless(tested: Tested | None) -> bool:
    if tested is None:
        return True
    wrong = tested.truth != tested.prediction.values
    return bool(wrong.mean() - 2 * wrong.std() / len(wrong) ** 0.5 > HOPELESS)


def _witnesses(problem: Problem) -> list[Trial]:
    chosen: dict[str, dict[str, Any]] = {"linear": {}}
    if problem.rows <= MAX_ROWS:
        chosen["neighbors"] = {"n_neighbors": min(15, problem.rows // 4)}
    if len(problem.target.classes) == 2 and problem.rows <= MAX_ROWS_FOR_SVM:
        chosen["svm"] = {}
    if len(problem.target.classes) <= MAX_CLASSES_FOR_BOOSTING:
        chosen["boosting"] = {"n_estimators": 80, "num_leaves": 12, "min_child_samples": 10, "max_bin": 63}
        chosen["boosting"]["colsample_bytree"] = min(1.0, COLUMNS_A_TREE / problem.width)
    else:
        chosen["forest"] = {"n_estimators": 40, "min_samples_leaf": 2}
        chosen["forest"]["max_samples"] = min(1.0, ROWS_A_TREE / min(problem.rows, MAX_ROWS))
    rows = MAX_ROWS if problem.rows > MAX_ROWS else None
    return [Trial(with_settings(resolve(name, problem), **settings), rows=rows) for name, settings in chosen.items()]
