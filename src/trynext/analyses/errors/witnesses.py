"""Second opinions on the labels, since a model that is too simple or too eager blames the labels for its own faults."""

from dataclasses import replace

from sklearn.ensemble import ExtraTreesClassifier

from trynext.analyses.errors.labels import MIN_ROWS, Labels, check_labels, no_labels, vouches
from trynext.analyses.errors.tested import Tested
from trynext.engine.run import run, session
from trynext.engine.setup import resolve
from trynext.engine.trial import Trial
from trynext.models.relevance import Strongest
from trynext.models.structure import Estimator, with_final, with_last, with_settings
from trynext.problem.problem import Problem

# Boosting grows a tree for each class, and sparse text suits a linear model anyway.
MAX_CLASSES_FOR_BOOSTING = 5
# Enough to learn the easy rows, which are the ones that give wrong labels away. Past it, neighbors are slow.
MAX_ROWS = 20_000
# The hinge loss is little swayed by wrong labels, which matters most where rows are few.
MAX_ROWS_FOR_SVM = 2_000
# The cost of boosting and of an SVM grows with the columns, so in a wide table they see only the most telling ones.
MAX_COLUMNS = 128
# Each tree of a forest sees a sample of a long table, which keeps its cost level.
ROWS_A_TREE = 3_000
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
    classes, chosen = len(problem.target.classes), [resolve("linear", problem)]
    if problem.rows <= MAX_ROWS:
        chosen.append(with_settings(resolve("neighbors", problem), n_neighbors=min(15, problem.rows // 4)))
    if classes == 2 and problem.rows <= MAX_ROWS_FOR_SVM:
        chosen.append(_narrowed(resolve("svm", problem), problem))
    if classes <= MAX_CLASSES_FOR_BOOSTING:
        settings = {"n_estimators": 80, "num_leaves": 12, "min_child_samples": 10, "max_bin": 63}
        chosen.append(_narrowed(with_settings(resolve("boosting", problem), **settings), problem))
    else:
        share = min(1.0, ROWS_A_TREE / min(problem.rows, MAX_ROWS))
        forest = ExtraTreesClassifier(40, min_samples_leaf=2, bootstrap=True, max_samples=share)
        chosen.append(resolve(with_final(chosen[0], forest), problem))
    return [Trial(each, rows=MAX_ROWS if problem.rows > MAX_ROWS else None) for each in chosen]


def _narrowed(pipeline: Estimator, problem: Problem) -> Estimator:
    # Running text holds far more distinct words than any one row does.
    if problem.width <= MAX_COLUMNS and not problem.text_length:
        return pipeline
    return with_last(pipeline, ("strongest", Strongest(MAX_COLUMNS)))
