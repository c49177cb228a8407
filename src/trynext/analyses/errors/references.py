"""Reference models: small models that give a second opinion.

A weak model's own faults look like wrong labels or hard rows, until another model gets those rows right.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from trynext.analyses.errors.fixable import Alternative
from trynext.analyses.errors.labels import (
    MIN_ROWS,
    LabelIssues,
    check_labels,
    needs_no_second_opinion,
    no_issues,
    shows_no_wrong_labels,
)
from trynext.analyses.errors.out_of_fold import OutOfFold
from trynext.engine.run import run, session
from trynext.engine.setup import resolve
from trynext.engine.trial import Outcome, Trial
from trynext.introspection.families import family_of
from trynext.introspection.nouns import noun_for
from trynext.models.named import Named
from trynext.models.relevance import Strongest
from trynext.pipelines.parts import Estimator, core, with_final, with_last, with_settings
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Problem

# Boosting grows a tree for each class, and sparse text suits a linear model anyway.
MAX_CLASSES_FOR_BOOSTING = 5
# Enough to learn the easy rows, which are the ones that give wrong labels away. Nearest neighbors are slow on more.
MAX_ROWS = 20_000
# The hinge loss is little swayed by wrong labels, which matters most where rows are few.
MAX_ROWS_FOR_SVM = 2_000
# The cost of boosting and of an SVM grows with the columns, so in a wide table they see only the most telling ones.
MAX_COLUMNS = 128
# Each boosted tree sees this share of them, unless they are words or sparse, of which a row has few. With a smaller
# share, a tree too seldom sees the columns that act together.
SHARE_PER_TREE = 0.5
# Each tree of a forest sees a sample of a long table, which keeps its cost level.
ROWS_PER_TREE = 3_000
# A blend is only a few points better than its best member, so above this error rate it cannot judge labels.
HOPELESS = 0.5
MAX_RIVALS = 3


@dataclass(frozen=True, eq=False)
class References:
    """A fixed set of small models, so that every call judges a table alike. They are fitted when first needed.

    `rivals` are other models that have been fitted already, best first. They share their folds, which may be only some.
    """

    problem: Problem
    rivals: Sequence[Outcome] = ()
    _outcomes: dict[tuple[int, ...], list[Outcome]] = field(default_factory=dict, init=False, repr=False)

    def compared(self, predicted: PredictedRows) -> np.ndarray:
        """Marks the rows that the rivals predicted. With no rivals, that is all."""
        return np.isin(predicted.rows, self._scored[0].rows if self._scored else predicted.rows)

    @cached_property
    def for_slices(self) -> list[Outcome]:
        """The models to compare on a slice, for the `compared` rows. Rivals with trees leave the references no job."""
        if self._rivals_have_trees:
            return self._scored
        return list(dict.fromkeys([*self._run(tuple(self._scored[0].fits) if self._scored else None), *self._scored]))

    def labels(self, predicted: PredictedRows) -> LabelIssues:
        """Other models are fitted only where they could change the answer."""
        if len(predicted.rows) < MIN_ROWS:
            return no_issues()
        if needs_no_second_opinion(predicted) and (alone := check_labels(predicted)).suspects.empty:
            return alone
        if self._rivals_have_trees:
            seen = predicted.at(self.compared(predicted))
            if clean := shows_no_wrong_labels(seen, _predictions(seen, self._scored[:MAX_RIVALS])):
                return clean
        with session(self.problem):
            last_fold = (len(self.problem.folds) - 1,)
            if _is_hopeless(predicted) and all(_is_hopeless(OutOfFold.of(each)) for each in self._run(last_fold)):
                return no_issues()
            return check_labels(predicted, _predictions(predicted, self._run(None) or self._scored[:MAX_RIVALS]))

    @cached_property
    def _scored(self) -> list[Outcome]:
        return [each for each in self.rivals if each.ok]

    @cached_property
    def _rivals_have_trees(self) -> bool:
        families = (family_of(each.trial.estimator) for each in self._scored)
        return any(family.name in ("boosting", "forest") for family in families if family)

    def _run(self, folds: tuple[int, ...] | None) -> list[Outcome]:
        """None of them if the trees, which come last, did not finish: the others alone miss too much."""
        folds = folds or tuple(range(len(self.problem.folds)))
        if folds not in self._outcomes:
            trials = [replace(trial, folds=folds) for trial in _trials(self.problem)]
            self._outcomes[folds] = list(run(self.problem, trials, "Trying other models").values())
        return self._outcomes[folds] if self._outcomes[folds][-1].ok else []


def _predictions(predicted: PredictedRows, others: Iterable[Outcome]) -> list[Prediction]:
    return [prediction for _, prediction in alternatives_to(predicted, others)]


def alternatives_to(predicted: PredictedRows, others: Iterable[Outcome], model: Estimator = None) -> list[Alternative]:
    """The name and predictions of each outcome that predicted the same rows. `model` made `predicted`."""
    found = []
    for outcome in others:
        other, kind = OutOfFold.of(outcome), type(core(outcome.trial.estimator))
        if other is not None and np.array_equal(other.positions, predicted.positions):
            same_kind = model is not None and kind is type(core(model))
            name = "a variant of your model" if same_kind else noun_for(outcome.trial.estimator)
            found.append((name, other.prediction))
    return found


def _is_hopeless(predicted: PredictedRows | None) -> bool:
    if predicted is None:
        return True
    wrong = predicted.truth != predicted.prediction.values
    return bool(wrong.mean() - 2 * wrong.std() / len(wrong) ** 0.5 > HOPELESS)


def _trials(problem: Problem) -> list[Trial]:
    classes, chosen = len(problem.target.classes), [resolve("linear", problem)]
    if problem.rows <= MAX_ROWS and problem.task == "classification":
        chosen.append(with_settings(resolve("neighbors", problem), n_neighbors=min(15, problem.rows // 4)))
    if classes == 2 and problem.rows <= MAX_ROWS_FOR_SVM:
        chosen.append(_narrowed(resolve("svm", problem), problem))
    if classes <= MAX_CLASSES_FOR_BOOSTING:
        dense_and_wide = problem.width > MAX_COLUMNS and problem.frame is not None and not problem.text_length
        sampled: dict[str, Any] = {"colsample_bytree": SHARE_PER_TREE} if dense_and_wide else {}
        boosting = Named("boosting", n_estimators=80, num_leaves=12, min_child_samples=10, max_bin=63, **sampled)
        chosen.append(_narrowed(resolve(boosting, problem), problem))
    else:
        share = min(1.0, ROWS_PER_TREE / min(problem.rows, MAX_ROWS))
        forest = ExtraTreesClassifier(40, min_samples_leaf=2, bootstrap=True, max_samples=share)
        chosen.append(resolve(with_final(chosen[0], forest), problem))
    return [Trial(each, rows=MAX_ROWS if problem.rows > MAX_ROWS else None) for each in chosen]


def _narrowed(pipeline: Estimator, problem: Problem) -> Estimator:
    # Running text holds far more distinct words than any one row does.
    if problem.width <= MAX_COLUMNS and not problem.text_length:
        return pipeline
    return with_last(pipeline, ("strongest", Strongest(MAX_COLUMNS)))
