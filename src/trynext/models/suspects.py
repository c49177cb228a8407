"""A wrapper that trains without the rows whose labels are probably wrong."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold
from sklearn.utils import indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from trynext.data.frames import Features, take
from trynext.models.labels import sorted_probabilities
from trynext.pipelines.wrapper import Wrapper
from trynext.problem.problem import cut

FOLDS = 3
# Among this share of rows, those it is least sure of, the judge's word does not count. Going by rank spares it from
# being calibrated.
UNSURE = 0.1
# Where most of a class is suspect, it is the judge who cannot see that class.
MOST_OF_A_CLASS = 0.5


class WithoutSuspects(Wrapper):
    """Fit `estimator` without the training rows that `judge`, fitted to the other training rows, disbelieves."""

    def __init__(self, estimator: Any, judge: Any) -> None:
        self.estimator = estimator
        self.judge = judge

    def fit(self, X: Features, y: Any, **arguments: Any) -> Self:
        X, y = indexable(X, column_or_1d(y, warn=True))
        check_classification_targets(y)
        _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        suspect = np.zeros(len(y), dtype=bool)
        if len(counts) > 1 and counts.min() >= FOLDS:
            folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
            # `cross_val_predict` would recode the labels, which a judge's settings may name.
            beliefs = np.zeros((len(y), len(counts)))
            for train, test in folds.split(codes, codes):
                beliefs[test] = sorted_probabilities(clone(self.judge).fit(take(X, train), y[train]), take(X, test))
            sure = beliefs.max(axis=1) >= np.quantile(beliefs.max(axis=1), UNSURE)
            suspect = sure & (beliefs.argmax(axis=1) != codes)
            suspect &= (np.bincount(codes, suspect) < MOST_OF_A_CLASS * counts)[codes]
        self.suspects_, kept = np.flatnonzero(suspect), np.flatnonzero(~suspect)
        self.estimator_ = clone(self.estimator).fit(take(X, kept), y[kept], **cut(arguments, kept, len(y)))
        return self
