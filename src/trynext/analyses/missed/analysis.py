"""Compares two models' out-of-fold predictions, with no new fit of either.

The better model's predictions choose the terms, since they hold the pattern with far less noise than the target does.
The target then measures them: each is added to the user's predictions with coefficients from the other folds.
"""

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from trynext.analyses.errors.out_of_fold import OutOfFold
from trynext.analyses.missed.result import Missed, Pattern, Piece
from trynext.analyses.missed.wording import TermEffect, described
from trynext.data.frames import as_frame
from trynext.models.terms.candidates import Candidates
from trynext.models.terms.formulas import Term
from trynext.models.terms.selection import Glm, Link, Selection, can_search, linear_design, scaled_basis
from trynext.problem.prediction import Prediction

ROWS = 6_000
MOST_TERMS = 8
# Less than this share of the gap is not worth a line.
SMALLEST_SHARE = 0.04
# A one-sided test at 5%, shared among the `MOST_TERMS` that are tested (Bonferroni).
_STANDARD_ERRORS = 2.5
_LEAST_PROBABILITY = 1e-6


def what_is_missed(
    own: OutOfFold, better: OutOfFold, rival: str, unused: Collection[Any] = (), link: Link | None = None
) -> Missed:
    """`rival` names the better model. `link` is that of the user's model if it is linear, and otherwise None."""
    problem = own.problem
    gap = (better.measurement - own.measurement).value
    if not can_search(problem.frame) or _outputs(own) is None or _outputs(better) is None or gap <= 0:
        return Missed()
    sample = np.sort(np.random.default_rng(problem.seed).permutation(len(own.rows))[:ROWS])
    own, better = own.at(sample), better.at(sample)
    frame = as_frame(as_frame(problem.frame).iloc[own.rows].drop(columns=list(problem.hidden)))
    candidates = Candidates(frame)
    # A linear model that gains a term also refits its other coefficients. Any other is only corrected.
    design = linear_design(candidates, unused if link else frame.columns)
    stack = _Stack(own, link if link != "log" or own.prediction.values.min() > 0 else None)
    teacher = _outputs(better) / stack.unit
    search = Selection(candidates, Glm(design, teacher, stack.link, stack.offset, own.weights), teacher)
    by_columns: dict[frozenset[Any], list[Term]] = {}
    for term in search.extend(MOST_TERMS):
        by_columns.setdefault(frozenset(term.columns), []).append(term)
    pieces, models = [], stack.models(design)
    before = stack.outputs(models, design)
    for terms in by_columns.values():
        block = np.hstack([scaled_basis(term, candidates.reader)[0].dense() for term in terms])
        # A score test costs a tenth of what measuring does, and a term that fails it has no clear gain.
        if not stack.may_gain(models, block):
            continue
        wider, grown = np.hstack([design, block]), stack.grown(models, block)
        after = stack.outputs(grown, wider)
        gain = (stack.predicted(after).measurement - stack.predicted(before).measurement).estimate()
        if gain.value >= SMALLEST_SHARE * gap and stack.is_closer(after, before):
            columns = terms[0].columns
            pattern = _pattern(columns, unused)
            change = TermEffect(own, candidates.reader, terms[0], before, after)
            pieces.append(Piece(columns, pattern, gain, min(1, gain.value / gap), *described(change, pattern, unused)))
            design, models, before = wider, grown, after
    return Missed(sorted(pieces, key=lambda piece: -piece.gain.value), rival, gap, problem.metric.plain_label)


def _pattern(columns: Sequence[Any], unused: Collection[Any]) -> Pattern:
    if len(columns) > 1:
        return "interaction"
    return "unused" if columns[0] in unused else "curve"


def _outputs(predicted: OutOfFold) -> Any:
    """A column of predictions, or one of probabilities for each class. None if there are only labels."""
    return predicted.prediction.values[:, None] if predicted.data.task == "regression" else predicted.beliefs


class _Stack:
    """Corrects the user's predictions by a model of the target that has them as its offset."""

    def __init__(self, own: OutOfFold, link: Link | None) -> None:
        self.own, self.link = own, link or "identity"
        given = _outputs(own)
        self.classify = own.data.task == "classification"
        self.truth = np.eye(given.shape[1])[own.truth] if self.classify else own.truth[:, None].astype(float)
        self.unit = given.mean() if link == "log" else 1.0
        given = given / self.unit
        self.offset = given if self.link == "identity" else np.log(np.maximum(given, _LEAST_PROBABILITY))
        sides = ((np.isin(own.rows, fold.train), np.isin(own.rows, fold.test)) for fold in own.splits)
        # The first fold in time has no earlier predictions to learn from, so it stays as it is.
        self.folds = [(train, test) for train, test in sides if train.any() and test.any()]

    def models(self, design: np.ndarray) -> list[Glm]:
        """One for each fold, fitted on its training rows."""
        truth, weights = self.truth / self.unit, self.own.weights
        return [Glm(design[rows], truth[rows], self.link, self.offset[rows], weights[rows]) for rows, _ in self.folds]

    def may_gain(self, models: Sequence[Glm], block: np.ndarray) -> bool:
        return bool(models) and models[-1].worth(block[self.folds[-1][0]])[0] > 0

    def grown(self, models: Sequence[Glm], block: np.ndarray) -> list[Glm]:
        copies = list(map(copy, models))
        for model, (train, _) in zip(copies, self.folds, strict=True):
            model.add(block[train])
        return copies

    def outputs(self, models: Sequence[Glm], design: np.ndarray) -> np.ndarray:
        """Each row's corrected outputs, from coefficients that its fold had no part in."""
        outputs = _outputs(self.own).astype(float)
        for model, (_, test) in zip(models, self.folds, strict=True):
            outputs[test] = model.predict(design[test], self.offset[test]) * self.unit
        if self.classify:
            outputs = np.maximum(outputs, _LEAST_PROBABILITY)
            outputs /= outputs.sum(axis=1, keepdims=True)
        return outputs

    def predicted(self, outputs: np.ndarray) -> OutOfFold:
        prediction = Prediction(outputs.argmax(axis=1), outputs) if self.classify else Prediction(outputs[:, 0])
        return replace(self.own, prediction=prediction)

    def is_closer(self, after: np.ndarray, before: np.ndarray) -> bool:
        """Whether the squared error clearly falls. A score of labels is too noisy to tell, and ranks gain from ties."""
        fall = ((before - self.truth) ** 2 - (after - self.truth) ** 2).sum(axis=1) * self.own.weights
        by_unit = np.bincount(self.own.units, fall)
        return bool(by_unit.mean() > _STANDARD_ERRORS * by_unit.std() / len(by_unit) ** 0.5)
