"""Reference models: second opinions, since a model blames the labels and the rows for its own faults."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sklearn.ensemble import ExtraTreesClassifier

from trynext.analyses.errors.labels import MIN_ROWS, Labels, check_labels, no_labels, vouches
from trynext.analyses.errors.predictions import OutOfFold
from trynext.engine.run import run, session
from trynext.engine.setup import resolve
from trynext.engine.trial import Outcome, Trial
from trynext.models.named import Named
from trynext.models.relevance import Strongest
from trynext.pipelines.parts import Estimator, with_final, with_last, with_settings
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
MAX_STAND_INS = 3


@dataclass(frozen=True, eq=False)
class References:
    """A fixed set of small models, so that every call judges a table alike. They are fitted when first needed.

    `rivals` are other models that have been fitted already. Without `may_fit`, they are all that there is.
    """

    problem: Problem
    rivals: Sequence[Outcome] = ()
    may_fit: bool = True

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """The rivals stand in where the last reference, the trees, did not finish: a line alone sees too little."""
        if self.may_fit:
            outcomes = list(run(self.problem, _trials(self.problem), "Trying other models").values())
            if outcomes[-1].ok:
                return outcomes
        return [each for each in self.rivals if each.ok][:MAX_STAND_INS]

    def labels(self, tested: OutOfFold) -> Labels:
        """Other models are fitted only where they could change the answer."""
        if len(tested.rows) < MIN_ROWS:
            return no_labels()
        if vouches(tested) and (alone := check_labels(tested, ())).suspects.empty:
            return alone
        with session(self.problem):
            if self.may_fit and _is_hopeless(tested):
                last_fold = [replace(trial, folds=(len(self.problem.folds) - 1,)) for trial in _trials(self.problem)]
                if all(
                    map(_is_hopeless, map(OutOfFold.of, run(self.problem, last_fold, "Trying other models").values()))
                ):
                    return no_labels()
            return check_labels(tested, self.outcomes)


def _is_hopeless(tested: OutOfFold | None) -> bool:
    if tested is None:
        return True
    wrong = tested.truth != tested.prediction.values
    return bool(wrong.mean() - 2 * wrong.std() / len(wrong) ** 0.5 > HOPELESS)


def _trials(problem: Problem) -> list[Trial]:
    classes, chosen = len(problem.target.classes), [resolve("linear", problem)]
    if problem.rows <= MAX_ROWS and problem.task == "classification":
        chosen.append(with_settings(resolve("neighbors", problem), n_neighbors=min(15, problem.rows // 4)))
    if classes == 2 and problem.rows <= MAX_ROWS_FOR_SVM:
        chosen.append(_narrowed(resolve("svm", problem), problem))
    if classes <= MAX_CLASSES_FOR_BOOSTING:
        boosting = Named("boosting", n_estimators=80, num_leaves=12, min_child_samples=10, max_bin=63)
        chosen.append(_narrowed(resolve(boosting, problem), problem))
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
